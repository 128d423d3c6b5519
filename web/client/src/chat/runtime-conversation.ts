import { newId } from "../browser.ts";
import { text } from "../config.ts";
import type { AgentChatRuntime, Decision, RuntimeEvent } from "../runtimes/runtime.ts";
import { AgentError, toAgentError } from "../server/http.ts";
import { describeScreen } from "../server/screen.ts";
import type { Answer } from "../server/wire.ts";
import type { Store } from "../store.ts";
import { Conversation, type Turn } from "./conversation.ts";
import { type ChatFile, type Draft, joined } from "./draft.ts";
import { emptyReply, fold, isOpenQuestion, isOver, type Question } from "./fold.ts";

/** The turn in progress. */
interface Active {
  key: string;
  abort: AbortController;
  /** Decisions that the agent has not been told. They go together, once no question is open. */
  decisions: Decision[];
  /** An agent may keep one stream open while a decision reaches it by another. */
  streams: number;
  /** A stream has said that the agent finished. */
  finished: boolean;
}

/** A thread with an agent built elsewhere. It lives in this page's memory. */
export class RuntimeConversation extends Conversation {
  #active?: Active;
  /** Starts each message that waits for the turn before it. */
  readonly #waiting: (() => void)[] = [];

  constructor(
    id: string,
    draft: Store<Draft>,
    private readonly runtime: () => AgentChatRuntime,
  ) {
    super(id, draft);
  }

  #turn(key: string): Turn | undefined {
    return this.state.get().turns.find((turn) => turn.key === key);
  }

  protected async deliver({ key }: Turn): Promise<void> {
    if (this.#active) {
      const free = new Promise<void>((resolve) => this.#waiting.push(resolve));
      // A new message ends a wait for approval, as it does on the server.
      if (this.#turn(this.#active.key)?.status === "waiting") this.#end(this.#active, "stopped");
      await free;
    }
    const turn = this.#turn(key);
    if (!turn || isOver(turn)) return;
    const active: Active = { key, abort: new AbortController(), decisions: [], streams: 0, finished: false };
    this.#active = active;
    // Another agent has no `view-screen`, so the screen travels with each message.
    const context = turn.isRetry ? turn.context : joined(turn.context, describeScreen());
    this.updateTurn(key, (turn) => ({ ...turn, status: "running", context }));
    try {
      await this.#open(active);
    } catch (error) {
      if (active.abort.signal.aborted) return;
      this.#end(active, "failed");
      throw error;
    }
  }

  /** Resolves once the agent has taken the request, and reads its answer from then on. */
  async #open(active: Active): Promise<void> {
    const { turns } = this.state.get();
    const index = turns.findIndex((turn) => turn.key === active.key);
    const turn = turns[index];
    if (!turn) return;
    if (active.streams++ === 0) active.finished = false;
    const request = { threadId: this.id, turn, history: turns.slice(0, index), decisions: [...active.decisions] };
    try {
      const events = await this.runtime().send(request, active.abort.signal);
      active.decisions.splice(0, request.decisions.length);
      void this.#read(active, events);
    } catch (error) {
      active.streams--;
      throw error;
    }
  }

  async #read(active: Active, events: AsyncIterable<RuntimeEvent>): Promise<void> {
    let reason = text("cutOff");
    try {
      for await (const event of events) {
        if (event.type === "done" && event.status === "done") active.finished = true;
        else if (event.type === "done") return this.#end(active, event.status);
        else if (event.type === "error") return this.#end(active, "failed", event.error);
        else this.updateTurn(active.key, (turn) => fold(turn, { ...event, seq: undefined }));
      }
    } catch (error) {
      // A TypeError is how a browser reports a connection that broke.
      if (!(error instanceof TypeError)) reason = toAgentError(error).message;
    }
    if (--active.streams > 0) return;
    if (!active.finished) this.#end(active, "failed", reason);
    else if (!this.#turn(active.key)?.parts.some(isOpenQuestion)) this.#end(active, "done");
  }

  #end(active: Active, status: Turn["status"], error?: string): void {
    if (this.#active !== active) return;
    active.abort.abort();
    this.#active = undefined;
    this.updateTurn(active.key, (turn) =>
      fold(error ? fold(turn, { type: "error", error }) : turn, { type: "done", status }),
    );
    this.#waiting.shift()?.();
  }

  protected upload(file: File): Promise<ChatFile> {
    return new Promise((resolve, reject) => {
      const reader = new FileReader();
      const mediaType = file.type || "application/octet-stream";
      reader.onload = () => resolve({ id: newId(), name: file.name, mediaType, url: `${reader.result}` });
      reader.onerror = () => reject(reader.error);
      reader.readAsDataURL(file);
    });
  }

  async stop(): Promise<void> {
    this.setTurns((turns) => turns.map((turn) => fold(turn, { type: "done", status: "stopped" })));
    for (const start of this.#waiting.splice(0)) start();
    if (this.#active) this.#end(this.#active, "stopped");
  }

  async retry(failed: Turn): Promise<void> {
    const turn = { ...failed, ...emptyReply, key: newId(), isRetry: true };
    this.setTurns((turns) => [...turns, turn]);
    await this.deliver(turn);
  }

  async answer(question: Question, answer: Answer): Promise<void> {
    const active = this.#active;
    if (!active) throw new AgentError(text("answeredExpired"), 409);
    const { id } = question;
    active.decisions.push({ id, approved: answer === "approved" });
    this.updateTurn(active.key, (turn) => fold(turn, { type: "answered", id, answer }));
    if (this.#turn(active.key)?.parts.some(isOpenQuestion)) return;
    try {
      await this.#open(active);
    } catch (error) {
      if (active.abort.signal.aborted) return;
      // The question opens again, so that it can be answered once the agent can be reached.
      active.decisions.pop();
      this.updateTurn(active.key, (turn) => ({
        ...turn,
        status: "waiting",
        parts: turn.parts.map((part) => (part.type === question.type && part.id === id ? question : part)),
      }));
      throw error;
    }
  }
}
