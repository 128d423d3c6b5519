import { expect, onTestFinished, test } from "vitest";
import { hasFocus, openApp, textOf, valueIn } from "./drop-in.ts";
import { axeViolations, gate, listen } from "./harness/index.ts";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==",
  "base64",
);

test("an answer streams as Markdown, with a table and code to copy", async () => {
  const { page, model, say, until, reply, button } = await openApp({
    browser: { permissions: ["clipboard-read", "clipboard-write"] },
  });
  const rest = gate();
  model.reply(
    "Fish &amp; **chips**",
    rest,
    "\n\n| Plan | Count |\n|---|--:|\n| Pro | 12 |\n\n```sql\nselect 1 < 2;\n```\n- [x] done",
  );
  await say("Hello");
  await expect.poll(reply).toBe("Fish & chips");
  rest.open();
  await until();
  expect(await page.getByRole("cell").allInnerTexts()).toEqual(["Pro", "12"]);
  await button("Copy code").click();
  await button("Copied").waitFor();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe("select 1 < 2;");
  expect(await axeViolations(page)).toEqual([]);
});

test("a model's images, forms and script links stay text, and cause no request", async () => {
  const requests = [];
  const outside = await listen((request, response) => response.end(`${requests.push(request.url)}`));
  onTestFinished(outside.close);
  const { page, model, say, until, reply } = await openApp({ browser: { bypassCSP: true } });
  const written = [
    `![chart](${outside.url}/a.png?secret=1)`,
    `<form action="${outside.url}"><input name="password"></form>`,
    `Look <img src="${outside.url}/b.png"> here`,
    "[click](javascript:alert(1))",
    "[click](JaVa&#115;cript:alert(1))",
    "[click](data:text/html,hello)",
  ];
  model.reply(`${written.join("\n\n")}\n\n[the docs](${outside.url}/docs)`);
  await say("Hello");
  await until();
  for (const text of written) expect(await reply()).toContain(text);
  expect(await page.locator(".reply :is(img, form, input)").count()).toBe(0);
  expect(await page.locator(".reply a").allInnerTexts()).toEqual(["the docs"]);
  expect(requests).toEqual([]);
});

test("the Enter that ends a composition sends nothing, and the next one sends", async () => {
  const { composer, turns, until, model } = await openApp();
  await composer.fill("日本語");
  await composer.evaluate((field) => {
    const options = { bubbles: true, composed: true, cancelable: true };
    field.dispatchEvent(new KeyboardEvent("keydown", { ...options, key: "Enter", isComposing: true }));
    field.dispatchEvent(new CompositionEvent("compositionend", options));
    field.dispatchEvent(new KeyboardEvent("keydown", { ...options, key: "Enter", keyCode: 229 }));
  });
  await composer.press("Shift+Enter");
  expect(await composer.inputValue()).toBe("日本語\n");
  await composer.press("Enter");
  await until();
  expect([await turns.count(), model.requests.length]).toEqual([1, 1]);
});

test("Stop ends a run, Retry runs it again, and a message sent meanwhile is answered next", async () => {
  const { page, model, say, until, reply, button } = await openApp();
  model.reply("First try", gate());
  await say("One");
  await expect.poll(reply).toBe("First try");
  await button("Stop").click();
  await until("stopped");

  const rest = gate();
  model.reply("Second", rest, " try");
  model.reply("Next answer");
  await button("Retry").click();
  await expect.poll(reply).toBe("Second");
  await say("Two");
  await until("queued");
  rest.open();
  await until();
  expect(await page.locator(".bubble").allInnerTexts()).toEqual(["One", "Two"]);
  expect((await page.locator(".reply").allInnerTexts()).slice(1)).toEqual(["Second try", "Next answer"]);
});

test("a thumb and its comment are kept", async () => {
  const { page, owner, say, until, button } = await openApp();
  await say("Hello");
  await until();
  await button("Bad answer").click();
  const comment = page.getByRole("textbox", { name: "Add a comment" });
  await hasFocus(comment);
  await comment.fill("Too short");
  await comment.press("Enter");
  await comment.waitFor({ state: "detached" });
  const [{ id }] = (await owner.get("/agent-chat/threads")).threads;
  expect((await owner.get(`/agent-chat/threads/${id}`)).runs[0].feedback).toEqual({
    rating: "down",
    comment: "Too short",
  });
  await page.reload();
  expect(await button("Bad answer").getAttribute("aria-pressed")).toBe("true");
});

