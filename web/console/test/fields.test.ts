import fc from "fast-check";
import { expect, test } from "vitest";
import { fieldsOf, inputOf } from "../src/pages/apps/fields.ts";

const fields = fieldsOf({
  properties: {
    text: { type: "string" },
    limit: { type: ["integer", "null"] },
    exact: { type: "boolean" },
    plan: { anyOf: [{ $ref: "#/$defs/Plan" }, { type: "null" }] },
    tags: { type: "array" },
    anything: true,
    tree: { $ref: "#/$defs/Loop" },
  },
  $defs: { Plan: { oneOf: [{ const: "free" }, { enum: ["pro", null] }] }, Loop: { $ref: "#/$defs/Loop" } },
});

test("each property gets the simplest field that can hold it", () => {
  expect(fields.map(({ kind }) => kind)).toEqual(["text", "number", "choice", "choice", "json", "json", "json"]);
  expect(fields[3].choices).toEqual(["free", "pro"]);
});

test("what is typed arrives as it was meant, and an empty field is left out", () => {
  const arrives = fc.property(fc.string({ minLength: 1 }), fc.integer(), fc.array(fc.string()), (text, limit, tags) => {
    const typed = { text, limit: ` ${limit} `, tags: JSON.stringify(tags), exact: "" };
    expect(inputOf(fields, typed)).toEqual({ text, limit, tags });
  });
  fc.assert(arrives, { seed: 1 });
  expect(() => inputOf(fields, { tags: "[1," })).toThrow('"tags"');
});
