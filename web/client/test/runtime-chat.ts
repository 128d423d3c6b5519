import { emptyDraft } from "../src/chat/draft.ts";
import { RuntimeConversation } from "../src/chat/runtime-conversation.ts";
import { Store } from "../src/store.ts";

/** A conversation with a runtime, driven as the components drive it. */
export function chatWith(runtime) {
  const conversation = new RuntimeConversation("thread", new Store(emptyDraft), () => runtime);
  const last = () => conversation.state.get().turns.at(-1);
  const until = (...statuses) =>
    new Promise((resolve) => {
      const check = () => statuses.includes(last()?.status) && resolve(last());
      conversation.state.subscribe(check);
      check();
    });
  const settled = () => until("done", "failed", "stopped", "waiting");
  return {
    conversation,
    until,
    async ask(text, more = {}) {
      await conversation.send({ text, files: [], ...more });
      const { problem } = conversation.state.get();
      if (problem) throw problem;
      return settled();
    },
    async decide(answer) {
      const question = last().parts.find((part) => part.type === "approval_required" && !part.answer);
      await conversation.answer(question, answer);
      return settled();
    },
  };
}

/** A backend's answer: each event as a line of JSON. */
export function sse(events) {
  const lines = async function* () {
    for await (const event of events) yield new TextEncoder().encode(`data: ${JSON.stringify(event)}\n\n`);
  };
  return new Response(ReadableStream.from(lines()), { headers: { "content-type": "text/event-stream" } });
}

/** Runtime options that hand each request's body to `handler`, with no socket in between. */
export const backend = (handler) => ({ endpoint: "/chat", fetch: async (_, { body }) => handler(JSON.parse(body)) });
