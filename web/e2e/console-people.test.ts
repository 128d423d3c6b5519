import { expect, test } from "vitest";
import { browserOf, COMPANY, openConsole } from "./console.ts";

const ADA = "ada@example.test";

test("a person is invited, limited, given a new password, deactivated and erased", async () => {
  const { server, open, link, button, field, row, submit, sees, isAccessible } = await openConsole();
  const manage = (name) => row(ADA).getByRole("button", { name }).click();
  await open("/people");
  await button("Invite").click();
  await field("Email").fill(ADA);
  await isAccessible();
  await submit("Create link");
  const ada = await browserOf(server);
  await ada.page.goto(await field("Invitation link").inputValue());
  await submit("Done");
  await ada.field("Password").fill("first password");
  await ada.button("Create account").click();
  await ada.heading("Chat").waitFor();
  expect(await ada.link("People").count()).toBe(0);
  await row(ADA).waitFor();

  await link("Budgets").click();
  await manage("Set limit");
  await field("Tokens a day").fill("0");
  await submit("Save");
  await sees("Limit saved");
  await ada.button("Which plan is the most popular?").click();
  await ada.sees(/your daily limit of 0 tokens is used up/i);

  await ada.open("/account");
  await ada.button("Change password").click();
  await ada.field("Current password").fill("first password");
  await ada.field("New password").fill("second password");
  await ada.submit("Change password");
  await ada.sees("Password changed");
  await ada.button("Create token").click();
  await ada.field("Name").fill("Nightly report");
  await ada.submit("Create");
  const headers = { authorization: `Bearer ${await ada.field("Access token").inputValue()}` };
  const tokenStatus = async () => (await fetch(`${server.url}/_agent-native/auth/session`, { headers })).status;
  expect(await tokenStatus()).toBe(200);

  await link("People").click();
  await manage("Reset password");
  await submit("Create link");
  await ada.page.goto(await field("Reset link").inputValue());
  await submit("Done");
  await ada.field("Password").fill("third password");
  await ada.button("Set password").click();
  await ada.button("Sign out").click();
  await ada.button("Sign in").waitFor();

  // A shared address survives signing in.
  await ada.open("/runs?status=failed");
  await ada.field("Email").fill(ADA);
  await ada.field("Password").fill("third password");
  await ada.isAccessible();
  await ada.button("Sign in").click();
  await ada.link("Which plan is the most popular?").waitFor();

  await manage("Deactivate");
  await submit("Deactivate");
  await ada.button("Sign in").waitFor();
  expect(await tokenStatus()).toBe(401);

  await manage("Erase");
  await sees("This cannot be undone");
  await submit("Erase");
  await sees(`${ADA} was erased`);
  await row(ADA).waitFor({ state: "detached" });

  await row("owner@example.test").getByRole("button", { name: "Deactivate" }).click();
  await submit("Deactivate");
  await sees("is the last owner");
});

test("a row's buttons are in sight on a phone", async () => {
  const { open, button, isAccessible } = await openConsole(COMPANY, { viewport: { width: 390, height: 760 } });
  await open("/people");
  const { x, width } = await button("Deactivate").boundingBox();
  expect(x + width).toBeLessThan(390);
  await isAccessible();
});
