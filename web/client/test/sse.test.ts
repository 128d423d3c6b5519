import fc from "fast-check";
import { expect, test } from "vitest";
import { readEvents } from "../src/server/sse.ts";

async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

test("events survive any split of their bytes, and a cut never yields half of one", async () => {
  const texts = fc.array(fc.string({ unit: "binary" }), { minLength: 1 });
  const property = fc.asyncProperty(texts, fc.integer({ min: 1, max: 9 }), async (texts, size) => {
    const events = texts.map((text) => ({ text }));
    const wire = `${events.map((event) => `: alive\n\ndata: ${JSON.stringify(event)}\r\n\r\n`).join("")}data: {"te`;
    const bytes = new TextEncoder().encode(wire);
    const body = new ReadableStream({
      start(controller) {
        for (let at = 0; at < bytes.length; at += size) controller.enqueue(bytes.slice(at, at + size));
        controller.close();
      },
    });
    expect(await collect(readEvents(new Response(body)))).toEqual(events);
  });
  await fc.assert(property, { seed: 4, numRuns: 50 });
});

test("a silent connection is given up", async () => {
  expect(await collect(readEvents(new Response(new ReadableStream()), 1))).toEqual([]);
});
