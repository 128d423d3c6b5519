import { join } from "node:path";
import { expect, test } from "vitest";
import { chatOn, textOf } from "./drop-in.ts";
import { axeViolations, newPage, REPOSITORY, signIn, startServer } from "./harness/index.ts";

test("the sample inbox drafts with the agent, shares its selection, and sends once approved", async () => {
  const { server, model } = await startServer({ program: "switchboard", args: [join(REPOSITORY, "examples/company")] });
  const page = await newPage();
  await signIn(page.context(), await server.register());
  await page.goto(`${server.url}/mail`);
  const { button, until } = chatOn(page);
  const [mail, drafts] = [page.locator("main > article"), page.getByRole("region", { name: "Drafts" })];

  await page.getByRole("button", { name: /Thursday's call/ }).click();
  await textOf(mail).toContain("Friday at 10:00");
  model.reply({ tool: "draft-reply", input: { id: 4, body: "Friday works." } });
  model.reply("I saved a draft.");
  await button("Draft with the agent").click();
  await until();
  expect(JSON.stringify(model.requests[0].messages)).toContain("mailId");
  expect(await axeViolations(page)).toEqual([]);

  await page.getByRole("textbox", { name: "Your reply" }).fill("Or Monday?");
  await button("Save draft").click();
  await textOf(drafts).toMatch(/Or Monday\?.*Friday works\./s);
  await mail.getByRole("button", { name: "Send" }).click();
  await textOf(mail).toContain("Send this to ops@partner.example?");
  await button("Approve").click();
  await textOf(mail).toContain("Sent.");
  await textOf(drafts).not.toContain("Or Monday?");
});
