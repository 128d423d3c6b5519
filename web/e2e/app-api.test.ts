import { expect, test } from "vitest";
import { chatOn, hasFocus, openApp, textOf, valueIn } from "./drop-in.ts";
import { axeViolations, gate } from "./harness/index.ts";

test("queries refresh after a write by the page, the agent or another person, over one stream", async () => {
  const streams = new Set();
  const before = ({ site }) =>
    site.server.on("request", (request, response) => {
      if (request.url !== "/_agent-native/events") return;
      streams.add(request);
      response.on("close", () => streams.delete(request));
    });
  const { page, model, owner, say, button } = await openApp({ before });
  const notes = page.getByRole("list", { name: "Notes" });
  await button("Add note").click();
  await textOf(notes).toBe("From the page");
  model.reply({ tool: "add-note", input: { text: "From the agent" } });
  await say("Add one");
  await textOf(notes).toContain("From the agent");
  await (await owner.invite("member@example.test")).action("add-note", { text: "From a member" });
  await textOf(notes).toContain("From a member");
  expect(streams.size).toBe(1);

  const refusal = await page.evaluate(() =>
    window.agent.callAction("add-note", { text: 7 }).catch(({ status, message }) => ({ status, message })),
  );
  expect(refusal).toEqual({ status: 400, message: expect.stringContaining('"text"') });
});

test("sendToAgentChat opens the sidebar, hides its context, and can fill the composer or start a tab", async () => {
  const { page, model, send, until, sidebar, composer } = await openApp({ props: { defaultOpen: false } });
  const first = await send({ message: "Quietly", openSidebar: false });
  await expect.poll(() => model.requests.length).toBe(1);
  expect(await sidebar.count()).toBe(0);

  expect(await send({ message: "Summarize", context: "Invoice 4711" })).toBe(first);
  await expect.poll(model.lastHeard).toContain("Invoice 4711");
  await until();
  expect(await sidebar.innerText()).not.toContain("4711");

  await page.evaluate(() => window.agent.configureAgent({ submit: false }));
  const second = await send({ message: "Draft this", context: "Order 99", newTab: true });
  expect(second).not.toBe(first);
  await valueIn(composer).toBe("Draft this");
  await hasFocus(composer);
  expect(model.requests).toHaveLength(2);
  await composer.press("Enter");
  await until();
  expect(model.lastHeard()).toContain("Order 99");
  expect(model.requests.at(-1).messages).toHaveLength(1);
});

test("a background run takes no focus, and shows in the tray until it is opened", async () => {
  const { page, model, button, sidebar, reply } = await openApp({ props: { defaultOpen: false } });
  const rest = gate();
  model.reply("All", rest, " tidy");
  await button("Tidy").click();
  const tray = page.getByRole("list", { name: "Background runs" });
  await textOf(tray).toMatch(/Tidy my notes\s+Working/);
  await hasFocus(button("Tidying"));
  expect(await sidebar.count()).toBe(0);
  expect(await axeViolations(page)).toEqual([]);
  rest.open();
  await textOf(tray).toMatch(/Done/);
  await button("Tidy").waitFor();
  await page.reload();
  await tray.getByText("Tidy my notes").click();
  await expect.poll(reply).toBe("All tidy");
  expect(await tray.count()).toBe(0);
});

test("the agent sees this tab's screen, and navigates this tab alone", async () => {
  const { page, site, model, say, until, button } = await openApp();
  const other = chatOn(await page.context().newPage());
  await other.page.goto(site.url);
  await page.evaluate(() => {
    history.pushState(null, "", "/inbox?token=s3cret");
    window.agent.setClientAppState("navigation", { view: "inbox" });
    window.agent.setClientAppState("selection", { noteId: 41 });
  });
  await other.page.evaluate(() => window.agent.setClientAppState("selection", { noteId: "elsewhere" }));
  await button("What can I do in inbox?").waitFor();
  await button("Summarize what I selected").waitFor();

  const moved = gate();
  model.reply(moved, { tool: "view-screen" });
  model.reply({ tool: "navigate", input: { path: "/notes/42" } });
  await say("Open it");
  await expect.poll(model.lastHeard).toMatch(/noteId\W+41/);
  expect(model.lastHeard()).toContain("/inbox?token=hidden");
  await Promise.all([
    page.waitForResponse("**/application-state/selection"),
    page.evaluate(() => window.agent.setClientAppState("selection", { noteId: 42 })),
  ]);
  moved.open();
  await until();
  expect(JSON.stringify(model.requests[1].messages.at(-1))).toMatch(/noteId\W+42/);
  expect(JSON.stringify(model.requests)).not.toMatch(/elsewhere|s3cret/);
  await textOf(page.locator("#path")).toBe("/notes/42");
  expect(new URL(other.page.url()).pathname).toBe("/");
});

