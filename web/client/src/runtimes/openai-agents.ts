import { connector, DONE, type HttpRuntimeOptions, toValue } from "./http.ts";
import type { AgentChatRuntime, RuntimeEvent } from "./runtime.ts";

interface RawItem {
  type?: string;
  id?: string;
  callId?: string;
  name?: string;
  arguments?: string;
  output?: unknown;
  status?: string;
}

type AgentsEvent =
  | { type: "raw_model_stream_event"; data: { type: string; delta?: string } }
  | { type: "run_item_stream_event"; name: string; item: { rawItem: RawItem } }
  | { type: "error"; error: string };

async function* translate(events: AsyncIterable<AgentsEvent>): AsyncGenerator<RuntimeEvent> {
  // The SDK has no last event. A run is whole if it stopped at a message, a tool's result or an approval.
  let atRest = false;
  for await (const event of events) {
    if (event.type === "error") yield event;
    if (event.type === "raw_model_stream_event") {
      if (event.data.type === "response_started") atRest = false;
      if (event.data.type === "output_text_delta") yield { type: "text", text: event.data.delta ?? "" };
    }
    if (event.type !== "run_item_stream_event") continue;
    const item = event.item.rawItem;
    const id = item.callId ?? item.id ?? "";
    const call = { id, tool: item.name ?? item.type ?? "", input: toValue(item.arguments) };
    const done: RuntimeEvent = {
      type: "tool_done",
      id,
      result: toValue(item.output),
      isError: item.status === "incomplete",
    };
    switch (event.name) {
      case "tool_called":
      case "handoff_requested":
        atRest = false;
        yield { type: "tool_start", ...call };
        if (item.type === "hosted_tool_call" && item.status === "completed") yield done;
        break;
      case "tool_output":
      case "handoff_occurred":
        atRest = event.name === "tool_output";
        yield done;
        break;
      case "tool_approval_requested":
        atRest = true;
        yield { type: "approval_required", ...call, callId: id };
        break;
      case "message_output_created":
        atRest = true;
    }
  }
  if (atRest) yield DONE;
}

/** For a backend that forwards the stream events of the OpenAI Agents SDK for JavaScript. */
export function createOpenAIAgentsChatRuntime(options: HttpRuntimeOptions): AgentChatRuntime {
  return connector(options, translate);
}
