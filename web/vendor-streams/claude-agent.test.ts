import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { createSdkMcpServer, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { createClaudeAgentChatRuntime } from "../client/src/client.ts";
import { startModel } from "../e2e/harness/model.ts";
import { backend, chatWith, expectApprovedStory, expectDeniedStory, INPUT, said, sse, TABLE } from "./common.ts";

const TOOL = "mcp__sales__report";

/** The real SDK and its CLI, on a scripted model. */
async function start(includePartialMessages) {
  const model = await startModel();
  const home = mkdtempSync(join(tmpdir(), "claude-agent-"));
  onTestFinished(() => {
    model.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });
  model.reply("Look", "ing.", { tool: TOOL, input: INPUT });
  model.reply("Twelve ", "signups.");
  const report = tool("report", "Signups", { week: z.number() }, async () => ({
    content: [{ type: "text", text: JSON.stringify(TABLE) }],
  }));
  const waiting = new Map();
  const route = ({ message, decisions }) => {
    for (const { id, approved } of decisions) waiting.get(id)(approved);
    if (decisions.length) return new Response(null, { status: 204 });
    const events = new PassThrough({ objectMode: true });
    const options = {
      includePartialMessages,
      cwd: home,
      tools: [],
      title: "Test",
      permissionMode: "default",
      settingSources: [],
      persistSession: false,
      mcpServers: { sales: createSdkMcpServer({ name: "sales", tools: [report] }) },
      env: {
        HOME: home,
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_API_KEY: "none",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      },
      async canUseTool(tool, input, { toolUseID: id }) {
        events.write({ type: "approval_required", id, tool, input });
        const approved = await new Promise((resolve) => waiting.set(id, resolve));
        return approved ? { behavior: "allow", updatedInput: input } : { behavior: "deny", message: "Denied" };
      },
    };
    (async () => {
      for await (const each of query({ prompt: message, options })) events.write(each);
    })().finally(() => events.end());
    return sse(events);
  };
  return chatWith(createClaudeAgentChatRuntime(backend(route)));
}

test.each([true, false])(
  "an approval, a table and each text once (partial messages: %s)",
  { timeout: 120_000 },
  async (partial) => {
    const turn = await expectApprovedStory(await start(partial), TOOL);
    expect(said(turn).filter(Boolean)).toEqual(["Looking.", "Twelve signups."]);
  },
);

test("a denied call does not run", { timeout: 120_000 }, async () => expectDeniedStory(await start(true)));
