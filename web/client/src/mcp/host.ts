/** The way out of a page that an MCP Apps host shows: JSON-RPC, by `postMessage`, with the frame around it. */

import { inBrowser, listen } from "../browser.ts";
import { text } from "../config.ts";
import { AgentError } from "../server/http.ts";

export interface Rpc {
  jsonrpc: "2.0";
  id?: string | number;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string };
}

export interface ToolResult {
  content?: { text?: string }[];
  structuredContent?: Record<string, unknown>;
  isError?: boolean;
}

export interface HostContext {
  theme?: "light" | "dark";
}

export interface Greeting {
  hostCapabilities?: { updateModelContext?: object; openLinks?: object };
  hostContext?: HostContext;
}

export class McpHost {
  /** What the host says of itself, once it has answered. */
  readonly greeting: Promise<Greeting>;
  readonly #waiting = new Map<Rpc["id"], (answer: Rpc) => void>();
  readonly #notices = new EventTarget();
  #lastId = 0;

  constructor(private readonly toolPrefix: string) {
    listen<MessageEvent<Rpc>>(window, "message", ({ source, data }) => {
      if (source === parent && data?.jsonrpc === "2.0") this.#receive(data);
    });
    const appInfo = { name: "switchboard-agent", version: "1" };
    this.greeting = this.#send<Greeting>("ui/initialize", {
      appInfo,
      appCapabilities: {},
      protocolVersion: "2026-01-26",
    });
    this.greeting.then(
      () => this.tell("ui/notifications/initialized", {}),
      () => {},
    );
  }

  /** Sends a request, and returns its result. */
  async ask<T>(method: string, params: unknown): Promise<T> {
    await this.greeting;
    return this.#send(method, params);
  }

  tell(method: string, params: unknown): void {
    this.#post({ method, params });
  }

  /** Hears a notification, such as `ui/notifications/tool-result`, until the result is called. */
  on<T>(method: string, listener: (params: T) => void): () => void {
    return listen<CustomEvent<T>>(this.#notices, method, ({ detail }) => listener(detail));
  }

  /** A host has no way to fill its composer, so a message that is not to be submitted only becomes context. */
  async say(message: string, context: string | undefined, submit: boolean): Promise<void> {
    const blocks = (...texts: (string | false | undefined)[]): object[] =>
      texts.flatMap((text) => (text ? { type: "text", text } : []));
    const keepsContext = (await this.greeting).hostCapabilities?.updateModelContext;
    if (keepsContext) await this.ask("ui/update-model-context", { content: blocks(context, !submit && message) });
    if (submit) await this.ask("ui/message", { role: "user", content: blocks(message, !keepsContext && context) });
  }

  /** Calls an action as a tool, with the rights of the host's connection. */
  async call(action: string, input: unknown, app?: string): Promise<unknown> {
    const name = (app && this.toolPrefix ? `${app}__` : this.toolPrefix) + action;
    const {
      content,
      structuredContent: value,
      isError,
    } = await this.ask<ToolResult>("tools/call", { name, arguments: input });
    const words = content?.map((block) => block.text ?? "").join("\n") ?? "";
    if (isError) throw new AgentError(words, 400);
    if (value?.status === "input-required" && value.taskId)
      throw new AgentError(text("pendingApproval"), 202, {
        approvalId: `${value.approvalId}`,
        runId: `${value.taskId}`,
      });
    // The server wraps a result that is not an object.
    return value && JSON.stringify(value.result) === words ? value.result : (value ?? words);
  }

  #send<T>(method: string, params: unknown): Promise<T> {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, ({ result, error }) =>
        error ? reject(new AgentError(error.message, 502)) : resolve(result as T),
      );
      this.#post({ id, method, params });
    });
  }

  #post(message: Omit<Rpc, "jsonrpc">): void {
    parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  }

  #receive(message: Rpc): void {
    const { id, method, params } = message;
    if (!method) {
      this.#waiting.get(id)?.(message);
      this.#waiting.delete(id);
    } else if (id === undefined) this.#notices.dispatchEvent(new CustomEvent(method, { detail: params }));
    else if (method === "ping" || method === "ui/resource-teardown") this.#post({ id, result: {} });
    else this.#post({ id, error: { code: -32601, message: "Method not found" } });
  }
}

let host: McpHost | false | undefined;

/** The host, if the page is framed and has `<meta name="mcp-app">`. Being framed is not enough, since anyone can do that. */
export function mcpHost(): McpHost | undefined {
  if (host === undefined && inBrowser) {
    const mark = parent !== window && document.querySelector<HTMLMetaElement>('meta[name="mcp-app"]');
    host = mark ? new McpHost(mark.content) : false;
  }
  return host || undefined;
}
