import { expect, test } from "vitest";
import { axeViolations, gate, newPage, signIn, startServer } from "./harness/index.ts";

const LESSON = "Give revenue in euros.";

test("a correction in two threads becomes a lesson that is replayed, applied, skipped and reverted", async () => {
  const { server, model } = await startServer({ program: "switchboard" });
  const owner = await server.register();
  for (const month of ["March", "April"]) {
    model.reply(`Revenue in ${month} was $10,000.`);
    await owner.chat(`What was revenue in ${month}?`, month);
    await owner.chat("No, we always report in euros", month);
  }
  const nextPrompt = async () => {
    await owner.chat("And in May?");
    return JSON.stringify(model.requests.at(-1)?.system);
  };
  const page = await newPage();
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const look = async (name: string) => {
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: `${process.env.SCREENSHOTS}/dreams-${name}-${colorScheme}.png` });
    }
    expect(await axeViolations(page)).toEqual([]);
  };
  await signIn(page.context(), owner);
  await page.goto(`${server.url}/console/dreams?tab=candidates`);
  await expect.poll(() => page.getByText("Correction", { exact: true }).count()).toBe(2);
  await look("candidates");

  const evidence = [1, 2].map((number) => ({ case: number, quote: "we always report in euros" }));
  const lessons = JSON.stringify([
    { path: "instructions/currency.md", add: LESSON, why: "Dollars were corrected twice.", evidence },
    { path: "LEARNINGS.md", add: "Round to thousands.", evidence: [{ case: 1, quote: "please round it" }] },
  ]);
  const thinking = gate();
  model.reply(thinking, lessons);
  model.reply("Revenue in March was €9,200.");
  model.reply({ tool: "look-up-rate", input: { currency: "EUR" } });
  await button("Run a pass").click();
  await page.getByText("The model is drawing lessons").waitFor();
  await look("progress");
  thinking.open();
  await page.getByText("Done", { exact: true }).waitFor();
  await page.getByText("Case 1 does not say “please round it”").waitFor();
  await look("report");

  await button("Review").click();
  const sheet = page.getByRole("dialog");
  for (const text of [LESSON, "was $10,000", "was €9,200", "which is not in the recording"])
    await sheet.getByText(text).first().waitFor();
  expect(await sheet.locator("q").allTextContents()).toEqual(evidence.map(({ quote }) => quote));
  await look("sheet");
  expect(await nextPrompt()).not.toContain(LESSON);
  await button("Edit").click();
  await sheet.getByLabel("Proposed text").fill(`${LESSON} Name the rate.`);
  await button("Apply").click();
  await page.getByRole("cell", { name: "Applied" }).waitFor();
  expect(await nextPrompt()).toContain(`${LESSON} Name the rate.`);

  const toDreams = () => page.getByRole("main").getByRole("link", { name: "Dreams" }).click();
  await toDreams();
  model.reply(lessons);
  await button("Run a pass").click();
  await page.getByText("It is already in instructions/currency.md.").waitFor();
  await page.getByText("Nothing to propose").waitFor();

  await toDreams();
  await button("Review").click();
  await button("Revert").click();
  await sheet.getByText("Reverted").waitFor();
  expect(await nextPrompt()).not.toContain(LESSON);

  await button("Close").click();
  await button("Settings").click();
  await page.getByLabel("Run on a schedule").check();
  await look("settings");
  await button("Save").click();
  await page.getByText("Settings saved").waitFor();
  expect(await owner.action("list-jobs")).toMatchObject({ jobs: [{ path: "jobs/dream.md", enabled: true }] });
});