test("a draft and its files survive a reload, and reach the model; a refused file says why", async () => {
  const { page, model, composer, alert, until, button } = await openApp();
  await composer.fill("What is this?");
  const attach = (...files) => page.locator("input[type=file]").setInputFiles(files);
  await attach({ name: "big.pdf", mimeType: "application/pdf", buffer: Buffer.alloc(11 << 20) });
  await textOf(alert).toContain("big.pdf was not attached. Files can be up to 10 MB.");
  await attach(
    { name: "dot.png", mimeType: "image/png", buffer: PNG },
    { name: "Größen & more.csv", mimeType: "application/vnd.ms-excel", buffer: Buffer.from("size\nXXL") },
    { name: "tool.exe", mimeType: "application/octet-stream", buffer: Buffer.from([77, 90, 0, 255]) },
  );
  await textOf(alert).toMatch(/tool\.exe .*PNG, JPEG/);
  await button("Remove dot.png").waitFor();
  await button("Remove Größen & more.csv").waitFor();
  expect(await axeViolations(page)).toEqual([]);

  await page.reload();
  await valueIn(composer).toBe("What is this?");
  await composer.press("Enter");
  await until();
  expect(model.lastHeard()).toContain(PNG.toString("base64"));
  expect(model.lastHeard()).toContain("XXL");
  await page.reload();
  await expect.poll(() => page.getByRole("img", { name: "dot.png" }).evaluate((image) => image.naturalWidth)).toBe(1);
  expect(await composer.inputValue()).toBe("");
});

test("threads open as tabs, and the history searches, renames and deletes", async () => {
  const { page, model, say, until, reply, button, composer } = await openApp();
  model.reply("Try the Überraschung cake");
  await say("Dessert ideas");
  await until();
  await button("New chat").click();
  await hasFocus(composer);
  await say("Travel plans");
  await until();
  const tabs = () => page.getByRole("tablist", { name: "Open chats" }).getByRole("tab").allInnerTexts();
  await page.reload();
  await expect.poll(tabs).toEqual(["Dessert ideas", "Travel plans"]);
  await page.getByRole("tablist", { name: "Open chats" }).getByRole("tab", { selected: true }).press("ArrowLeft");
  await expect.poll(reply).toContain("cake");

  await button("History").click();
  const entries = () => page.locator(".history .entry bdi").allInnerTexts();
  await expect.poll(entries).toEqual(["Travel plans", "Dessert ideas"]);
  expect(await axeViolations(page)).toEqual([]);
  await page.getByRole("searchbox").fill("überraschung");
  await expect.poll(entries).toEqual(["Dessert ideas"]);
  await button("Rename").press("Enter");
  await page.keyboard.type("Cakes\n");
  await expect.poll(tabs).toEqual(["Cakes", "Travel plans"]);
  await button("Delete").press("Enter");
  await page.locator(".confirm").getByRole("button", { name: "Delete" }).click();
  await page.getByText("No chats match.").waitFor();
  expect(await tabs()).toEqual(["Travel plans"]);
});

test("dictation goes to the transcription server", async () => {
  const forms = [];
  const service = await listen(async (request, response) => {
    forms.push(await new Response(ReadableStream.from(request), { headers: request.headers }).formData());
    response.writeHead(200, { "content-type": "application/json" }).end('{"text": " buy milk"}');
  });
  onTestFinished(service.close);
  const { page, composer, button } = await openApp({
    server: { env: { TRANSCRIPTION_BASE_URL: `${service.url}/v1` } },
  });
  await page.evaluate(() => {
    window.SpeechRecognition = window.webkitSpeechRecognition = undefined;
    const { start } = MediaRecorder.prototype;
    window.heard = new Promise((resolve) => {
      MediaRecorder.prototype.start = function () {
        this.onstart = resolve;
        start.call(this);
      };
    });
  });
  await composer.fill("Please");
  await button("Dictate").click();
  await page.evaluate(() => window.heard.then(() => {}));
  await button("Stop dictating").click();
  await valueIn(composer).toBe("Please buy milk");
  expect(forms[0].get("file")).toMatchObject({ name: "speech.webm" });
  expect(forms[0].get("file").size).toBeGreaterThan(0);
});

test("with no transcription server, dictation uses the browser's recognition", async () => {
  // Chromium's own recognition is a hosted service.
  const before = ({ page }) =>
    page.addInitScript(() => {
      window.SpeechRecognition = class {
        start = () => this.onresult({ resultIndex: 0, results: [[{ transcript: "buy milk" }]] });
        stop = () => this.onend();
      };
    });
  const { composer, button } = await openApp({ before });
  await button("Dictate").click();
  await button("Stop dictating").click();
  await button("Dictate").waitFor();
  expect(await composer.inputValue()).toBe("buy milk");
});
