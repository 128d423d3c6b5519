import type { Question } from "../chat/fold.ts";
import { connector, DONE, type HttpRuntimeOptions, toValue } from "./http.ts";
import type { AgentChatRuntime, RuntimeEvent } from "./runtime.ts";

type Block =
  | { type: "text"; text: string }
  | { type: "tool_use"; id: string; name: string; input: unknown }
  | { type: "tool_result"; tool_use_id: string; content?: unknown; is_error?: boolean };

type SdkMessage =
  | {
      type: "stream_event";
      event: { type: string; delta?: { type?: string; text?: string } };
      parent_tool_use_id: string | null;
    }
  | {
      type: "assistant" | "user";
      message: { content: string | Block[] };
      parent_tool_use_id: string | null;
      error?: string;
    }
  | { type: "result"; subtype: string; is_error: boolean; result?: string; errors?: string[] }
  // Written by the backend's `canUseTool`, which then waits for the decision.
  | Question;

function callEvent(block: Exclude<Block, { type: "text" }>, parentId: string | null): RuntimeEvent {
  if (block.type === "tool_use") {
    const call = { id: block.id, tool: block.name, input: block.input };
    return parentId ? { type: "child_tool_start", parentId, ...call } : { type: "tool_start", ...call };
  }
  const end = { id: block.tool_use_id, result: toValue(block.content), isError: block.is_error };
  return parentId ? { type: "child_tool_done", parentId, ...end } : { type: "tool_done", ...end };
}

async function* translate(messages: AsyncIterable<SdkMessage>): AsyncGenerator<RuntimeEvent> {
  // With `includePartialMessages`, text comes as deltas and then again whole.
  let streamed = false;
  for await (const message of messages) {
    switch (message.type) {
      case "stream_event":
        if (message.event.delta?.type !== "text_delta" || message.parent_tool_use_id) break;
        streamed = true;
        yield { type: "text", text: message.event.delta.text ?? "" };
        break;
      case "assistant":
      case "user": {
        const { content } = message.message;
        const parentId = message.parent_tool_use_id;
        const speaks = message.type === "assistant" && !parentId && !message.error;
        for (const block of typeof content === "string" ? [] : content) {
          if (block.type === "tool_use" || block.type === "tool_result") yield callEvent(block, parentId);
          else if (block.type === "text" && speaks)
            yield { type: "text", text: streamed ? "\n\n" : `${block.text}\n\n` };
        }
        if (speaks) streamed = false;
        break;
      }
      case "approval_required":
        yield message;
        break;
      case "result":
        yield message.is_error
          ? { type: "error", error: message.errors?.join("\n") || message.result || message.subtype }
          : DONE;
    }
  }
}

/** For a backend that forwards the messages of the Claude Agent SDK's `query()`. */
export function createClaudeAgentChatRuntime(options: HttpRuntimeOptions): AgentChatRuntime {
  return connector(options, translate);
}
