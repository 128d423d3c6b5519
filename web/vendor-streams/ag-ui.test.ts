import { HttpAgent } from "@ag-ui/client";
import { RunAgentInputSchema } from "@ag-ui/core/schemas";
import { EventEncoder } from "@ag-ui/encoder";
import { expect, test } from "vitest";
import { createAgUiChatRuntime } from "../client/src/client.ts";
import { backend, chatWith, expectApprovedStory, expectDeniedStory, INPUT, TABLE } from "./common.ts";

const json = JSON.stringify(INPUT);
const toolCallId = "call_1";
const FORMS = {
  whole: {
    call: [
      { type: "TOOL_CALL_START", toolCallId, toolCallName: "report" },
      { type: "TOOL_CALL_ARGS", toolCallId, delta: json.slice(0, 4) },
      { type: "TOOL_CALL_ARGS", toolCallId, delta: json.slice(4) },
      { type: "TOOL_CALL_END", toolCallId },
    ],
    answer: [
      { type: "TEXT_MESSAGE_START", messageId: "m", role: "assistant" },
      { type: "TEXT_MESSAGE_CONTENT", messageId: "m", delta: "Twelve signups." },
      { type: "TEXT_MESSAGE_END", messageId: "m" },
    ],
  },
  chunked: {
    call: [
      { type: "TOOL_CALL_CHUNK", toolCallId, toolCallName: "report", delta: json.slice(0, 4) },
      { type: "TOOL_CALL_CHUNK", delta: json.slice(4) },
    ],
    answer: [
      { type: "TEXT_MESSAGE_CHUNK", messageId: "m", delta: "Twelve " },
      { type: "TEXT_MESSAGE_CHUNK", delta: "signups." },
    ],
  },
};

/** An agent that checks its input with AG-UI's schema, and its own output with AG-UI's client. */
const agent = ({ call, answer }) =>
  backend(async (body) => {
    const { threadId, runId, resume } = RunAgentInputSchema.parse(body);
    const result = { type: "TOOL_CALL_RESULT", messageId: "r", toolCallId, content: JSON.stringify(TABLE) };
    const outcome = { type: "interrupt", interrupts: [{ id: "i", reason: "tool_call", toolCallId }] };
    const events = [
      { type: "RUN_STARTED", threadId, runId },
      ...(resume ? [...(resume[0].payload.approved ? [result] : []), ...answer] : call),
      { type: "RUN_FINISHED", threadId, runId, ...(resume ? {} : { outcome }) },
    ];
    const encoder = new EventEncoder();
    const respond = () =>
      new Response(events.map((event) => encoder.encode(event)).join(""), {
        headers: { "content-type": encoder.getContentType() },
      });
    await new HttpAgent({ url: "/chat", threadId, fetch: async () => respond() }).runAgent({ runId });
    return respond();
  });

test.each(["whole", "chunked"])("an interrupt, a table and an answer, from %s events", async (form) => {
  await expectApprovedStory(chatWith(createAgUiChatRuntime(agent(FORMS[form]))));
});

test("a denied call does not run", () => expectDeniedStory(chatWith(createAgUiChatRuntime(agent(FORMS.whole)))));

test("attachments fit the schema", async () => {
  const files = [{ id: "f", name: "a.png", mediaType: "image/png", url: "data:image/png;base64,AAAA" }];
  const turn = await chatWith(createAgUiChatRuntime(agent(FORMS.whole))).ask("Look", { files });
  expect(turn.status).toBe("waiting");
});
