// Serves `./actions` over MCP on standard input and output. The server starts this, and does all the rest.

import { register } from "node:module";
import { createInterface } from "node:readline";
import type { ActionContext } from "switchboard-agent/action";
import { call, loadTools, messageOf, needsApproval } from "./tools.ts";

type Id = string | number;

interface Params {
  name?: string;
  arguments?: unknown;
  requestId?: Id;
  _meta?: { switchboard?: Omit<ActionContext, "signal"> };
}

// Whatever an action prints belongs in the log, and not in the protocol.
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

register("./hooks.mjs", import.meta.url);
const tools = loadTools("actions");
const running = new Map<Id | undefined, AbortController>();

async function answer(method: string, params: Params, signal: AbortSignal): Promise<object | undefined> {
  const action = (await tools).find(({ listing }) => listing.name === params.name)?.action;
  const ctx = { ...params._meta?.switchboard, signal } as ActionContext;
  switch (method) {
    case "initialize":
      return {
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "actions", version: "1" },
      };
    case "ping":
      return {};
    case "tools/list":
      return { tools: (await tools).map(({ listing }) => listing) };
    case "tools/call":
      return action && call(action, params.arguments, ctx);
    case "switchboard/needsApproval":
      return action && { needsApproval: await needsApproval(action, params.arguments, ctx) };
  }
}

async function receive(line: string): Promise<void> {
  const { id, method, params = {} }: { id?: Id; method: string; params?: Params } = JSON.parse(line);
  if (id === undefined) return running.get(params.requestId)?.abort();
  const send = (reply: object): boolean => write(`${JSON.stringify({ jsonrpc: "2.0", id, ...reply })}\n`);
  const controller = new AbortController();
  running.set(id, controller);
  try {
    const result = await answer(method, params, controller.signal);
    send(result ? { result } : { error: { code: -32601, message: `there is no ${params.name ?? method}` } });
  } catch (error) {
    send({ error: { code: -32603, message: messageOf(error) } });
  }
  running.delete(id);
}

// The input closes only when no call is awaited, or when the server has died.
createInterface({ input: process.stdin })
  .on("line", receive)
  .on("close", () => process.exit());
