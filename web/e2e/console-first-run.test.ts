import { expect, test } from "vitest";
import { browserOf, COMPANY, openConsole } from "./console.ts";
import { OWNER, SETUP_TOKEN, startServer } from "./harness/index.ts";

test("an empty data folder leads to an account, a model, an answer and its timeline", async () => {
  const env = { AGENT_MODEL: undefined, ANTHROPIC_API_KEY: undefined };
  const { server, model } = await startServer({ ...COMPANY, env });
  const { page, field, button, link, heading, sees, isAccessible } = await browserOf(server);
  const origins = new Set();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));

  await page.goto(`${server.url}/setup#token=${SETUP_TOKEN}`);
  await field("Email").fill(OWNER.email);
  await isAccessible();
  await field("Password").fill(OWNER.password);
  await page.keyboard.press("Enter");

  await field("API key").fill("a-wrong-key");
  expect(page.url()).not.toContain(SETUP_TOKEN);
  model.refuse(401, "invalid x-api-key");
  await button("Test and connect").click();
  await sees("The test call failed");
  await isAccessible();
  await field("API key").fill("the-right-key");
  await button("Test and connect").click();

  await heading("Get started").waitFor();
  await isAccessible();
  model.reply({ tool: "call-agent", input: { agent: "analytics", message: "Count last week's signups" } });
  model.reply({ tool: "run-query", input: { sql: "SELECT 41 + 1 AS signups" } });
  model.reply("42");
  model.reply("We had **42** signups last week.");
  await button("How many signups did we get last week?").click();
  await sees("signups last week.");
  await page.waitForURL(/\/console\/chat\/\w+$/);
  await isAccessible();

  await link("Runs").click();
  await link("How many signups did we get last week?").click();
  await sees("Child run in analytics");
  await button("run-query").click();
  await page.getByRole("cell", { name: "42" }).waitFor();
  await sees("Run ended");
  await isAccessible();

  await link("Open chat").click();
  await page.reload();
  await sees("signups last week.");
  expect([...origins]).toEqual([server.url]);
});

test("every page opens by its address, and axe finds nothing in the dark", async () => {
  const { page, owner, model, open, isAccessible } = await openConsole(COMPANY, { colorScheme: "dark" });
  await owner.chat("Hello");
  model.refuse(400, "no such model");
  await owner.chat("Hello again");
  await open("");
  await page.getByRole("navigation").waitFor();
  const links = await page.locator("nav a").evaluateAll((all) => all.map((link) => link.href));
  expect(links.length).toBeGreaterThan(8);
  for (const href of links) {
    await page.goto(href);
    await page.getByRole("heading", { level: 1 }).waitFor();
    await isAccessible();
    expect(await page.getByRole("heading", { level: 1 }).innerText()).not.toMatch(/Not found|went wrong/);
  }
});

test("the agent in the sidebar knows the page, and the theme is kept", async () => {
  const { page, model, open, button, sees } = await openConsole();
  await open("/apps/analytics");
  await sees("run-query");
  await button("Toggle agent").click();
  model.reply({ tool: "view-screen" });
  model.reply("That is the analytics app.");
  await page.getByRole("textbox", { name: "Message" }).fill("What is this?");
  await page.keyboard.press("Enter");
  await sees("That is the analytics app.");
  expect(model.lastHeard()).toMatch(/analytics.*describe-schema/);

  await button("Theme: system").click();
  await button("Theme: light").click();
  await page.reload();
  await button("Theme: dark").waitFor();
  expect(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme)).toBe("dark");
});
