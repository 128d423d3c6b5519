import { readFile } from "node:fs/promises";
import { expect, onTestFinished, test } from "vitest";
import { browserOf, openConsole } from "./console.ts";
import { gate, listen } from "./harness/index.ts";

test("an unknown outcome is resolved, a failure retried and a run stopped, from the overview on", async () => {
  let mails = 0;
  const sink = await listen((_, response) => response.writeHead(500).end(`${++mails}`));
  onTestFinished(sink.close);
  const { page, owner, model, open, link, button, sees, isAccessible } = await openConsole({
    env: { EMAIL_SINK_URL: sink.url },
  });
  model.reply({ tool: "send-email", input: { to: "ada", body: "Hello" } });
  model.reply("Done.");
  await owner.chat("Tell Ada");
  model.refuse(400, "no such model");
  await owner.chat("Try this");

  await open("");
  await link("Did send-email in notes happen?").click();
  await sees("Outcome unknown");
  await isAccessible();
  await button("It happened").click();
  await button("It happened").waitFor({ state: "detached" });
  expect(mails).toBe(1);

  await link("Overview").click();
  await page.getByRole("link", { name: /no such model/ }).click();
  model.reply("Thinking", gate());
  await button("Retry").click();
  await link("Earlier try").waitFor();
  await button("Stop").click();
  await sees("Stopped");
  await link("Overview").click();
  await sees("Nothing needs you now.");
});

test("an approval is found on the overview, and decided beside what it would change", async () => {
  const { owner, open, row, button, sees, isAccessible } = await openConsole();
  await owner.action("set-dispatch-approval-policy", { enabled: true });
  const admin = await owner.invite("admin@example.test", "admin");
  await admin.action("create-workspace-resource", { path: "instructions/tone.md", content: "Be brief.", scope: "all" });
  await open("");
  await row("instructions/tone.md").getByRole("link").click();
  await sees("Be brief.");
  await isAccessible();
  await button("Approve").click();
  await sees(/^Done$/);
});

test("a member sees their own runs; an admin's look at one is audited and exported", async () => {
  const { page, server, owner, open, button, link, row, field, sees } = await openConsole();
  const ada = await owner.invite("ada@example.test");
  await ada.chat("A private question");
  await owner.chat("The owner's question");

  const hers = await browserOf(server, ada);
  await hers.open("/runs");
  await hers.link("A private question").waitFor();
  expect(await hers.page.getByRole("row").count()).toBe(2);
  await hers.open("/audit");
  await hers.sees("There is no such page");

  await open("/runs");
  await field("Person").selectOption("ada@example.test");
  await row("The owner's question").waitFor({ state: "detached" });
  await page.reload();
  await row("ada@example.test").getByRole("link").press("Enter");
  await button("Open content").waitFor();
  expect(await page.content()).not.toContain("A private question");
  await button("Open content").click();
  await sees("A private question");

  await link("Audit log").click();
  await page.getByRole("searchbox").fill("open-run");
  await row("invite-user").waitFor({ state: "detached" });
  await page.waitForURL(/q=open-run/);
  const [download] = await Promise.all([page.waitForEvent("download"), button("Export CSV").click()]);
  const lines = (await readFile(await download.path(), "utf8")).trim().split("\r\n");
  expect(lines.slice(1)).toEqual([expect.stringContaining('"owner@example.test","http","dispatch","open-run"')]);
});

test("a long list turns its pages, and a page that cannot load says why", async () => {
  const { page, owner, open, button, row, sees } = await openConsole({});
  for (let number = 0; number < 60; number++) await owner.action("add-note", { text: `note ${number}.` });
  await open("/audit");
  await button("Next").click();
  await row("note 0.").waitFor();
  await page.reload();
  await row("note 0.").waitFor();
  await button("Previous").click();
  await row("note 59.").waitFor();

  await open("/runs/gone");
  await sees('You have no run "gone"');
});

test("an action is tried from a form made from its schema", async () => {
  const { page, open, link, button, field, dialog, submit, sees, isAccessible } = await openConsole();
  await open("/apps");
  await link("Analytics").click();
  await button("Try run-query").click();
  await field("sql").fill("DROP TABLE signups");
  await submit("Run");
  await dialog.getByRole("alert").waitFor();
  await field("sql").fill("SELECT '<b>text</b>' AS cell");
  await submit("Run");
  await sees("<b>text</b>");
  await isAccessible();
  await page.keyboard.press("Escape");
  await expect.poll(() => page.evaluate(() => document.activeElement.ariaLabel)).toBe("Try run-query");
});
