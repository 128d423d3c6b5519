import { convertToModelMessages, simulateReadableStream, streamText, tool, validateUIMessages } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { expect, test } from "vitest";
import { z } from "zod";
import { createVercelAiChatRuntime } from "../client/src/client.ts";
import { backend, chatWith, expectApprovedStory, expectDeniedStory, INPUT, TABLE } from "./common.ts";

const finish = (unified) => ({
  type: "finish",
  finishReason: { unified },
  usage: { inputTokens: {}, outputTokens: {} },
});
const say = (...deltas) => [
  { type: "text-start", id: "t" },
  ...deltas.map((delta) => ({ type: "text-delta", id: "t", delta })),
  { type: "text-end", id: "t" },
];
const call = { type: "tool-call", toolCallId: "call_1", toolName: "report", input: JSON.stringify(INPUT) };

function start(script) {
  const model = new MockLanguageModelV4({
    doStream: async () => ({ stream: simulateReadableStream({ chunks: script[model.doStreamCalls.length - 1] }) }),
  });
  const tools = {
    report: tool({ inputSchema: z.object({ week: z.number() }), needsApproval: true, execute: async () => TABLE }),
  };
  const route = async (body) => {
    const messages = await convertToModelMessages(await validateUIMessages({ messages: body.messages }));
    return streamText({
      model,
      tools,
      messages,
      experimental_toolApprovalSecret: "secret",
      onError() {},
    }).toUIMessageStreamResponse();
  };
  return { model, chat: chatWith(createVercelAiChatRuntime(backend(route))) };
}

const STORY = [
  [...say("Looking."), call, finish("tool-calls")],
  [...say("Twelve ", "signups."), finish("stop")],
  [...say("Welcome."), finish("stop")],
];

test("a signed approval, a table, and a history that the SDK accepts", async () => {
  const { model, chat } = start(STORY);
  await expectApprovedStory(chat);
  expect(await chat.ask("Thanks")).toMatchObject({ status: "done" });
  const { prompt } = model.doStreamCalls[2];
  expect(prompt.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant", "user"]);
  expect(JSON.stringify(prompt[0])).toContain("sales page");
});

test("a denied call does not run, and the chat goes on", async () => {
  const { chat } = start(STORY);
  await expectDeniedStory(chat);
  expect(await chat.ask("Thanks")).toMatchObject({ status: "done" });
});

test("a model's error fails the turn", async () => {
  const { chat } = start([[{ type: "error", error: new Error("overloaded") }]]);
  expect(await chat.ask("Hello")).toMatchObject({ status: "failed", parts: [{ type: "error" }] });
});
