import { createHmac } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { openConsole } from "./console.ts";
import { listen, OWNER } from "./harness/index.ts";

const SECRET = "signing-secret";

/** As much of Slack as knows the owner, and refuses every post. */
const ANSWERS = {
  "/auth.test": { ok: true, team_id: "T1", user_id: "UBOT", bot_id: "B1" },
  "/users.info": {
    ok: true,
    user: { id: "U1", team_id: "T1", is_email_confirmed: true, profile: { email: OWNER.email } },
  },
};

test("a reply that did not arrive shows on the overview and in its run, to those who may see the run", async () => {
  const slack = await listen((request, response) => {
    const answer = ANSWERS[request.url.split("?")[0]] ?? { ok: false, error: "channel_not_found" };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
  });
  onTestFinished(slack.close);
  const env = { SLACK_API_URL: slack.url, SLACK_BOT_TOKEN: "xoxb-test-token", SLACK_SIGNING_SECRET: SECRET };
  const { page, server, owner, open, row, isAccessible } = await openConsole({ env });

  const time = `${Math.floor(Date.now() / 1000)}`;
  const event = { type: "message", channel_type: "im", channel: "D1", user: "U1", text: "Hello", ts: `${time}.000100` };
  const body = JSON.stringify({ type: "event_callback", team_id: "T1", api_app_id: "A1", event_id: "E1", event });
  const signature = `v0=${createHmac("sha256", SECRET).update(`v0:${time}:${body}`).digest("hex")}`;
  const headers = {
    "content-type": "application/json",
    "x-slack-request-timestamp": time,
    "x-slack-signature": signature,
  };
  await fetch(`${server.url}/_agent-native/integrations/slack/webhook`, { method: "POST", headers, body });
  await expect.poll(async () => (await owner.action("list-run-replies")).replies.length).toBe(1);

  await open("");
  await row("Failed delivery").getByRole("link").click();
  await page.getByRole("table", { name: "Replies" }).getByText("channel_not_found").waitFor();
  await isAccessible();

  const member = await owner.invite("ada@example.test");
  expect((await member.action("list-run-replies", { runId: page.url().split("/").at(-1) })).replies).toEqual([]);
  expect((await member.action("list-run-replies")).replies).toEqual([]);
});
