// An MCP server with the tools, resources and prompts that the conformance suite asks for by name. It becomes an app.
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { listen } from "../e2e/harness/index.ts";

const text = (text) => ({ type: "text", text });
const image = {
  type: "image",
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==",
};
const audio = {
  type: "audio",
  mimeType: "audio/wav",
  data: "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=",
};
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded" } });

const TOOLS = {
  test_simple_text: { content: [text("Simple")] },
  test_image_content: { content: [image] },
  test_audio_content: { content: [audio] },
  test_embedded_resource: { content: [embedded("test://embedded-resource")] },
  test_multiple_content_types: { content: [text("Several"), image, embedded("test://mixed-content-resource")] },
  test_error_handling: { content: [text("It failed")], isError: true },
  test_tool_with_progress: { content: [text("Done")] },
  test_logging_tool: { content: [text("Quiet")] },
  test_streaming_elicitation: { content: [text("Nothing to ask")] },
};

const PROMPTS = {
  test_simple_prompt: () => [text("Simple")],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`With ${arg1} and ${arg2}`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri), text("Read it")],
  test_prompt_with_image: () => [image, text("Look")],
};

const RESOURCES = {
  "test://static-text": { mimeType: "text/plain", text: "Static" },
  "test://static-binary": { mimeType: "image/png", blob: image.data },
};

const named = (things, more = {}) => Object.keys(things).map((name) => ({ name, description: name, ...more }));

const METHODS = {
  initialize: () => ({
    protocolVersion: "2025-11-25",
    capabilities: { tools: {}, resources: {}, prompts: {}, completions: {} },
    serverInfo: { name: "fixture", version: "1" },
  }),
  "tools/list": () => ({
    tools: named(TOOLS, { inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }),
  }),
  "tools/call": ({ name }) => TOOLS[name],
  "prompts/list": () => ({ prompts: named(PROMPTS) }),
  "prompts/get": ({ name, arguments: given }) =>
    PROMPTS[name] && { messages: PROMPTS[name](given).map((content) => ({ role: "user", content })) },
  "resources/list": () => ({ resources: named(RESOURCES).map((resource) => ({ ...resource, uri: resource.name })) }),
  "resources/templates/list": () => ({
    resourceTemplates: [{ name: "data", uriTemplate: "test://template/{id}/data" }],
  }),
  "resources/read": ({ uri }) => {
    const id = /^test:\/\/template\/(.+)\/data$/.exec(uri)?.[1];
    const content = id ? { mimeType: "application/json", text: JSON.stringify({ id }) } : RESOURCES[uri];
    return content && { contents: [{ uri, ...content }] };
  },
  "completion/complete": () => ({ completion: { values: ["paris"] } }),
};

export const startFixture = () =>
  listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const send = (message) => response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (params?.name === "test_tool_with_progress")
      for (const progress of [0, 50, 100]) {
        send({
          method: "notifications/progress",
          params: { progressToken: params._meta.progressToken, progress, total: 100 },
        });
        // The suite prescribes this pause.
        await setTimeout(50);
      }
    const result = METHODS[method]?.(params);
    send(result ? { id, result } : { id, error: { code: METHODS[method] ? -32602 : -32601, message: "Not found" } });
    response.end();
  });
