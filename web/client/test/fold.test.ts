import fc from "fast-check";
import { expect, test } from "vitest";
import { emptyReply, fold, isQuestion, replyText } from "../src/chat/fold.ts";

const seeded = { seed: 4, numRuns: 300 };
const id = fc.constantFrom("a", "b", "c", "d");
const anyEvent = fc.oneof(
  { weight: 4, arbitrary: fc.record({ type: fc.constant("text"), text: fc.string({ minLength: 1 }) }) },
  fc.record({ type: fc.constantFrom("clear", "from_the_future") }),
  fc.record({ type: fc.constantFrom("tool_start", "tool_done"), id, tool: id, input: fc.nat(), result: fc.nat() }),
  fc.record({
    type: fc.constantFrom("child_tool_start", "child_tool_done"),
    id: id.map((x) => `child-${x}`),
    parentId: id,
  }),
  fc.record({ type: fc.constantFrom("approval_required", "outcome_unknown"), id, tool: id }),
  fc.record({ type: fc.constant("answered"), id, answer: fc.constant("approved") }),
);
const numbered = (events) => events.map((event, index) => ({ ...event, seq: index * 3 + 1 }));
const stream = fc.array(anyEvent, { maxLength: 40, size: "max" }).map(numbered);
const foldAll = (events, from = emptyReply) => events.reduce(fold, from);
const partsOf = (...events) => foldAll(numbered(events)).parts;

test("a reconnection that repeats events changes nothing", () => {
  const property = fc.property(stream, fc.nat(40), fc.nat(40), (events, cut, overlap) => {
    const resumed = foldAll(events.slice(Math.max(0, cut - overlap)), foldAll(events.slice(0, cut)));
    expect(resumed).toEqual(foldAll(events));
  });
  fc.assert(property, seeded);
});

test("live deltas and the committed text give the same parts", () => {
  const property = fc.property(stream, (events) => {
    const deltas = events.flatMap((event) =>
      event.type === "text" ? [...event.text].map((text) => ({ type: "text", text })) : event,
    );
    const withoutSeq = (parts) => parts.map(({ seq, ...part }) => part);
    expect(withoutSeq(partsOf(...deltas))).toEqual(withoutSeq(foldAll(events).parts));
  });
  fc.assert(property, seeded);
});

test("clear discards exactly the text since the last other event", () => {
  const property = fc.property(stream, (events) => {
    const tokens = events.map((event) =>
      event.type === "text" ? "t".repeat(event.text.length) : event.type === "clear" ? "!" : "|",
    );
    const expected = tokens.join("").replace(/t*!|\|/g, "").length;
    expect(replyText(foldAll(events)).replaceAll("\n", "").length).toBe(expected);
  });
  fc.assert(property, seeded);
});

test("every call and question has one card, however often it is repeated", () => {
  const property = fc.property(stream, (events) => {
    const { parts } = foldAll(events);
    const ids = (types) => [...new Set(events.filter((event) => types.test(event.type)).map((event) => event.id))];
    expect(parts.filter((part) => part.type === "call" && part.id.length === 1).map((part) => part.id)).toEqual(
      ids(/^tool_/),
    );
    expect(parts.filter(isQuestion).map((part) => part.id)).toEqual(ids(/^(approval|outcome)/));
  });
  fc.assert(property, seeded);
});

test("a run waits until its last question is answered, and a stop closes the rest", () => {
  const [first, second, answered, done] = numbered([
    { type: "approval_required", id: "a" },
    { type: "approval_required", id: "b" },
    { type: "answered", id: "b", answer: "approved" },
    { type: "done", status: "stopped" },
  ]);
  expect(foldAll([first, second, answered]).status).toBe("waiting");
  expect(foldAll([first, second, answered, done])).toMatchObject({
    status: "stopped",
    parts: [{ answer: "expired" }, { answer: "approved" }],
  });
});

test("a call that is tried again loses its earlier outcome", () => {
  const start = { type: "tool_start", id: "a", tool: "send", input: 1 };
  const unknown = { type: "tool_done", id: "a", isError: true, unknown: true, result: "timeout" };
  expect(partsOf(start, unknown)).toMatchObject([{ outcome: "unknown", input: 1 }]);
  expect(partsOf(start, unknown, start)).toEqual([{ type: "call", id: "a", tool: "send", input: 1, children: [] }]);
});

test("delegated calls nest to any depth", () => {
  const parts = partsOf(
    { type: "tool_start", id: "a" },
    { type: "child_tool_start", id: "b", parentId: "a" },
    { type: "child_tool_start", id: "c", parentId: "b" },
    { type: "child_tool_done", id: "c", parentId: "b", result: 7 },
  );
  expect(parts).toMatchObject([{ id: "a", children: [{ id: "b", children: [{ id: "c", result: 7 }] }] }]);
});

test("an answer to a question of an earlier run shows nothing, and the run goes on", () => {
  const events = [
    { type: "answered", id: "earlier", answer: "happened" },
    { type: "text", text: "Sent." },
  ];
  expect(foldAll(numbered(events))).toMatchObject({ status: "running", parts: [{ text: "Sent." }] });
});
