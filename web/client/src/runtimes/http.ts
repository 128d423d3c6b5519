import { replyText } from "../chat/fold.ts";
import { accepted, reach } from "../server/http.ts";
import { parseExact, readEvents } from "../server/sse.ts";
import type { AgentChatRuntime, RuntimeEvent, RuntimeRequest } from "./runtime.ts";

export interface HttpRuntimeOptions {
  /** Takes a JSON POST, and answers with server-sent events. */
  endpoint: string;
  headers?: HeadersInit | (() => HeadersInit | Promise<HeadersInit>);
  credentials?: RequestCredentials;
  /** Replaces the body of the request. */
  body?: (request: RuntimeRequest) => unknown;
  fetch?: typeof fetch;
}

/** Turns the events of one response into chat events. */
export type Translator<E> = (events: AsyncIterable<E>, request: RuntimeRequest) => AsyncIterable<RuntimeEvent>;

function plainBody({ threadId, turn, history, decisions }: RuntimeRequest): unknown {
  const messages = [...history, turn].flatMap((each) => [
    { role: "user", content: each.isRetry ? "" : each.message },
    { role: "assistant", content: replyText(each) },
  ]);
  return {
    threadId,
    turnId: turn.key,
    message: turn.message,
    context: turn.context || undefined,
    attachments: turn.files.map(({ name, mediaType, url }) => ({ name, mediaType, url })),
    messages: messages.filter(({ content }) => content),
    decisions,
  };
}

export function connector<E>(
  options: HttpRuntimeOptions,
  translate: Translator<E>,
  body = plainBody,
): AgentChatRuntime {
  const { endpoint, credentials } = options;
  return {
    id: endpoint,
    async send(request, signal) {
      const headers = new Headers(typeof options.headers === "function" ? await options.headers() : options.headers);
      headers.set("content-type", "application/json");
      headers.set("accept", "text/event-stream");
      const init = {
        method: "POST",
        headers,
        credentials,
        signal,
        body: JSON.stringify((options.body ?? body)(request)),
      };
      return translate(readEvents<E>(await accepted(await reach(endpoint, init, options.fetch))), request);
    },
  };
}

/** For an endpoint that streams Switchboard's own chat events. */
export function createHttpAgentChatRuntime(options: HttpRuntimeOptions): AgentChatRuntime {
  return connector<RuntimeEvent>(options, async function* (events) {
    for await (const event of events)
      yield event.type === "done" ? { ...event, status: event.status ?? "done" } : event;
  });
}

export const DONE: RuntimeEvent = { type: "done", status: "done" };

/** Vendors carry inputs and results as JSON text, or as blocks of it. Widgets need the value. */
export function toValue(carried: unknown): unknown {
  const blocks = (Array.isArray(carried) ? carried : [carried]) as ({ type?: unknown; text?: unknown } | null)[];
  const isText = blocks.length > 0 && blocks.every((block) => /^(input_)?text$/.test(`${block?.type}`));
  const json = isText ? blocks.map((block) => block?.text).join("\n") : carried;
  try {
    return typeof json === "string" ? parseExact(json) : json;
  } catch {
    return json;
  }
}