test("a key of the screen that was set before a reload can be cleared after it", async () => {
  const { page, model, say, until } = await openApp();
  await Promise.all([
    page.waitForResponse("**/application-state/invoice"),
    page.evaluate(() => window.agent.setClientAppState("invoice", "INV-7")),
  ]);
  await page.reload();
  await page.evaluate(() => window.agent.setClientAppState("invoice", null));
  await say("What is open?");
  await until();
  expect(model.lastHeard()).not.toContain("INV-7");
});

test("a chat with no CLI tab says why it cannot take a code request, and keeps it", async () => {
  const { page, model, send, alert, composer } = await openApp({ view: "page" });
  await composer.waitFor();
  await send({ message: "Add a column", type: "code" });
  await textOf(alert).toContain("need the CLI tab");
  await valueIn(composer).toBe("Add a column");
  expect([await page.locator(".turn").count(), model.requests]).toEqual([0, []]);
});

test("Ctrl-I brings the selected text to the chat", async () => {
  const { page, model, composer, say, until, button } = await openApp({ props: { defaultOpen: false } });
  await page.locator("#prose").selectText();
  await page.keyboard.press("Control+i");
  await hasFocus(composer);
  await button("Remove selected text").waitFor();
  await say("Why?");
  await until();
  expect(model.lastHeard()).toContain("The launch moves to Friday.");
});

test("an app on another origin works with short-lived tokens, and only when its origin is listed", async () => {
  const before = async ({ page, server, owner, site }) => {
    await page.context().clearCookies();
    const tokens = ["expired"];
    await page.exposeFunction(
      "getToken",
      async () => tokens.pop() ?? (await owner.action("create-user-token", { email: "user@example.test" })).token,
    );
    await page.addInitScript((url) => {
      window.setup = { ...window.setup, config: { url } };
    }, server.url);
    await page.goto(site.url);
    await textOf(page.getByRole("alert")).toContain("ALLOWED_ORIGINS");
    await server.kill();
    await server.start({ ALLOWED_ORIGINS: site.url });
  };
  const { page, model, say, until, owner } = await openApp({ before });
  model.reply({ tool: "add-note", input: { text: "From afar" } });
  await say("Add a note");
  await until();
  await textOf(page.getByRole("list", { name: "Notes" })).toBe("From afar");
  expect((await owner.get("/agent-chat/threads")).threads).toEqual([]);
});

test("an agent built elsewhere gets the same cards, approvals and widgets", async () => {
  const table = { type: "data-table", columns: ["plan", "id"], rows: [["pro", 1]] };
  const finished = { type: "RUN_FINISHED" };
  const answers = [
    [
      { type: "TOOL_CALL_CHUNK", toolCallId: "c", toolCallName: "runReport", delta: '{"account":9007199254740993}' },
      { ...finished, outcome: { type: "interrupt", interrupts: [{ id: "i", reason: "tool_call", toolCallId: "c" }] } },
    ],
    [
      { type: "TOOL_CALL_RESULT", toolCallId: "c", content: JSON.stringify(table) },
      { type: "TEXT_MESSAGE_CHUNK", delta: "One plan." },
      finished,
    ],
  ];
  const paths = [];
  const before = ({ page, site }) => {
    site.server.on("request", ({ url }) => paths.push(url));
    const body = () =>
      answers
        .shift()
        .map((event) => `data: ${JSON.stringify(event)}\n\n`)
        .join("");
    return page.route("**/other-agent", (route) => route.fulfill({ contentType: "text/event-stream", body: body() }));
  };
  const { page, say, until, button, reply } = await openApp({
    view: "runtime",
    before,
  });
  await say("Report");
  await textOf(page.getByRole("group", { name: "Allow “Run report”?" })).toContain("9007199254740993");
  await button("Approve").click();
  await until();
  expect(await page.getByRole("cell").allInnerTexts()).toEqual(["pro", "1"]);
  expect(await reply()).toContain("One plan.");
  expect(paths.filter((path) => path.includes("_agent-native"))).toEqual([]);
});
