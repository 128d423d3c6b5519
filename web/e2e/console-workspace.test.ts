import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { browserOf, COMPANY, openConsole } from "./console.ts";
import { chatOn, textOf, valueIn } from "./drop-in.ts";
import { listen, Server } from "./harness/index.ts";
import { startModel } from "./harness/model.ts";

/** A server on the official SDK. Its one tool says back the key that it was called with. */
async function startCrm() {
  const keys = [];
  const handler = createMcpHandler(({ requestInfo }) => {
    const server = new McpServer({ name: "crm", version: "1" });
    const key = requestInfo.headers.get("authorization");
    server.registerTool("whoami", { description: "Says who is calling" }, () => {
      keys.push(key);
      return { content: [{ type: "text", text: `You are ${key}` }] };
    });
    return server;
  });
  const { url, close } = await listen(async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? await buffer(request) : undefined;
    const answer = await handler.fetch(new Request(url, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    Readable.from(answer.body ?? []).pipe(response);
  });
  onTestFinished(close);
  return { url, keys };
}

// The job's minute passes on the real clock, with its server down, while the other tests run.
const job = {};
beforeAll(async () => {
  const model = await startModel();
  const server = new Server({ ...COMPANY, env: { AGENT_MODEL: "anthropic/test", ANTHROPIC_BASE_URL: model.url } });
  await server.start();
  const owner = await server.register();
  const due = new Date(Math.ceil((Date.now() + 5000) / 60_000) * 60_000);
  const content = `---\nschedule: ${due.getUTCMinutes()} ${due.getUTCHours()} * * *\n---\nWrite the digest`;
  await owner.action("resource-write", { path: "jobs/digest.md", content });
  await server.kill();
  Object.assign(job, { model, server, owner, due });
});
afterAll(async () => {
  await job.server?.close();
  job.model?.close();
});

test("a member requests a key, an admin approves it, an MCP server gets it, and then gets its rotation", async () => {
  const crm = await startCrm();
  const { server, owner, model, ...admin } = await openConsole();
  const member = await browserOf(server, await owner.invite("member@example.test"));
  await member.open("/vault");
  await member.button("Request a key").click();
  await member.field("Name").fill("CRM_TOKEN");
  await member.field("Reason").fill("To look up accounts");
  await member.submit("Send request");
  await textOf(member.row("CRM_TOKEN")).toContain("Pending");

  await admin.open("/vault?tab=access");
  await admin.button("Require grants").click();
  await admin.submit("Require grants");
  await admin.button("Requests (1)").click();
  await admin.button("Approve").click();
  await admin.field("Value").fill("first-0123456789");
  await admin.field("Allowed hosts").fill(crm.url);
  await admin.isAccessible();
  await admin.submit("Approve");
  await textOf(member.row("CRM_TOKEN")).toContain("Approved");

  await admin.open("/resources/workspace");
  await admin.field("Path").fill("mcp-servers/crm.json");
  await admin.field("Text").fill(`{"url": "${crm.url}", "headers": {"Authorization": "Bearer \${keys.CRM_TOKEN}"}}`);
  await admin.button("Save").click();
  await admin.heading("mcp-servers/crm.json").waitFor();

  await member.open("/chat");
  const chat = chatOn(member.page);
  const use = async (times) => {
    model.reply({ tool: "crm__whoami" });
    await chat.say("Who am I?");
    await expect.poll(() => model.requests.length).toBe(2 * times);
    await chat.until();
    expect(model.lastHeard()).toContain("You are Bearer [secret CRM_TOKEN]");
  };
  await use(1);
  await admin.open("/vault");
  await admin.button("Rotate CRM_TOKEN").click();
  await admin.field("New value").fill("second-0123456789");
  await admin.submit("Rotate");
  await admin.sees("Secret rotated");
  await use(2);
  expect(crm.keys).toEqual(["Bearer first-0123456789", "Bearer second-0123456789"]);
  expect(JSON.stringify(model.requests)).not.toContain("0123456789");

  await admin.button("Import .env").click();
  const saved = Buffer.from('\ufeffexport MAPS_KEY="maps 0123456789"\r\nCRM_TOKEN=other\r\n');
  await admin.field("File").setInputFiles({ name: ".env", mimeType: "text/plain", buffer: saved });
  await valueIn(admin.page.getByRole("textbox", { name: "Or paste it" })).toContain("MAPS_KEY");
  await admin.submit("Import");
  await textOf(admin.dialog).toMatch(/Added\s+MAPS_KEY\s+Kept as they were\s+CRM_TOKEN/);
  await admin.submit("Close");
  await admin.isAccessible();
  await admin.button("Audit").click();
  await textOf(admin.row("rotated")).toContain("CRM_TOKEN");
});

test("a file's page shows its stack and its versions, and an app's page what the app receives", async () => {
  const { page, owner, open, button, link, field, row, submit, sees, isAccessible } = await openConsole();
  const path = "context/brand.md";
  await open("/resources");
  await button("Restore missing files").click();
  await link(path).click();
  const text = page.getByRole("textbox", { name: "Text" });
  await text.fill("Mine");
  await owner.action("update-workspace-resource", { path, content: "Theirs" });
  await sees("changed while you edited");
  await button("Save").click();
  await sees("you edited version 1");
  await button("Keep mine").click();
  await button("Save").click();
  await button("Restore version 2").click();
  await submit("Restore");
  await valueIn(text).toBe("Theirs");

  await open(`/resources/shared?app=analytics`);
  await field("Path").fill(path);
  await text.fill("Analytics brand");
  await button("Save").click();
  const stack = page.getByRole("region", { name: "Effective stack" }).getByRole("list");
  await textOf(stack).toMatch(/Workspace\s+Overridden\s+Theirs\s+Shared\s+Applies\s+Analytics brand/);
  await isAccessible();
  await field("In app").selectOption("dispatch");
  await textOf(stack).toMatch(/^Workspace\s+Applies\s+Theirs$/);

  await open("/apps/analytics");
  await textOf(page.getByRole("region", { name: "Context" })).toMatch(/Never invent.*brand.md: Analytics brand/s);
  await textOf(row("Overridden")).toContain("Workspace");
});

test("under the policy, a second admin decides on the Approvals page", async () => {
  const { server, owner, ...first } = await openConsole();
  const second = await browserOf(server, await owner.invite("admin@example.test", "admin"), { colorScheme: "dark" });
  await first.open("/approvals");
  await first.button("Turn on").click();
  await first.sees("policy is on");
  await owner.action("create-workspace-resource", { path: "AGENTS.md", content: "Answer in French." });
  await first.sees("Create AGENTS.md for all apps");
  expect(await first.button("Approve").count()).toBe(0);

  await second.open("/approvals");
  await textOf(second.page.getByRole("insertion")).toContain("Answer in French.");
  await second.isAccessible();
  await second.button("Approve").click();
  await textOf(first.row("AGENTS.md")).toContain("Approved");
  await expect.poll(() => owner.action("resource-read", { path: "AGENTS.md" })).toMatchObject({ version: 1 });
});

test("a job that fell due while the server was down fires once, across another restart", async () => {
  const { server, model, owner, due } = job;
  await expect.poll(() => Date.now(), { timeout: 70_000, interval: 250 }).toBeGreaterThan(due.getTime());
  await server.start();
  const { open, row, button, field, submit, sees, isAccessible } = await browserOf(server, owner);
  await open("/jobs");
  await textOf(row("digest")).toMatch(/At \d\d:\d\d.*\(UTC\).*Done/s);
  await server.kill();
  await server.start();

  await button("New job").click();
  await field("Name").fill("weekly report");
  await field("Prompt").fill("Report");
  await field("Schedule").fill("0 25 * * 1");
  await submit("Create");
  await sees("schedule cannot be read");
  await field("Schedule").fill("0 9 29 2 *");
  await submit("Create");
  await button("Pause weekly-report").click();
  await textOf(row("weekly-report")).toContain("Paused");
  model.refuse(400, "No credit is left");
  await button("Run now: weekly-report").click();
  await textOf(row("weekly-report")).toContain("No credit is left");
  await isAccessible();
  expect(model.requests.filter((request) => JSON.stringify(request).includes("Write the digest"))).toHaveLength(1);
});
