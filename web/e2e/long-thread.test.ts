import { expect, test } from "vitest";
import { openApp } from "./drop-in.ts";
import { gate } from "./harness/index.ts";

const TURNS = 1000;

/** Makes a thread of 2,000 messages from the answer to one: real turns would each send the model all the others. */
async function serveLongThread({ page, model, owner }) {
  model.reply(
    "An answer with **bold** text, `code` and a list:\n\n- one\n- two\n\nAnd a second paragraph, long enough to wrap.",
  );
  await owner.chat("The first real question", "long");
  const [template] = (await owner.get("/agent-chat/threads/long")).runs;
  await page.route("**/agent-chat/threads/long?*", async (route) => {
    const query = new URL(route.request().url()).searchParams;
    const end = Number(query.get("cursor") ?? TURNS);
    const start = Math.max(0, end - Number(query.get("limit")));
    const older = Array.from({ length: end - start }, (_, at) => ({
      ...template,
      id: `old-${start + at}`,
      message: `Question ${start + at}`,
    }));
    const real = await owner.get("/agent-chat/threads/long");
    await route.fulfill({
      json: { ...real, runs: [...older, ...(end === TURNS ? real.runs : [])], nextCursor: start ? `${start}` : null },
    });
  });
  await page.addInitScript(() =>
    localStorage.setItem("switchboard:chat:/_agent-native:default:tabs", '{"open":["long"],"active":"long"}'),
  );
}

test("a thread of 2,000 messages loads as it is scrolled, and a streaming answer touches only its own turn", async () => {
  const { page, model, turns, say, until, reply, button } = await openApp({ before: serveLongThread });
  await until();
  expect(await turns.count()).toBeLessThan(30);
  const log = page.getByRole("log");
  const frame = () =>
    page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
  await frame();
  for (let count = await turns.count(); count <= TURNS; count = await turns.count()) {
    const read = await log.evaluateHandle((log) => {
      log.scrollTop = 0;
      const turn = log.querySelector(".turn");
      return { turn, top: turn.getBoundingClientRect().top };
    });
    await expect.poll(() => turns.count()).toBeGreaterThan(count);
    await frame();
    // What was being read stays at the top of the view.
    expect(await read.evaluate(({ turn, top }) => Math.abs(turn.getBoundingClientRect().top - top))).toBeLessThan(4);
  }
  expect(await page.locator(".bubble").first().textContent()).toBe("Question 0");

  const [more, last] = [gate(), gate()];
  const words = Array.from({ length: 300 }, (_, at) => `word${at}${at % 30 === 29 ? "\n\n" : " "}`);
  model.reply("Start ", more, ...words, last, "The end");
  await say("One more");
  await expect.poll(reply).toContain("Start");
  await frame();
  await frame();
  await log.evaluate((log) => {
    window.strays = 0;
    const observer = new MutationObserver((changes) => {
      window.strays += changes.filter(
        ({ target }) => target.isConnected && !log.querySelector(".turn[data-last]").contains(target),
      ).length;
    });
    observer.observe(log, { subtree: true, childList: true, characterData: true, attributes: true });
  });
  more.open();
  await expect.poll(reply).toContain("word299");
  const fromEnd = () => log.evaluate((log) => log.scrollHeight - log.scrollTop - log.clientHeight);
  await expect.poll(fromEnd).toBeLessThan(2);
  expect(await page.evaluate(() => window.strays)).toBe(0);

  await log.evaluate((log) => log.scrollBy(0, -500));
  await button("Go to the latest message").waitFor();
  last.open();
  await until();
  await frame();
  expect(await fromEnd()).toBeGreaterThanOrEqual(500);
  await button("Go to the latest message").click();
  await expect.poll(fromEnd).toBeLessThan(2);
});
