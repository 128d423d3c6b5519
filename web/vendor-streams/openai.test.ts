import { Agent, OpenAIResponsesModel, Runner, setTracingDisabled, tool } from "@openai/agents";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { z } from "zod";
import { createOpenAIAgentsChatRuntime, createOpenAIResponsesChatRuntime } from "../client/src/client.ts";
import { backend, chatWith, expectApprovedStory, expectDeniedStory, INPUT, sse, TABLE } from "./common.ts";

setTracingDisabled(true);

const call = { name: "report", arguments: JSON.stringify(INPUT), status: "completed" };
const FUNCTION_CALL = { type: "function_call", id: "fc_1", call_id: "call_1", ...call };
const MESSAGE = {
  type: "message",
  id: "msg_1",
  role: "assistant",
  status: "completed",
  content: [{ type: "output_text", text: "Twelve signups.", annotations: [] }],
};

function* responseEvents(output) {
  const response = { id: "resp_1", object: "response", status: "in_progress", output: [] };
  yield { type: "response.created", response };
  for (const [output_index, item] of output.entries()) {
    const at = { output_index, item_id: item.id, content_index: 0 };
    yield {
      type: "response.output_item.added",
      output_index,
      item: { ...item, arguments: "", content: [], output: null, status: "in_progress" },
    };
    if (item.type === "message") {
      yield { type: "response.content_part.added", ...at, part: { ...item.content[0], text: "" } };
      for (const delta of item.content[0].text.split(/(?<= )/))
        yield { type: "response.output_text.delta", ...at, delta };
    }
    yield { type: "response.output_item.done", output_index, item };
  }
  yield { type: "response.completed", response: { ...response, status: "completed", output } };
}

/** The official client, on a scripted API. */
function openai(...outputs) {
  return new OpenAI({
    apiKey: "none",
    baseURL: "http://127.0.0.1/v1",
    fetch: async () => sse(responseEvents(outputs.shift())),
  });
}

function agentsChat() {
  const report = tool({
    name: "report",
    description: "",
    parameters: z.object({ week: z.number() }),
    needsApproval: true,
    execute: () => TABLE,
  });
  const agent = new Agent({
    name: "Analyst",
    tools: [report],
    model: new OpenAIResponsesModel(openai([FUNCTION_CALL], [MESSAGE]), "m"),
  });
  let result = null;
  const route = async ({ message, decisions }) => {
    for (const { id, approved } of decisions) {
      result.state[approved ? "approve" : "reject"](result.interruptions.find((item) => item.rawItem.callId === id));
    }
    result = await new Runner().run(agent, decisions.length ? result.state : message, { stream: true });
    return sse(result);
  };
  return chatWith(createOpenAIAgentsChatRuntime(backend(route)));
}

test("Agents SDK: an approval, a table and an answer", () => expectApprovedStory(agentsChat()));

test("Agents SDK: a denied call does not run", () => expectDeniedStory(agentsChat()));

test("Responses: an MCP approval, a table and an answer", async () => {
  const client = openai(
    [{ type: "mcp_approval_request", id: "mcpr_1", server_label: "sales", ...call }],
    [{ type: "mcp_call", id: "mcp_1", server_label: "sales", ...call, output: JSON.stringify(TABLE) }, MESSAGE],
  );
  const seen = [];
  const route = ({ message, decisions }) => {
    seen.push(...decisions);
    return sse(client.responses.stream({ model: "m", input: message }));
  };
  await expectApprovedStory(chatWith(createOpenAIResponsesChatRuntime(backend(route))));
  expect(seen).toEqual([{ id: "mcpr_1", approved: true }]);
});

test("Responses: a function that the backend runs between two responses", async () => {
  const client = openai([FUNCTION_CALL], [MESSAGE]);
  async function* events() {
    yield* await client.responses.create({ model: "m", input: "", stream: true });
    yield { type: "function_call_output", call_id: "call_1", output: JSON.stringify(TABLE) };
    yield* await client.responses.create({ model: "m", input: "", stream: true });
  }
  expect(await chatWith(createOpenAIResponsesChatRuntime(backend(() => sse(events())))).ask("Hello")).toMatchObject({
    status: "done",
    parts: [{ tool: "report", input: INPUT, result: TABLE }, { text: "Twelve signups." }],
  });
});
