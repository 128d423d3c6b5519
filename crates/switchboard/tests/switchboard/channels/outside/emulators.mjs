// Runs a Slack and a Telegram emulator on loopback, until standard input closes.
import { createEmulator } from "emulate";
import TelegramServer from "telegram-test-api";

const [slackPort, telegramPort] = process.argv.slice(2).map(Number);
const scopes = ["chat:write", "channels:history", "channels:read", "users:read", "users:read.email"];
const users = [{ name: "owner", email: "owner@example.test" }];
const tokens = [
  { token: "xoxb-fake", user: "admin", scopes },
  { token: "xoxp-owner", user: "owner", scopes },
];
await createEmulator({ service: "slack", hostname: "127.0.0.1", port: slackPort, seed: { slack: { users, tokens } } });
await new TelegramServer({ host: "127.0.0.1", port: telegramPort }).start();
console.log("started");
process.stdin.on("end", () => process.exit()).resume();
