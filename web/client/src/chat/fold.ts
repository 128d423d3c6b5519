import type { RuntimeEvent } from "../runtimes/runtime.ts";
import type { Answer, Preview, Status } from "../server/wire.ts";

export interface Call {
  type: "call";
  id: string;
  tool: string;
  input: unknown;
  /** Missing until the call ends. */
  outcome?: "done" | "failed" | "unknown" | "blocked";
  result?: unknown;
  /** `result` is only a preview. */
  stored?: boolean;
  /** The calls of the agent that this call delegated to. */
  children: Call[];
}

export interface Question {
  type: "approval_required" | "outcome_unknown";
  id: string;
  tool: string;
  input: unknown;
  nextInput?: unknown;
  /** What the call would change, shown in place of its input. */
  preview?: Preview | null;
  decider?: "requester" | "admin";
  expiresAt?: number;
  /** The call that waits, where another agent's stream names it. */
  callId?: string;
  /** Whatever another agent needs back along with the decision. */
  echo?: Record<string, unknown>;
  answer?: Answer;
}

export type Part = { type: "text"; text: string } | { type: "error"; text: string } | Call | Question;

/** What the agent has said and done in answer to one message. */
export interface Reply {
  parts: Part[];
  status: Status;
  /** The last event seen. */
  seq: number;
  /** The last event was text, so more text joins it and `clear` discards it. */
  writing: boolean;
}

export const emptyReply: Reply = { parts: [], status: "running", seq: 0, writing: false };

export const isQuestion = (part: Part): part is Question =>
  part.type === "approval_required" || part.type === "outcome_unknown";

export const isOpenQuestion = (part: Part): part is Question => isQuestion(part) && !part.answer;

export const isOver = ({ status }: Reply): boolean => status === "done" || status === "failed" || status === "stopped";

export const replyText = ({ parts }: Reply): string =>
  parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");

/** Applies one event. Parts that it does not touch keep their identity, so they are not drawn again. */
export function fold<R extends Reply>(reply: R, event: RuntimeEvent & { seq?: number }): R {
  if (isOver(reply) || (event.seq !== undefined && event.seq <= reply.seq)) return reply;
  const parts = nextParts(reply, event);
  const status = event.type === "done" ? event.status : parts.some(isOpenQuestion) ? "waiting" : "running";
  return { ...reply, parts, status, seq: event.seq ?? reply.seq, writing: event.type === "text" };
}

function nextParts({ parts, writing }: Reply, event: RuntimeEvent): Part[] {
  switch (event.type) {
    case "text": {
      const last = parts.at(-1);
      return writing && last?.type === "text"
        ? [...parts.slice(0, -1), { type: "text", text: last.text + event.text }]
        : [...parts, { type: "text", text: event.text }];
    }
    case "clear":
      return writing ? parts.slice(0, -1) : parts;
    case "tool_start":
    case "tool_done":
      return withCall(parts, event);
    case "child_tool_start":
    case "child_tool_done":
      return withChild(parts, event);
    case "approval_required":
    case "outcome_unknown":
      return parts.some((part) => isQuestion(part) && part.id === event.id) ? parts : [...parts, event];
    case "answered":
      return parts.map((part) => (isQuestion(part) && part.id === event.id ? { ...part, answer: event.answer } : part));
    case "tripwire":
      return [...parts, { type: "error", text: event.reason }];
    case "error":
      return [...parts, { type: "error", text: event.error }];
    case "done":
      return parts.map((part) => (isOpenQuestion(part) ? { ...part, answer: "expired" } : part));
    default:
      return parts;
  }
}

type CallEvent = Extract<RuntimeEvent, { type: `${string}tool_${string}` }>;

function withCall<P extends Part>(parts: (P | Call)[], event: CallEvent): (P | Call)[] {
  const known = parts.find((part): part is Call => part.type === "call" && part.id === event.id);
  const { id, tool, input, children } = known ?? {
    id: event.id,
    tool: event.tool ?? "",
    input: undefined,
    children: [],
  };
  const call: Call = { type: "call", id, tool, input, children };
  if (event.type === "tool_start" || event.type === "child_tool_start") call.input = event.input;
  else {
    call.outcome = event.unknown ? "unknown" : event.isError ? "failed" : event.blocked ? "blocked" : "done";
    call.result = event.result;
    call.stored = event.stored;
  }
  return known ? parts.map((part) => (part === known ? call : part)) : [...parts, call];
}

const holds = (part: Part, id: string): part is Call =>
  part.type === "call" && (part.id === id || part.children.some((child) => holds(child, id)));

function withChild<P extends Part>(parts: (P | Call)[], event: Extract<CallEvent, { parentId: string }>): (P | Call)[] {
  const parent = parts.find((part): part is Call => holds(part, event.parentId));
  // A call that cannot be placed is still shown: it may have had an effect.
  if (!parent) return withCall(parts, event);
  const children = parent.id === event.parentId ? withCall(parent.children, event) : withChild(parent.children, event);
  return parts.map((part) => (part === parent ? { ...parent, children } : part));
}
