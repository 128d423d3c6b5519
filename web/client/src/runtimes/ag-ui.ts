import { newId } from "../browser.ts";
import type { Turn } from "../chat/conversation.ts";
import type { Call } from "../chat/fold.ts";
import { connector, DONE, type HttpRuntimeOptions, toValue } from "./http.ts";
import type { AgentChatRuntime, RuntimeEvent, RuntimeRequest } from "./runtime.ts";

interface Interrupt {
  id: string;
  reason: string;
  message?: string;
  toolCallId?: string;
  expiresAt?: string;
}

type AgUiEvent =
  | { type: "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK"; messageId?: string; delta?: string }
  | { type: `TOOL_CALL_${"START" | "ARGS" | "CHUNK"}`; toolCallId?: string; toolCallName?: string; delta?: string }
  | { type: "TOOL_CALL_END"; toolCallId: string }
  | { type: "TOOL_CALL_RESULT"; toolCallId: string; content: unknown }
  | { type: "RUN_FINISHED"; outcome?: { type: string; interrupts?: Interrupt[] } }
  | { type: "RUN_ERROR"; message: string };

async function* translate(events: AsyncIterable<AgUiEvent>): AsyncGenerator<RuntimeEvent> {
  const calls = new Map<string, { tool: string; json: string }>();
  const unannounced = new Set<string>();
  // A chunk may leave out the id of the message or call that it continues.
  let callId = "";
  let messageId: string | undefined;
  const start = (id: string): RuntimeEvent => {
    const call = calls.get(id);
    return { type: "tool_start", id, tool: call?.tool ?? "", input: toValue(call?.json || "{}") };
  };

  for await (const event of events) {
    if (event.type === "TOOL_CALL_START" || event.type === "TOOL_CALL_ARGS" || event.type === "TOOL_CALL_CHUNK") {
      callId = event.toolCallId ?? callId;
      const call = calls.get(callId) ?? { tool: event.toolCallName ?? "", json: "" };
      calls.set(callId, { ...call, json: call.json + (event.delta ?? "") });
      unannounced.add(callId);
      continue;
    }
    // Chunked calls have no end event: any other event ends them.
    for (const id of unannounced) yield start(id);
    unannounced.clear();
    switch (event.type) {
      case "TEXT_MESSAGE_CONTENT":
      case "TEXT_MESSAGE_CHUNK": {
        const gap = messageId && event.messageId && event.messageId !== messageId ? "\n\n" : "";
        messageId = event.messageId ?? messageId;
        yield { type: "text", text: gap + (event.delta ?? "") };
        break;
      }
      case "TOOL_CALL_RESULT":
        messageId = undefined;
        yield { type: "tool_done", id: event.toolCallId, result: toValue(event.content) };
        break;
      case "RUN_ERROR":
        yield { type: "error", error: event.message };
        break;
      case "RUN_FINISHED":
        for (const { id, reason, message, toolCallId, expiresAt } of event.outcome?.interrupts ?? []) {
          const call = calls.get(toolCallId ?? "");
          yield {
            type: "approval_required",
            id,
            callId: toolCallId,
            tool: call?.tool ?? reason,
            input: call ? toValue(call.json) : message,
            expiresAt: expiresAt ? Date.parse(expiresAt) : undefined,
          };
        }
        yield event.outcome?.type === "cancelled" ? { type: "done", status: "stopped" } : DONE;
    }
  }
}

function callMessages({ id, tool, input, outcome, result }: Call): unknown[] {
  const toolCalls = [{ id, type: "function", function: { name: tool, arguments: JSON.stringify(input ?? {}) } }];
  const content = typeof result === "string" ? result : JSON.stringify(result ?? null);
  const answer = outcome ? [{ id: `${id}-result`, role: "tool", toolCallId: id, content }] : [];
  return [{ id: `${id}-call`, role: "assistant", toolCalls }, ...answer];
}

function messages({ key, message, files, parts, isRetry }: Turn, isCurrent: boolean): unknown[] {
  const attached = files.map(({ mediaType, url = "" }) => ({
    type: mediaType.startsWith("image/") ? "image" : "document",
    source: { type: "data", mimeType: mediaType, value: url.slice(url.indexOf(",") + 1) },
  }));
  const user = {
    id: key,
    role: "user",
    content: files.length ? [{ type: "text", text: message }, ...attached] : message,
  };
  const reply = parts.flatMap((part, index) => {
    if (part.type === "text") return { id: `${key}-${index}`, role: "assistant", content: part.text };
    // Models refuse a history with a call that never got a result.
    return part.type === "call" && (part.outcome || isCurrent) ? callMessages(part) : [];
  });
  return isRetry ? reply : [user, ...reply];
}

function runAgentInput({ threadId, turn, history, decisions }: RuntimeRequest): unknown {
  const resume = decisions.map(({ id, approved }) => ({ interruptId: id, status: "resolved", payload: { approved } }));
  return {
    threadId,
    runId: newId(),
    state: {},
    tools: [],
    forwardedProps: {},
    messages: [...history.flatMap((each) => messages(each, false)), ...messages(turn, true)],
    context: turn.context ? [{ description: "Context from the app", value: turn.context }] : [],
    resume: resume.length ? resume : undefined,
  };
}

/** For an AG-UI endpoint. An interrupt is shown as an approval, and resumed with `{approved}`. */
export function createAgUiChatRuntime(options: HttpRuntimeOptions): AgentChatRuntime {
  return connector(options, translate, runAgentInput);
}
