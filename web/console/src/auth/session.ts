import { AgentError, resetAgent } from "switchboard-agent/client";
import { BASE } from "../ui/address.ts";
import { signal, useSignal } from "../ui/signal.ts";

export type Role = "member" | "admin" | "owner";

export interface Me {
  id: string;
  email: string;
  role: Role;
  isAdmin: boolean;
  /** Whether this server has the action, and this person may call it. */
  can(action: string): boolean;
}

export interface SignInOptions {
  needsSetup: boolean;
  /** The name of the identity provider, if there is one. */
  provider?: string | null;
}

type Session =
  | { state: "loading" }
  | { state: "unreachable"; error: Error }
  | { state: "out"; options: SignInOptions }
  | { state: "in"; me: Me };

const session = signal<Session>({ state: "loading" });

/** Calls one of the few routes that are not actions. */
export async function route<T>(path: string, body?: object): Promise<T> {
  const init = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`/_agent-native${path}`, init).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer) return answer;
  throw new AgentError(answer?.error ?? "The server cannot be reached.", response?.status ?? 0);
}

async function readSession(): Promise<Session> {
  const options = await route<SignInOptions & { person?: Pick<Me, "id" | "email" | "role"> }>("/auth/options");
  const { person } = options;
  if (!person) return { state: "out", options };
  const { actions } = await route<{ actions: { name: string }[] }>("/actions");
  const names = new Set(actions.map(({ name }) => name));
  return { state: "in", me: { ...person, isAdmin: person.role !== "member", can: (name) => names.has(name) } };
}

export async function loadSession(): Promise<void> {
  session.set(await readSession().catch((error: Error): Session => ({ state: "unreachable", error })));
}

/** Posts to a route that begins or ends a session. The address stays, unless there is a `landing` page. */
export async function changeSession(path: string, body: object = {}, landing?: string): Promise<void> {
  await route(path, body);
  const next = await readSession();
  if (landing) history.replaceState(null, "", BASE + landing);
  session.set(next);
  resetAgent();
}

export const useSession = (): Session => useSignal(session);

const NOBODY: Me = { id: "", email: "", role: "member", isAdmin: false, can: () => false };

/** The person who is signed in. */
export function useMe(): Me {
  const current = useSession();
  return current.state === "in" ? current.me : NOBODY;
}
