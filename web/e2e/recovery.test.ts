import { expect, test } from "vitest";
import { chatOn, openApp, textOf, valueIn } from "./drop-in.ts";
import { axeViolations, gate, signIn } from "./harness/index.ts";

test("kill -9 in mid-answer: the answer finishes by itself, once, and the write is not repeated", async () => {
  const { page, server, model, owner, say, until, reply, alert } = await openApp();
  model.reply({ tool: "add-note", input: { text: "milk" } });
  model.reply("I saved the", gate());
  model.reply("Saved: milk.");
  await say("Note milk");
  await expect.poll(reply).toContain("I saved the");
  await server.kill();
  await textOf(alert).toContain("Reconnecting");
  await server.start();
  await until();
  expect(await reply()).toBe("Add note\n\nSaved: milk.");
  await alert.waitFor({ state: "detached" });
  expect((await owner.action("list-notes")).notes).toHaveLength(1);
  await textOf(page.getByRole("list", { name: "Notes" })).toBe("milk");
});

test("a cut stream, a reload and a second tab give no gap and no repeat, and Stop ends the run on the server", async () => {
  const { page, site, model, owner, say, until, reply } = await openApp();
  const [afterCut, afterReload] = [gate(), gate()];
  model.reply("one twö", afterCut, " three", afterReload, " four", gate());
  await say("Count");
  await expect.poll(reply).toBe("one twö");
  site.server.closeAllConnections();
  afterCut.open();
  await expect.poll(reply).toBe("one twö three");
  await page.reload();
  await expect.poll(reply).toBe("one twö three");

  const second = chatOn(await page.context().newPage());
  await second.page.goto(site.url);
  afterReload.open();
  await expect.poll(second.reply).toBe("one twö three four");
  await expect.poll(reply).toBe("one twö three four");
  await second.button("Stop").click();
  await until("stopped");
  const [{ id }] = (await owner.get("/agent-chat/threads")).threads;
  expect((await owner.get(`/agent-chat/threads/${id}`)).runs).toMatchObject([{ status: "stopped" }]);

  await second.say("From the other tab");
  await textOf(page.locator(".bubble").last()).toBe("From the other tab");
  await until();
  expect(model.requests).toHaveLength(2);
});

test("a server that is down says so, and the message is kept", async () => {
  const { page, server, model, say, composer, alert, until, turns } = await openApp();
  await composer.waitFor();
  await server.kill();
  await say("Still there?");
  await textOf(alert).toContain("Can’t reach the server. Check your connection");
  await valueIn(composer).toBe("Still there?");
  expect(await axeViolations(page)).toEqual([]);
  await server.start();
  await alert.waitFor({ state: "detached" });
  await composer.press("Enter");
  await until();
  expect([await turns.count(), model.requests.length]).toEqual([1, 1]);
});

test("a message whose acknowledgement was lost is not run twice", async () => {
  const { page, model, say, composer, until, turns } = await openApp();
  const loseAnswer = async (route) => {
    await route.fetch();
    await route.abort();
  };
  await page.route("**/agent-chat", loseAnswer, { times: 1 });
  await say("Pay the invoice");
  await until();
  await valueIn(composer).toBe("Pay the invoice");
  await Promise.all([page.waitForResponse("**/agent-chat"), composer.press("Enter")]);
  await expect.poll(() => turns.count()).toBe(1);
  expect(model.requests).toHaveLength(1);
});

test("an ended session says so and keeps the draft, which the next person does not see", async () => {
  const { page, owner, say, until, composer, alert, button, turns } = await openApp();
  const member = await owner.invite("member@example.test");
  await say("My secret plan");
  await until();
  await owner.post("/auth/logout", {});
  await say("More of my plan");
  await textOf(alert).toContain("Your session has ended");
  await valueIn(composer).toBe("More of my plan");
  await button("Sign in").click();
  expect(page.url()).toMatch(/\/sign-in$/);

  await signIn(page.context(), member);
  await page.reload();
  await page.getByText("How can I help you?").waitFor();
  await valueIn(composer).toBe("");
  expect(await turns.count()).toBe(0);
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("plan");
});

test("a missing model says how to add one, and Retry then answers", async () => {
  const env = { AGENT_MODEL: undefined, ANTHROPIC_API_KEY: undefined };
  const { page, server, say, until, reply, button } = await openApp({ server: { env } });
  await say("Hello");
  await until("failed");
  expect(await reply()).toContain("ANTHROPIC_API_KEY");
  expect(await axeViolations(page)).toEqual([]);
  await server.kill();
  await server.start({ ANTHROPIC_API_KEY: "test-key" });
  await button("Retry").click();
  await until();
  expect(await page.locator(".bubble").allInnerTexts()).toEqual(["Hello"]);
});

test("a hidden browser tab holds no stream, and catches up when it is shown", async () => {
  const streams = new Set();
  const before = ({ site }) =>
    site.server.on("request", ({ url }, response) => {
      if (!url.includes("/events")) return;
      streams.add(response);
      response.on("close", () => streams.delete(response));
    });
  const { page, model, say, until, reply } = await openApp({ before });
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  const rest = gate();
  model.reply("one", rest, " two");
  await say("Count");
  await expect.poll(reply).toBe("one");
  await setHidden(true);
  await expect.poll(() => streams.size).toBe(0);
  rest.open();
  await setHidden(false);
  await until();
  expect(await reply()).toBe("one two");
});

test("a thread whose reading fails while the connection stays up is read again", async () => {
  const { page, say, until } = await openApp();
  await say("Hello");
  await until();
  await page.route("**/agent-chat/threads/*", (route) => route.abort(), { times: 4 });
  await page.reload();
  await until();
});

test("a new chat's draft survives a reload, whatever another browser tab has done", async () => {
  const { page, site, say, until, button, composer } = await openApp();
  await say("Hello");
  await until();
  const other = chatOn(await page.context().newPage());
  await other.page.goto(site.url);
  await other.until();
  await button("New chat").click();
  await composer.fill("Half a thought");
  await other.button("New chat").click();
  // Under automation every page has the focus, so the return to this one is announced by hand.
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await page.reload();
  await valueIn(composer).toBe("Half a thought");
});

test("a backend that answers with its sign-in page in place of a token means an ended session", async () => {
  const before = ({ page }) => page.exposeFunction("getToken", () => "<!doctype html>\n<h1>Sign in</h1>");
  await textOf((await openApp({ before })).alert).toContain("Your session has ended");
});
