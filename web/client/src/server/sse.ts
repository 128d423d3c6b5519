import { createParser } from "eventsource-parser";

/** The server sends a comment every 15 seconds, so a longer silence is a connection that died unnoticed. */
export const SERVER_SILENCE_MS = 45_000;

/** Parses JSON for display. An integer that a number cannot hold keeps its digits, as a string. */
export function parseExact<T>(json: string): T {
  if (!/\d{16}/.test(json)) return JSON.parse(json);
  return JSON.parse(json, (_, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? context?.source
      : value,
  );
}

/** The JSON events of a server-sent stream. It ends early after `silenceMs` without a byte. */
export async function* readEvents<T>(response: Response, silenceMs?: number): AsyncGenerator<T> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  const cancel = (): Promise<void> => reader.cancel().catch(() => {});
  const lines: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => lines.push(data) });
  try {
    for (;;) {
      const timer = silenceMs && setTimeout(cancel, silenceMs);
      const { done, value } = await reader.read().finally(() => clearTimeout(timer));
      if (done) return;
      parser.feed(value);
      for (const line of lines.splice(0)) if (line && line !== "[DONE]") yield parseExact<T>(line);
    }
  } finally {
    void cancel();
  }
}
