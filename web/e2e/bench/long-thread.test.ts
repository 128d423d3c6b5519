// Frame times in a real thread of 2,000 messages, all of them loaded. Run by `npm run bench -w e2e`.
import { setTimeout } from "node:timers/promises";
import { test } from "vitest";
import { openApp } from "../drop-in.ts";

const ANSWER =
  "An answer with **bold** text, `code` and a list:\n\n- one\n- two\n\nAnd a second paragraph, long enough to wrap.";

async function fillThread({ page, model, owner }) {
  for (let turn = 0; turn < 1000; turn++) {
    model.reply(ANSWER);
    await owner.chat(`Question ${turn}`, "long");
    model.requests.length = 0;
  }
  await page.addInitScript(() =>
    localStorage.setItem("switchboard:chat:/_agent-native:default:tabs", '{"open":["long"],"active":"long"}'),
  );
}

/** Scrolls by `pixels` a frame, for `count` frames or until the answer ends, and sums up the frames' lengths. */
async function frames(log, pixels, count) {
  const devtools = await log.page().context().newCDPSession(log.page());
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const times = await log.evaluate(
    async (log, { pixels, count }) => {
      const times = [];
      let last = await new Promise(requestAnimationFrame);
      while (count ? times.length < count : log.firstChild.lastChild.lastChild.dataset.status !== "done") {
        if (pixels) log.scrollBy(0, pixels);
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
      }
      return times.sort((a, b) => a - b);
    },
    { pixels, count },
  );
  const at = (share) => times[Math.floor((times.length - 1) * share)].toFixed(1);
  const { metrics } = await devtools.send("Performance.getMetrics");
  const cpu = ((metrics.find(({ name }) => name === "TaskDuration").value * 1000) / times.length).toFixed(1);
  await devtools.detach();
  return `${times.length} frames, ${cpu} ms of main thread each: median ${at(0.5)} ms, p95 ${at(0.95)} ms, longest ${at(1)} ms`;
}

test("a thread of 2,000 messages", { timeout: 900_000 }, async () => {
  const { page, model, turns, say, until } = await openApp({ before: fillThread });
  await until();
  const log = page.getByRole("log");
  while ((await turns.count()) < 1000) await frames(log, -100_000, 10);
  console.info("Scrolling 100 px a frame:", await frames(log, 100, 300));

  const pieces = `${ANSWER}\n\n`.repeat(50).split(/(?<= )/);
  model.reply(...pieces.flatMap((piece, index) => [setTimeout(1000 + index * 10), piece]));
  await say("One more");
  await page.locator(".turn[data-last] .markdown").waitFor();
  console.info("Streaming 100 words a second:", await frames(log, 0));
});
