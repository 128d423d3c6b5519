import type { Turn } from "../chat/conversation.ts";
import type { Question } from "../chat/fold.ts";
import type { ChatEvent } from "../server/wire.ts";

/** An event of the server, less the fields that another agent cannot know. */
type Loosened<E> = E extends { result: unknown }
  ? Omit<E, "seq" | "app" | "tool"> & { tool?: string }
  : Omit<E, "seq" | "app">;

/** The server's chat events, as any agent can produce them. A stream that ends without `done` was cut. */
export type RuntimeEvent = Loosened<Exclude<ChatEvent, { type: Question["type"] }>> | Question;

export interface Decision {
  /** The `id` of an `approval_required` event. */
  id: string;
  approved: boolean;
}

export interface RuntimeRequest {
  threadId: string;
  /** The message to answer, with whatever has been answered so far. */
  turn: Turn;
  history: Turn[];
  /** When there are any, the request continues `turn` after its approvals. */
  decisions: Decision[];
}

/** An agent built elsewhere. */
export interface AgentChatRuntime {
  /** Runtimes with the same id share their conversation, so one may be created on every render. */
  id: string;
  /** Resolves once the agent has taken the request. If it rejects, the message goes back to the composer. */
  send(request: RuntimeRequest, signal: AbortSignal): Promise<AsyncIterable<RuntimeEvent>>;
}
