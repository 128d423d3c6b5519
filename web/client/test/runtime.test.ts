import { expect, test } from "vitest";
import {
  createAgUiChatRuntime,
  createClaudeAgentChatRuntime,
  createHttpAgentChatRuntime,
  createOpenAIAgentsChatRuntime,
  createOpenAIResponsesChatRuntime,
  createVercelAiChatRuntime,
} from "../src/client.ts";
import { backend, chatWith, sse } from "./runtime-chat.ts";

const chatOver = (handler) => chatWith(createHttpAgentChatRuntime(backend(handler)));
const done = { type: "done" };

test("a request carries the history, and context apart from the message", async () => {
  const bodies = [];
  const chat = chatOver((body) => sse([{ type: "text", text: `answer ${bodies.push(body)}` }, done]));
  await chat.ask("one");
  await chat.ask("two", { context: "hidden" });
  expect(bodies[1]).toMatchObject({ threadId: "thread", message: "two", context: "hidden" });
  expect(bodies[1].messages.map(({ content }) => content)).toEqual(["one", "answer 1", "two"]);
});

test("a refused message returns to the composer, and goes again under the same id", async () => {
  const ids = [];
  const { conversation } = chatOver(({ turnId }) => {
    ids.push(turnId);
    return Response.json({ error: "No model is set" }, { status: 503 });
  });
  conversation.draft.patch({ text: "hello" });
  await conversation.submit();
  expect(conversation.state.get()).toMatchObject({ turns: [], problem: { message: "No model is set" } });
  expect(conversation.draft.get().text).toBe("hello");
  await conversation.submit();
  expect(ids).toEqual([ids[0], ids[0]]);
});

test("decisions go together, and a question opens again if they cannot be delivered", async () => {
  let reachable = false;
  const chat = chatOver(({ decisions }) => {
    if (!decisions.length)
      return sse([{ type: "approval_required", id: "a" }, { type: "approval_required", id: "b" }, done]);
    if (!reachable) throw new TypeError("refused");
    return sse([{ type: "text", text: JSON.stringify(decisions) }, done]);
  });
  await chat.ask("go");
  await expect.poll(() => chat.conversation.state.get().turns[0].parts).toHaveLength(2);
  await chat.decide("rejected");
  await expect(chat.decide("approved")).rejects.toThrow("reach the server");
  reachable = true;
  const { parts, status } = await chat.decide("approved");
  expect(status).toBe("done");
  expect(JSON.parse(parts.at(-1).text)).toEqual([
    { id: "a", approved: false },
    { id: "b", approved: true },
  ]);
});

test("a new message ends a wait for approval", async () => {
  const chat = chatOver(({ message }) =>
    sse(message === "go" ? [{ type: "approval_required", id: "a" }, done] : [done]),
  );
  await chat.ask("go");
  await chat.ask("never mind");
  expect(chat.conversation.state.get().turns).toMatchObject([
    { status: "stopped", parts: [{ answer: "expired" }] },
    { status: "done" },
  ]);
});

test.each([
  [createHttpAgentChatRuntime, { type: "text", text: "Hal" }],
  [createAgUiChatRuntime, { type: "TEXT_MESSAGE_CONTENT", messageId: "m", delta: "Hal" }],
  [createVercelAiChatRuntime, { type: "text-delta", id: "m", delta: "Hal" }],
  [createOpenAIResponsesChatRuntime, { type: "response.output_text.delta", delta: "Hal" }],
  [
    createOpenAIAgentsChatRuntime,
    { type: "raw_model_stream_event", data: { type: "output_text_delta", delta: "Hal" } },
  ],
  [createClaudeAgentChatRuntime, { type: "stream_event", event: { delta: { type: "text_delta", text: "Hal" } } }],
])("a cut stream keeps its text and is not taken for a whole answer (%#)", async (create, event) => {
  const turn = await chatWith(create(backend(() => sse([event])))).ask("hello");
  expect(turn).toMatchObject({
    status: "failed",
    parts: [{ text: "Hal" }, { text: expect.stringContaining("broke off") }],
  });
});
