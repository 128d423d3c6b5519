import fc from "fast-check";
import { expect, test } from "vitest";
import { axisTicks } from "../src/widgets/scale.ts";

test("an axis has a few ticks, and covers zero and every value", () => {
  const value = fc.oneof(
    fc.integer(),
    fc.nat(3),
    fc.integer().map((n) => n / 1e12),
  );
  const property = fc.property(fc.array(value), (values) => {
    const ticks = axisTicks(values);
    expect(ticks.length).toBeGreaterThanOrEqual(2);
    expect(ticks.length).toBeLessThanOrEqual(7);
    expect(ticks[0]).toBeLessThanOrEqual(Math.min(0, ...values) + 1e-18);
    expect(ticks.at(-1)).toBeGreaterThanOrEqual(Math.max(0, ...values) - 1e-18);
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test("counts get whole ticks", () => {
  expect(axisTicks([1, 2])).toEqual([0, 1, 2]);
  expect(axisTicks([-30, 140])).toEqual([-50, 0, 50, 100, 150]);
});
