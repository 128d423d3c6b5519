import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { COMPANY, openConsole } from "./console.ts";
import { listen } from "./harness/index.ts";

/** As much of Telegram as these pages need. The server's own tests use a strict one. */
async function openWithTelegram() {
  const telegram = { sent: [], isBlocked: false };
  const { url, close } = await listen(async (request, response) => {
    const [, bot, method] = request.url.split("/");
    const fields = await json(request);
    const refuse = (status, description) => response.writeHead(status).end(JSON.stringify({ ok: false, description }));
    if (bot !== "bot42:right-token") return refuse(401, "Unauthorized");
    if (method === "sendMessage" && telegram.isBlocked) return refuse(403, "Forbidden: bot was blocked by the user");
    if (method === "sendMessage") telegram.sent.push(fields.text);
    const result = {
      username: "team_bot",
      url: "https://agent.example.test/webhook",
      message_id: telegram.sent.length,
    };
    response.end(JSON.stringify({ ok: true, result }));
  });
  onTestFinished(close);
  const opened = await openConsole({ ...COMPANY, env: { TELEGRAM_API_URL: url } });
  const write = (text) =>
    fetch(`${opened.server.url}/_agent-native/integrations/telegram/webhook`, {
      method: "POST",
      headers: { "x-telegram-bot-api-secret-token": "webhook-secret" },
      body: JSON.stringify({
        update_id: Math.floor(Math.random() * 1e9),
        message: { message_id: 1, text, from: { id: 7, username: "ada" }, chat: { id: 7, type: "private" } },
      }),
    });
  const settings = { TELEGRAM_BOT_TOKEN: "42:right-token", TELEGRAM_WEBHOOK_SECRET: "webhook-secret" };
  const connect = () => opened.owner.action("save-messaging-settings", { platform: "telegram", settings });
  return { ...opened, telegram, write, connect };
}

test("a platform is connected from its form, and shows its last message", async () => {
  const { page, open, button, field, sees, submit, isAccessible, write } = await openWithTelegram();
  await open("/messaging");
  await button("App manifest").click();
  await expect.poll(() => field("Manifest").inputValue()).toContain('"socket_mode_enabled":true');
  await isAccessible();
  await page.keyboard.press("Escape");

  await button("Telegram").click();
  await field("Bot token").fill("42:wrong-token");
  await field("Webhook secret").fill("webhook-secret");
  await button("Save").click();
  await sees("Telegram does not know this bot");
  await expect.poll(() => field("Webhook secret").inputValue()).toBe("");
  await field("Bot token").fill("42:right-token");
  await button("Save").click();
  await sees("Connected as @team_bot");
  expect(await field("Webhook URL").inputValue()).toMatch(/\/integrations\/telegram\/webhook$/);

  expect((await write("hello")).status).toBe(200);
  await page.reload();
  await sees("Just now");
  await isAccessible();
  await button("Disconnect").click();
  await submit("Disconnect");
  await page.getByText("Off", { exact: true }).waitFor();
  expect((await write("hello")).status).toBe(503);
});

test("an account is linked, and its thread is tagged in the history", async () => {
  const { page, open, button, field, row, submit, isAccessible, write, connect, model, telegram } =
    await openWithTelegram();
  await connect();
  await open("/links");
  await button("Link an account").click();
  await submit("Create token");
  await write(await field("Message to send").inputValue());
  await isAccessible();
  await page.keyboard.press("Escape");
  await row("@ada").waitFor();

  model.reply("Hello Ada");
  await write("Good morning");
  await expect.poll(() => telegram.sent).toContain("Hello Ada");
  await button("Unlink").click();
  await submit("Unlink");
  await row("@ada").waitFor({ state: "detached" });

  await open("/chat");
  await page.getByRole("listitem").filter({ hasText: "Good morning" }).getByText("Telegram").waitFor();
});

test("a message to a destination that fails can be sent again", async () => {
  const { open, button, field, row, sees, submit, isAccessible, connect, telegram } = await openWithTelegram();
  await connect();
  await open("/destinations");
  await button("Add destination").click();
  await field("Name").fill("Morning digest");
  await field("Platform").selectOption("Telegram");
  await field("Destination").fill("7");
  await submit("Save");
  telegram.isBlocked = true;
  await button("Send").click();
  await field("Message").fill("Signups are **up**");
  await submit("Send");
  await sees("Message queued");
  await isAccessible();

  await open("/deliveries");
  await row("Failed").waitFor();
  await isAccessible();
  telegram.isBlocked = false;
  await button("Review").click();
  await submit("Send again");
  await sees("Nothing is undelivered");
  expect(telegram.sent).toEqual(["Signups are <b>up</b>"]);
});
