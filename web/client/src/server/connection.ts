import { shared, whileVisible } from "../browser.ts";
import { mcpHost } from "../mcp/host.ts";
import { forgetSaved, savedStore } from "../saved.ts";
import { Store } from "../store.ts";
import { AgentError, apiUrl, backOff, forgetToken, request } from "./http.ts";
import { readEvents, SERVER_SILENCE_MS } from "./sse.ts";
import type { TabEvent } from "./wire.ts";

/** `ready` also means that anything may have changed while the stream was down. `reset`: another person is here. */
export type Notice = TabEvent | { type: "reset" };

/** What the server last said of itself, and why it cannot be heard now. */
export const connection = new Store<{ server?: Extract<TabEvent, { type: "ready" }>; problem?: AgentError }>({});

const listeners = new Set<(notice: Notice) => void>();

export function onNotice(listener: (notice: Notice) => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function announce(notice: Notice): void {
  for (const listener of [...listeners]) listener(notice);
}

/** The prefix of what is saved for the person who is signed in. */
export const personal = (): string => `chat:${apiUrl("")}:`;

function forgetPerson(): void {
  forgetSaved(personal());
  announce({ type: "reset" });
}

/** Forgets the person: their token, open chats, drafts and cached queries. Call it when they sign out. */
export function resetAgent(): void {
  forgetToken();
  connection.set({});
  forgetPerson();
  if (disconnect) restart();
}

let personId: string | undefined;

function receive(event: TabEvent): void {
  if (event.type === "ready") {
    const owner = savedStore<{ id?: string }>(`owner:${apiUrl("")}`, {});
    if ([personId, owner.get().id].some((id) => id && id !== event.personId)) forgetPerson();
    personId = event.personId;
    owner.set({ id: personId });
    connection.set({ server: event });
  }
  announce(event);
}

async function follow(signal: AbortSignal): Promise<void> {
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      for await (const event of readEvents<TabEvent>(await request("/events", { signal }), SERVER_SILENCE_MS)) {
        failures = 0;
        receive(event);
      }
    } catch (error) {
      // A stream that breaks is routine. Only a failure to open it again is worth a notice.
      if (error instanceof AgentError && !signal.aborted) connection.patch({ problem: error });
    }
    await backOff(failures, signal);
  }
}

let disconnect: (() => void) | undefined;

function restart(): void {
  disconnect?.();
  if (!mcpHost()) disconnect = whileVisible(follow);
}

/** Keeps the tab's one stream of changes open until the returned function is called. */
export const connect: () => () => void = /* @__PURE__ */ shared(() => {
  restart();
  return () => {
    disconnect?.();
    disconnect = undefined;
  };
});
