import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { hasFocus, openApp, PHONE, styleOf, textOf } from "./drop-in.ts";
import { axeViolations, listen, REPOSITORY, signIn } from "./harness/index.ts";

const COMPANY = { program: "switchboard", args: [join(REPOSITORY, "examples/company")] };
const REFUNDS = { program: "examples/refunds" };
const refund = (invoice) => ({ tool: "refund", input: { invoice, cents: 25_000 } });

function delegate(model, sql, answer) {
  model.reply({ tool: "call-agent", input: { agent: "analytics", message: "Signups" } });
  model.reply({ tool: "run-query", input: { sql } });
  model.reply("Here they are.");
  model.reply(answer);
}

test("a delegation shows its calls, and its result as a chart that turns over to a table", async () => {
  const { page, model, say, until, button } = await openApp({
    server: COMPANY,
    view: "page",
    browser: { colorScheme: "dark" },
  });
  const loadedChart = () =>
    page.evaluate(() => performance.getEntriesByType("resource").some(({ name }) => name.includes("Chart")));
  delegate(
    model,
    "SELECT column1 AS day, column2 AS signups FROM (VALUES ('2027-01-04', 31), ('2027-01-05', 48), ('2027-01-06', 40))",
    "Tuesday led.",
  );
  expect(await loadedChart()).toBe(false);
  await say("Signups by day");
  await until();
  expect(await page.locator(".call-head").allInnerTexts()).toEqual(["Ask analytics", "Run query"]);
  await page.getByRole("img", { name: "Chart of signups by day" }).press("ArrowRight");
  await textOf(page.locator(".legend")).toMatch(/2027-01-04\s+signups 31/);
  expect(await loadedChart()).toBe(true);
  await page.getByRole("button", { name: "Run query" }).click();
  await textOf(page.locator(".call-body")).toContain("SELECT column1");
  expect((await page.locator(".call-body").boundingBox()).y).toBeGreaterThan(48);
  expect(await axeViolations(page)).toEqual([]);
  await button("Table").click();
  expect(await page.getByRole("row").nth(2).innerText()).toBe("2027-01-05\t48");
  await button("Chart").click();
});

test("a table too large for the stream is drawn all the same, on a phone", async () => {
  const config = { app: "analytics" };
  const { page, model, say, until, button } = await openApp({ server: COMPANY, view: "panel", config, browser: PHONE });
  const sql =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 150) SELECT i, '<b>' || i AS tag, hex(zeroblob(300)) AS filler FROM n";
  model.reply({ tool: "run-query", input: { sql } });
  await say("Everything");
  await until();
  await textOf(page.getByRole("cell").nth(1)).toBe("<b>1");
  await button("Show more").click();
  expect(await page.getByRole("row").count()).toBe(151);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  expect(await axeViolations(page)).toEqual([]);
});

test("of two approvals, across a restart, only the approved call runs", async () => {
  const { page, server, model, owner, say, until } = await openApp({ server: REFUNDS, view: "page" });
  model.reply(refund("A-1"), refund("A-2"));
  await say("Refund both");
  const card = (invoice) => page.getByRole("group", { name: "Allow “Refund”?" }).filter({ hasText: invoice });
  await card("A-2").waitFor();
  expect(await axeViolations(page)).toEqual([]);
  await server.kill();
  await server.start();
  await card("A-2").getByRole("button", { name: "Approve" }).click();
  await card("A-1").getByRole("button", { name: "Deny" }).click();
  await until();
  expect(await page.locator(".question .badge").allInnerTexts()).toEqual(["Denied", "Approved"]);
  expect(await owner.action("list-refunds")).toEqual([refund("A-2").input]);
});

test("text that cannot be drawn does not hide the approval that follows it", async () => {
  const errors = [];
  const { model, say, button, reply } = await openApp({ server: REFUNDS, view: "panel", errors });
  model.reply(`${">".repeat(20_000)} deep`, refund("A-1"));
  await say("Refund it");
  await button("Approve").waitFor();
  expect(await reply()).toContain("could not be shown");
  expect(errors.splice(0)).toEqual([expect.stringContaining("call stack")]);
});

test("a member waits for an admin, in the chat and in a direct call", async () => {
  const before = async ({ page, owner }) => signIn(page.context(), await owner.invite("member@example.test"));
  const { page, model, owner, say, until, button } = await openApp({ server: REFUNDS, view: "panel", before });
  model.reply(refund("A-1"));
  await say("Refund it");
  await page.getByText("An admin decides this.").waitFor();
  expect(await button("Approve").count()).toBe(0);
  const [{ id }] = (await owner.action("list-dispatch-approvals")).approvals;
  await owner.action("approve-dispatch-change", { id });
  await until();

  const call = ({ tool, input }) =>
    window.agent.callAction(tool, input).catch(({ status, pending }) => ({ status, pending }));
  expect(await page.evaluate(call, refund("A-2"))).toMatchObject({
    status: 202,
    pending: { approvalId: expect.any(String) },
  });
});

test("a send of unknown outcome is not repeated without a person's word", async () => {
  let mails = 0;
  const sink = await listen((_, response) => response.writeHead(500).end(`${++mails}`));
  onTestFinished(sink.close);
  const { page, model, say, until, button } = await openApp({ server: { env: { EMAIL_SINK_URL: sink.url } } });
  model.reply({ tool: "send-email", input: { to: "team@example.test", body: "We ship on Friday." } });
  model.reply({ tool: "send-email", input: { to: "team@example.test", body: "Friday it is." } });
  await say("Tell the team");
  await textOf(page.getByRole("group", { name: "Did “Send email” go through?" })).toMatch(
    /We ship on Friday[\s\S]*Friday it is/,
  );
  await textOf(page.locator(".call-head").first()).toContain("Outcome unknown");
  expect(await axeViolations(page)).toEqual([]);
  await button("It happened").click();
  await until();
  await hasFocus(page.getByRole("log"));
  expect(mails).toBe(1);
});

test("the app's renderer gets the app's styles, and one that throws harms nothing else", async () => {
  const errors = [];
  const { page, model, say, until, reply } = await openApp({ errors });
  await page.evaluate(() => window.registerRenderers());
  model.reply({ tool: "add-note", input: { text: "milk" } }, { tool: "list-notes" });
  await say("Note milk");
  await until();
  expect(await styleOf(page.getByText("Saved: milk"), "color")).toBe("rgb(128, 0, 128)");
  expect(await reply()).toMatch(/could not be shown[\s\S]*OK/);
  expect(errors.splice(0)).toEqual([expect.stringContaining("A broken renderer")]);
});
