import { join } from "node:path";
import { expect, test } from "vitest";
import { openApp, textOf, valueIn } from "./drop-in.ts";
import { axeViolations, REPOSITORY } from "./harness/index.ts";

const COMPANY = { program: "switchboard", args: [join(REPOSITORY, "examples/company")] };
const PATH = "context/brand.md";

test("the Workspace tab overrides a file at each scope, and never overwrites another's edit unseen", async () => {
  const { page, owner, button, alert } = await openApp({ server: COMPANY });
  await owner.action("restore-starter-workspace-resources");
  await page.getByRole("tab", { name: "Workspace" }).click();
  const text = page.getByRole("textbox", { name: "Text" });
  const inScope = (name) => page.getByRole("region", { name }).getByRole("button", { name: "brand.md" });
  const effective = async () => (await owner.action("resource-read", { path: PATH })).content;

  for (const scope of ["Shared", "Personal"]) {
    await button("New file").click();
    await page.getByLabel("Path").fill(PATH);
    await page.getByLabel("Scope").selectOption(scope);
    await text.fill(`${scope} brand`);
    await button("Save").click();
    await page.getByText("Saved as version 1").waitFor();
    expect(await effective()).toBe(`${scope} brand`);
    await button("Back").click();
  }
  await textOf(inScope("Shared")).toContain("Overridden");
  await textOf(inScope("Workspace")).toContain("Overridden");
  expect(await axeViolations(page)).toEqual([]);

  await inScope("Personal").click();
  await text.fill("Mine");
  await owner.action("resource-write", { path: PATH, content: "Theirs" });
  await button("Save").click();
  await textOf(alert).toContain("another version");
  await textOf(page.getByRole("deletion")).toContain("Theirs");
  expect(await effective()).toBe("Theirs");
  await button("Save").click();
  await page.getByText("Saved as version 3").waitFor();
  await button("Delete").click();
  await button("Delete").click();
  await textOf(inScope("Shared")).toBe("brand.md");
});

test("@ offers files, profiles and apps, / offers skills, and the model gets what is named", async () => {
  const { page, owner, model, composer, until } = await openApp({ server: COMPANY });
  await owner.action("restore-starter-workspace-resources");
  await owner.action("resource-write", { path: "agents/annotator.md", content: "Adds footnotes" });
  const options = page.getByRole("option");
  await composer.pressSequentially("/vo");
  await textOf(options).toContain("/company-voice");
  await composer.press("Enter");
  await composer.pressSequentially("@an");
  await expect.poll(() => options.count()).toBe(4);
  expect(await axeViolations(page)).toEqual([]);
  await composer.press("ArrowDown");
  await composer.press("Tab");
  await composer.pressSequentially("@brand");
  await options.filter({ hasText: PATH }).click();
  await composer.pressSequentially("@anno");
  await options.waitFor();
  await composer.press("Escape");
  await valueIn(composer).toBe(`/company-voice @analytics @${PATH} @anno`);
  await composer.press("Enter");
  await until();
  expect(model.lastHeard()).toMatch(/Colours and typefaces.*Lead with what.*analytics\\" with call-agent/);
  expect(model.lastHeard()).not.toContain("annotator");
  await composer.pressSequentially("@");
  await options.first().waitFor();
});

test("an admin approves a change in the chat, from its before and after", async () => {
  const { page, owner, model, say, until, button } = await openApp({ server: COMPANY });
  const path = "instructions/refunds.md";
  await owner.action("create-workspace-resource", { path, content: "Be polite.\nRefund up to $50.\n" });
  await owner.action("set-dispatch-approval-policy", { enabled: true });
  const content = "Be polite.\nRefund up to $100.\u200b\n";
  model.reply({ tool: "update-workspace-resource", input: { path, content } });
  await say("Raise the refund limit");
  const card = page.getByRole("group", { name: `Change ${path} for all apps` });
  await textOf(card.getByRole("deletion")).toContain("Refund up to $50.");
  await textOf(card.getByRole("insertion")).toContain("Refund up to $100.‹U+200B›");
  expect(await axeViolations(page)).toEqual([]);
  await button("Approve").click();
  await until();
  expect((await owner.action("resource-read", { path })).content).toBe(content);
});
