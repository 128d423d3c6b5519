import { beforeEach, expect, test, vi } from "vitest";
import { Conversation } from "../src/chat/conversation.ts";
import { savedDraft } from "../src/chat/draft.ts";

const storage = vi.hoisted(() => {
  const items = new Map();
  vi.stubGlobal("document", {});
  vi.stubGlobal("localStorage", {
    getItem: (key) => items.get(key),
    setItem: (key, value) => items.set(key, value),
    removeItem: (key) => items.delete(key),
  });
  return items;
});
beforeEach(() => storage.clear());

/** A page load of one thread, whose deliveries the test settles. */
class Page extends Conversation {
  sent = [];
  constructor() {
    super("thread", savedDraft("draft"));
  }
  deliver(turn) {
    return new Promise((resolve, reject) => this.sent.push({ ...turn, resolve, reject }));
  }
  say(text) {
    this.draft.patch({ text });
    return this.submit();
  }
  get text() {
    return this.draft.get().text;
  }
}

test("the same words about different things are different messages", () => {
  const page = new Page();
  for (const context of ["Invoice 1", "Invoice 2"]) void page.send({ text: "Summarize", context, files: [] });
  expect(new Set(page.sent.map(({ key }) => key)).size).toBe(2);
});

test("messages that fail come back in the order they were written, ahead of what was typed since", async () => {
  const page = new Page();
  const sending = [page.say("ok"), page.say("two")];
  page.draft.patch({ text: "okay, three" });
  for (const { reject } of page.sent) reject(new Error("down"));
  await Promise.all(sending);
  expect(page.text).toBe("ok\n\ntwo\n\nokay, three");
  expect(new Page().text).toBe(page.text);
});

test("a reload brings back every message that was not acknowledged", async () => {
  const page = new Page();
  const [first] = [page.say("one"), page.say("two"), page.say("three")];
  page.sent[0].resolve();
  await first;
  page.draft.patch({ text: "four" });
  expect(new Page().text).toBe("two\n\nthree\n\nfour");
});

test("after a reload the same message goes under the same id, unless the person removed it", () => {
  const page = new Page();
  void page.say("Pay");
  const reloaded = new Page();
  void reloaded.submit();
  expect(reloaded.sent[0]).toMatchObject({ key: page.sent[0].key, message: "Pay" });
  new Page().draft.patch({ text: "" });
  expect(new Page().text).toBe("");
});

test("a message that the app sends again leaves the composer", async () => {
  const page = new Page();
  const content = { text: "Pay", context: "Invoice 1", files: [] };
  const sending = page.send(content);
  page.sent[0].reject(new Error("down"));
  await sending;
  void page.send(content);
  expect([page.sent[1].key, page.text]).toEqual([page.sent[0].key, ""]);
});

test("a file that travels inside the message is not saved with the text", () => {
  new Page().draft.patch({ text: "Look", files: [{ id: "up" }, { id: "inline", url: "data:,large" }] });
  expect(new Page().draft.get()).toMatchObject({ text: "Look", files: [{ id: "up" }] });
});
