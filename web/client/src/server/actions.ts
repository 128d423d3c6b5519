import type { ActionRegistry } from "../client.ts";
import { text } from "../config.ts";
import { mcpHost } from "../mcp/host.ts";
import { AgentError, type RequestOptions, request } from "./http.ts";

type Untyped = Record<string, { input: Record<string, unknown>; output: unknown; readOnly: boolean }>;
type Actions = keyof ActionRegistry extends never ? Untyped : ActionRegistry;
type Field<N, F extends string> = N extends keyof Actions ? (Actions[N] extends Record<F, infer T> ? T : never) : never;

export type ActionName = keyof Actions & string;
export type ActionInput<N extends ActionName> = Field<N, "input">;
export type ActionOutput<N extends ActionName> = Field<N, "output">;
export type ReadActionName = { [N in ActionName]: true extends Field<N, "readOnly"> ? N : never }[ActionName];

/** The input may be left out when the action requires no field. */
export type InputAnd<N extends ActionName, Options> =
  Record<never, never> extends ActionInput<N>
    ? [input?: ActionInput<N>, options?: Options]
    : [input: ActionInput<N>, options?: Options];

export interface CallOptions {
  /** Calls an action of another app of the workspace. */
  app?: string;
  /** The same call with the same key returns the recorded answer, and runs nothing. */
  idempotencyKey?: string;
  signal?: AbortSignal;
}

export async function invoke<T>(name: string, input: unknown, options?: RequestOptions): Promise<T> {
  const host = mcpHost();
  if (host) return host.call(name, input ?? {}, options?.app) as Promise<T>;
  const response = await request(`/actions/${encodeURIComponent(name)}`, { ...options, json: input ?? {} });
  const body = await response.json();
  if (response.status === 202) throw new AgentError(text("pendingApproval"), 202, body);
  return body;
}

/** Calls an action and returns its result. Throws an `AgentError` when it is refused, fails or waits for approval. */
export function callAction<N extends ActionName>(
  name: N,
  ...[input, { idempotencyKey, ...options } = {}]: InputAnd<N, CallOptions>
): Promise<ActionOutput<N>> {
  return invoke(name, input, { ...options, headers: idempotencyKey ? { "idempotency-key": idempotencyKey } : {} });
}
