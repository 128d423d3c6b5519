import type { Turn } from "../chat/conversation.ts";
import { joined } from "../chat/draft.ts";
import { type Call, isQuestion, type Question } from "../chat/fold.ts";
import { connector, DONE, type HttpRuntimeOptions } from "./http.ts";
import type { AgentChatRuntime, RuntimeEvent, RuntimeRequest } from "./runtime.ts";

type Chunk =
  | { type: "text-delta"; delta: string }
  | { type: "tool-input-available"; toolCallId: string; toolName: string; input: unknown }
  | { type: "tool-input-error"; toolCallId: string; toolName: string; input: unknown; errorText: string }
  | { type: "tool-approval-request"; approvalId: string; toolCallId: string; signature?: string; isAutomatic?: boolean }
  | { type: "tool-output-available"; toolCallId: string; output: unknown; preliminary?: boolean }
  | { type: "tool-output-error"; toolCallId: string; errorText: string }
  | { type: "tool-output-denied"; toolCallId: string }
  | { type: "error"; errorText: string }
  | { type: "finish" | "abort" };

async function* translate(chunks: AsyncIterable<Chunk>): AsyncGenerator<RuntimeEvent> {
  const calls = new Map<string, { tool: string; input: unknown }>();
  for await (const chunk of chunks) {
    const id = "toolCallId" in chunk ? chunk.toolCallId : "";
    switch (chunk.type) {
      case "text-delta":
        yield { type: "text", text: chunk.delta };
        break;
      case "tool-input-available":
      case "tool-input-error":
        calls.set(id, { tool: chunk.toolName, input: chunk.input });
        yield { type: "tool_start", id, tool: chunk.toolName, input: chunk.input };
        if (chunk.type === "tool-input-error") yield { type: "tool_done", id, result: chunk.errorText, isError: true };
        break;
      case "tool-approval-request": {
        const { tool = "", input } = calls.get(id) ?? {};
        const echo = { signature: chunk.signature };
        if (!chunk.isAutomatic)
          yield { type: "approval_required", id: chunk.approvalId, callId: id, tool, input, echo };
        break;
      }
      case "tool-output-available":
        if (!chunk.preliminary) yield { type: "tool_done", id, result: chunk.output };
        break;
      case "tool-output-error":
        yield { type: "tool_done", id, result: chunk.errorText, isError: true };
        break;
      case "tool-output-denied":
        yield { type: "tool_done", id, result: "Denied", isError: true };
        break;
      case "error":
        yield { type: "error", error: chunk.errorText };
        break;
      case "abort":
        yield { type: "done", status: "stopped" };
        break;
      case "finish":
        yield DONE;
    }
  }
}

function toolPart({ id, tool, input, outcome, result }: Call, question?: Question): object | undefined {
  const approval = question && { ...question.echo, id: question.id, approved: question.answer === "approved" };
  const part = { type: `tool-${tool}`, toolCallId: id, input, approval };
  if (!outcome) return approval && question.answer !== "expired" ? { ...part, state: "approval-responded" } : undefined;
  if (approval && !approval.approved) return { ...part, state: "output-denied" };
  return outcome === "failed"
    ? { ...part, state: "output-error", errorText: `${result}` }
    : { ...part, state: "output-available", output: result };
}

function uiMessages({ key, message, context, files, parts, isRetry }: Turn): unknown[] {
  const attached = files.map(({ name, mediaType, url }) => ({ type: "file", filename: name, mediaType, url }));
  const user = { id: key, role: "user", parts: [{ type: "text", text: joined(message, context) }, ...attached] };
  const questions = parts.filter(isQuestion);
  const reply = parts.flatMap((part) => {
    // A step is what one model call wrote, so text after a call begins the next.
    if (part.type === "text") return [{ type: "step-start" }, { type: "text", text: part.text }];
    if (part.type !== "call") return [];
    const question = questions.find(({ callId }) => callId === part.id);
    return toolPart(part, question) ?? [];
  });
  return [
    ...(isRetry ? [] : [user]),
    ...(reply.length ? [{ id: `${key}-reply`, role: "assistant", parts: reply }] : []),
  ];
}

const chatBody = ({ threadId, turn, history }: RuntimeRequest): unknown => ({
  id: threadId,
  trigger: "submit-message",
  messages: [...history, turn].flatMap(uiMessages),
});

/** For a route written for the AI SDK's `useChat`: it takes UI messages and returns a UI message stream. */
export function createVercelAiChatRuntime(options: HttpRuntimeOptions): AgentChatRuntime {
  return connector(options, translate, chatBody);
}
