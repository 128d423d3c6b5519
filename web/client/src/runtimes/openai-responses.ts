import type { Question } from "../chat/fold.ts";
import { connector, DONE, type HttpRuntimeOptions, toValue } from "./http.ts";
import type { AgentChatRuntime, RuntimeEvent } from "./runtime.ts";

interface Item {
  type: string;
  id: string;
  call_id?: string;
  name?: string;
  arguments?: string;
  input?: unknown;
  action?: unknown;
  output?: unknown;
  error?: unknown;
  status?: string;
}

type ResponsesEvent =
  | { type: "response.output_text.delta" | "response.refusal.delta"; delta: string }
  | { type: "response.output_item.added" | "response.output_item.done"; item: Item }
  | { type: "response.created" | "response.completed" }
  | { type: "response.failed"; response: { error?: { message: string } } }
  | { type: "response.incomplete"; response: { incomplete_details?: { reason: string } } }
  | { type: "error"; message: string }
  // These two are written by the backend, which runs the model's function calls.
  | { type: "function_call_output"; call_id: string; output: unknown }
  | Question;

/** Tools that the backend runs. OpenAI runs the others, and their items end with their result. */
const RUN_BY_BACKEND = /^(function|custom_tool|computer|shell|local_shell|apply_patch)_call$/;

function* itemEvents(item: Item, ended: boolean): Generator<RuntimeEvent> {
  const id = item.call_id ?? item.id;
  const tool = item.name ?? item.type.replace(/_call$/, "");
  const input = toValue(item.arguments || item.input || item.action);
  if (item.type === "mcp_approval_request" && ended) yield { type: "approval_required", id, tool, input };
  if (item.type.endsWith("_call_output") && ended) yield { type: "tool_done", id, result: toValue(item.output) };
  if (!item.type.endsWith("_call")) return;
  yield { type: "tool_start", id, tool, input };
  if (ended && !RUN_BY_BACKEND.test(item.type)) {
    const isError = !!item.error || item.status === "failed";
    yield { type: "tool_done", id, result: item.error ?? toValue(item.output), isError };
  }
}

async function* translate(events: AsyncIterable<ResponsesEvent>): AsyncGenerator<RuntimeEvent> {
  // One stream may carry several responses, with function calls between them.
  let complete = false;
  for await (const event of events) {
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        yield { type: "text", text: event.delta };
        break;
      case "response.output_item.added":
      case "response.output_item.done":
        yield* itemEvents(event.item, event.type === "response.output_item.done");
        break;
      case "function_call_output":
        yield { type: "tool_done", id: event.call_id, result: toValue(event.output) };
        break;
      case "approval_required":
        yield event;
        break;
      case "response.created":
      case "response.completed":
        complete = event.type === "response.completed";
        break;
      case "response.failed":
        yield { type: "error", error: event.response.error?.message ?? event.type };
        break;
      case "response.incomplete":
        yield { type: "error", error: `The response is incomplete: ${event.response.incomplete_details?.reason}` };
        break;
      case "error":
        yield { type: "error", error: event.message };
    }
  }
  if (complete) yield DONE;
}

/** For a backend that forwards the events of OpenAI's Responses API. */
export function createOpenAIResponsesChatRuntime(options: HttpRuntimeOptions): AgentChatRuntime {
  return connector(options, translate);
}
