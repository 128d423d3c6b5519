import type { ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "./listen.ts";

/** A text delta, a tool call, or a promise that holds the stream until it resolves. */
export type Step = string | { tool: string; input?: unknown } | Promise<unknown>;

export interface ModelRequest {
  system?: unknown;
  tools?: { name: string }[];
  messages: { role: string; content: unknown }[];
}

export interface FakeModel {
  url: string;
  /** Every request so far. */
  requests: ModelRequest[];
  /** Queues one response. With none queued, the model says "OK". */
  reply(...steps: Step[]): void;
  /** Queues a refusal of the request. */
  refuse(status: number, message: string): void;
  /** The newest message of the newest request, as JSON. */
  lastHeard(): string;
  close(): void;
}

/** A promise for a `Step`, which the test resolves with `open()`. */
export function gate(): Promise<void> & { open(): void } {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

let ids = 0;

async function stream(response: ServerResponse, steps: Step[]): Promise<void> {
  const send = (type: string, fields: object = {}): boolean =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  const usage = { input_tokens: 10, output_tokens: 5 };
  send("message_start", {
    message: { id: `msg_${++ids}`, type: "message", role: "assistant", model: "fake", content: [], usage },
  });
  let index = -1;
  let open: string | undefined;
  let stop_reason = "end_turn";
  const begin = (content_block: { type: string; [field: string]: unknown }): void => {
    if (open) send("content_block_stop", { index });
    open = content_block.type;
    send("content_block_start", { index: ++index, content_block });
  };
  for (const step of steps) {
    if (step instanceof Promise) await step;
    else if (typeof step === "string") {
      if (open !== "text") begin({ type: "text", text: "" });
      send("content_block_delta", { index, delta: { type: "text_delta", text: step } });
    } else {
      stop_reason = "tool_use";
      begin({ type: "tool_use", id: `toolu_${++ids}`, name: step.tool, input: {} });
      const partial_json = typeof step.input === "string" ? step.input : JSON.stringify(step.input ?? {});
      send("content_block_delta", { index, delta: { type: "input_json_delta", partial_json } });
    }
  }
  if (open) send("content_block_stop", { index });
  send("message_delta", { delta: { stop_reason, stop_sequence: null }, usage });
  send("message_stop");
  response.end();
}

/** A scripted server of Anthropic's Messages API. */
export async function startModel(): Promise<FakeModel> {
  const requests: ModelRequest[] = [];
  const script: ((response: ServerResponse) => unknown)[] = [];
  const { url, close } = await listen(async (request, response) => {
    if (!/^\/v1\/messages(\?|$)/.test(request.url ?? "")) return void response.writeHead(404).end();
    requests.push((await json(request)) as ModelRequest);
    await (script.shift()?.(response) ?? stream(response, ["OK"]));
  });
  return {
    url,
    requests,
    close,
    reply: (...steps) => void script.push((response) => stream(response, steps)),
    refuse(status, message) {
      const body = JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } });
      script.push((response) => response.writeHead(status, { "content-type": "application/json" }).end(body));
    },
    lastHeard: () => JSON.stringify(requests.at(-1)?.messages.at(-1)),
  };
}
