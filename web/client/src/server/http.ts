import { listen, newId, tryStorage } from "../browser.ts";
import { config, text } from "../config.ts";
import { Store } from "../store.ts";

/** A request that did not succeed. The message says what happened and what to do. */
export class AgentError extends Error {
  override name = "AgentError";

  constructor(
    message: string,
    /** The HTTP status, or 0 when no server answered. After 0 or 502, a write may have happened. */
    readonly status: number,
    /** With status 202: the call has not run, and waits for this approval. */
    readonly pending?: { approvalId: string; runId: string },
  ) {
    super(message);
  }
}

export function toAgentError(error: unknown): AgentError {
  return error instanceof AgentError ? error : new AgentError(error instanceof Error ? error.message : `${error}`, 400);
}

export interface RequestOptions {
  method?: string;
  json?: unknown;
  body?: Blob;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  app?: string;
}

export function apiUrl(path: string, app = config.get().app): string {
  return `${config.get().url?.replace(/\/+$/, "") ?? ""}${app ? `/${encodeURIComponent(app)}` : ""}/_agent-native${path}`;
}

let tabId: string | undefined;

/** Names this browser tab across reloads. It is in storage only between pages, or a duplicated tab would share it. */
function browserTab(): string {
  if (tabId) return tabId;
  const key = "switchboard:tab";
  const id = tryStorage(() => sessionStorage.getItem(key)) ?? newId();
  tryStorage(() => {
    sessionStorage.removeItem(key);
    listen(window, "pagehide", () => tryStorage(() => sessionStorage.setItem(key, id)));
  });
  tabId = id;
  return id;
}

let token: Promise<string> | undefined;

export function forgetToken(): void {
  token = undefined;
}

async function send(path: string, options: RequestOptions): Promise<Response> {
  const { json, body, signal, app } = options;
  const headers: Record<string, string> = { "x-browser-tab": browserTab(), ...options.headers };
  if (json !== undefined) headers["content-type"] = "application/json";
  const { getToken } = config.get();
  if (getToken) {
    try {
      token ??= getToken();
      const secret = (await token)?.trim();
      // A backend may answer someone who is signed out with its sign-in page, which no header can hold.
      if (!/^[!-~]+$/.test(secret ?? "")) throw new Error("not a token");
      headers.authorization = `Bearer ${secret}`;
    } catch (error) {
      forgetToken();
      throw error instanceof TypeError
        ? new AgentError(text("unreachable"), 0)
        : new AgentError(text("signedOut"), 401);
    }
  }
  return reach(apiUrl(path, app), {
    method: options.method ?? (json === undefined && !body ? "GET" : "POST"),
    body: body ?? JSON.stringify(json),
    credentials: getToken ? "omit" : "same-origin",
    headers,
    signal,
  });
}

/** `fetch`, with a failure to connect put into words. */
export async function reach(url: string, init: RequestInit, fetcher = fetch): Promise<Response> {
  try {
    return await fetcher(url, init);
  } catch (error) {
    throw init.signal?.aborted ? error : new AgentError(text("unreachable"), 0);
  }
}

/** Returns a successful response, and throws the reason for any other. */
export async function accepted(response: Response): Promise<Response> {
  const { ok, status, url } = response;
  // A dev server with no proxy answers every path with the app's own page.
  if (ok && !response.headers.get("content-type")?.startsWith("text/html")) return response;
  if (status === 401) throw new AgentError(text("signedOut"), status);
  const reason: unknown = (await response.json().catch(() => null))?.error;
  if (typeof reason === "string") throw new AgentError(reason, status);
  if (status === 413) throw new AgentError(text("refusedAsLarge"), status);
  throw new AgentError(status >= 500 ? text("unreachable") : text("notAServer", { url }), 0);
}

/** Calls a route of the server, as the person who is signed in. */
export async function request(path: string, options: RequestOptions = {}): Promise<Response> {
  let response = await send(path, options);
  if (response.status === 401 && config.get().getToken) {
    forgetToken();
    response = await send(path, options);
  }
  await accepted(response);
  answered.set({});
  return response;
}

const answered = new Store({});

/** Waits before another try: longer after each failure, and less once any other request gets through. */
export async function backOff(failures: number, signal: AbortSignal): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, 200));
  if (signal.aborted) return;
  await new Promise<void>((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      for (const stop of listeners) stop();
      resolve();
    };
    const timer = setTimeout(wake, Math.min(100 * 2 ** failures, 8000) * (0.5 + Math.random() / 2));
    const listeners = [
      answered.subscribe(wake),
      listen(signal, "abort", wake),
      listen(window, "online", wake),
      listen(window, "focus", wake),
    ];
  });
}
