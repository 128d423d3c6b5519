import { shared, whileVisible } from "../browser.ts";
import { invoke } from "../server/actions.ts";
import { AgentError, backOff, request, toAgentError } from "../server/http.ts";
import { saveScreen } from "../server/screen.ts";
import { parseExact, readEvents, SERVER_SILENCE_MS } from "../server/sse.ts";
import type { Answer, ChatEvent, Feedback, ThreadRun, ThreadView } from "../server/wire.ts";
import type { Store } from "../store.ts";
import { Conversation, type Turn } from "./conversation.ts";
import { type ChatFile, type Draft, joined } from "./draft.ts";
import { emptyReply, fold, isOver, type Question } from "./fold.ts";

const FIRST_PAGE = 20;
const EARLIER_PAGE = 50;

function toTurn(run: ThreadRun): Turn {
  const reply = run.events.reduce(fold, emptyReply);
  return {
    ...reply,
    status: run.status === "queued" && !run.events.length ? "queued" : reply.status,
    key: run.id,
    runId: run.id,
    message: run.message,
    files: run.attachments ?? [],
    isRetry: !!run.retryOf,
    feedback: run.feedback,
  };
}

/**
 * A thread on the Switchboard server. Only a thread on screen holds a stream, to its oldest unfinished run; the others
 * are read again when the server says that they changed. So any number of runs costs a tab one connection.
 */
export class ServerConversation extends Conversation {
  /** Sends and reads take turns, so that a read never finds a run whose send is still waiting for its id. */
  #queue: Promise<unknown> = Promise.resolve();
  #refreshQueued = false;
  #failedReads = 0;
  #watching?: AbortSignal;
  #following?: { key: string; signal: AbortSignal };

  constructor(
    id: string,
    draft: Store<Draft>,
    /** Whether the server may have the thread. A new tab has nothing to read. */
    private started: boolean,
    private readonly onStart: () => void,
  ) {
    super(id, draft);
    this.state.patch({ loading: started });
  }

  override readonly watch = shared(() =>
    whileVisible((signal) => {
      this.#watching = signal;
      this.refresh();
    }),
  );

  #inOrder<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  async #page(query: string): Promise<ThreadView> {
    const response = await request(`/agent-chat/threads/${encodeURIComponent(this.id)}?${query}`);
    return parseExact(await response.text());
  }

  /** Reads the newest turns again. `exists`: the server has just spoken of this thread. */
  override refresh(exists = false): void {
    if (exists) this.#start();
    if (!this.started || this.#refreshQueued) return;
    this.#refreshQueued = true;
    void this.#inOrder(async () => {
      this.#refreshQueued = false;
      try {
        this.#merge(await this.#page(`limit=${FIRST_PAGE}`));
        this.#failedReads = 0;
      } catch (error) {
        const problem = toAgentError(error);
        if (problem.status === 404) this.#merge({ runs: [] });
        else if (problem.status === 0) void this.#readAgain();
        // The connection shows an ended session itself, and reads again when it is back.
        else if (problem.status !== 401) this.state.patch({ problem, loading: false });
      }
      void this.#follow();
    });
  }

  /** One request can be lost while the connection stays up, and nothing else would then ask again. */
  async #readAgain(): Promise<void> {
    const signal = this.#watching;
    if (!signal) return;
    await backOff(this.#failedReads++, signal);
    if (!signal.aborted) this.refresh();
  }

  #start(): void {
    if (!this.started) this.onStart();
    this.started = true;
  }

  #merge({ runs, title, nextCursor }: Pick<ThreadView, "runs"> & Partial<ThreadView>): void {
    const { turns, earlier } = this.state.get();
    const newest = runs.map((run): Turn => {
      const known = turns.find((turn) => turn.runId === run.id);
      if (!known) return toTurn(run);
      // The stream alone advances the turn that it follows: its next event may start in mid-sentence.
      const followed = this.#following?.key === known.key && !this.#following.signal.aborted;
      return followed || known.seq >= (run.events.at(-1)?.seq ?? 0) ? known : { ...toTurn(run), key: known.key };
    });
    const overlap = turns.findIndex((turn) => turn.runId && turn.runId === runs[0]?.id);
    const older = turns.slice(0, Math.max(overlap, 0));
    this.state.patch({
      title,
      loading: false,
      turns: [...older, ...newest, ...turns.filter((turn) => !turn.runId)],
      earlier: older.length ? earlier : nextCursor,
    });
  }

  override loadEarlier(): Promise<void> {
    const { earlier } = this.state.get();
    return this.#inOrder(async () => {
      if (!earlier || earlier !== this.state.get().earlier) return;
      const { runs, nextCursor } = await this.#page(`limit=${EARLIER_PAGE}&cursor=${encodeURIComponent(earlier)}`);
      this.state.patch({ turns: [...runs.map(toTurn), ...this.state.get().turns], earlier: nextCursor });
    });
  }

  async #follow(): Promise<void> {
    const signal = this.#watching;
    if (!signal || this.#following?.signal === signal) return;
    for (let failures = 0; !signal.aborted; ) {
      const turn = this.state.get().turns.find((turn) => turn.runId && !isOver(turn));
      if (!turn) break;
      const { key, runId, seq } = turn;
      this.#following = { key, signal };
      let ended = false;
      try {
        const response = await request(`/agent-chat/runs/${runId}/events?after=${seq}`, { signal });
        if (turn.status === "queued") this.updateTurn(key, (turn) => ({ ...turn, status: "running" }));
        for await (const event of readEvents<ChatEvent>(response, SERVER_SILENCE_MS)) {
          if (signal.aborted) break;
          failures = 0;
          ended = event.type === "done";
          this.updateTurn(key, (turn) => fold(turn, event));
        }
      } catch (error) {
        ended = error instanceof AgentError && error.status === 404;
        if (ended) this.setTurns((turns) => turns.filter((turn) => turn.key !== key));
      }
      if (!ended) await backOff(failures++, signal);
    }
    if (this.#following?.signal === signal) this.#following = undefined;
  }

  protected deliver({ key, message, context, files }: Turn): Promise<void> {
    return this.#inOrder(async () => {
      await saveScreen();
      const mayMention = /(^|[\s(])@\S|^\s*\/\w/.test(message);
      const mentioned = mayMention ? await (await import("../workspace/mentions.ts")).contextFor(message) : "";
      this.#start();
      const attachments = files.length ? files.map((file) => file.id) : undefined;
      const json = {
        message,
        context: joined(context, mentioned) || undefined,
        attachments,
        threadId: this.id,
        turnId: key,
      };
      const response = await request("/agent-chat", { json });
      void response.body?.cancel();
      const runId = response.headers.get("x-run-id") ?? undefined;
      // The run is already here if the message was sent before, or if it answered that run's question.
      if (this.state.get().turns.some((turn) => turn.runId === runId)) {
        this.setTurns((turns) => turns.filter((turn) => turn.key !== key || turn.runId));
      } else this.updateTurn(key, (turn) => ({ ...turn, runId }));
      void this.#follow();
      if (!this.state.get().title) this.refresh();
    });
  }

  protected async upload(file: File): Promise<ChatFile> {
    return (await request(`/agent-chat/attachments?name=${encodeURIComponent(file.name)}`, { body: file })).json();
  }

  stop(): Promise<void> {
    return this.#inOrder(async () => {
      // Newest first, so that stopping one run does not start the next.
      for (const turn of [...this.state.get().turns].reverse()) {
        if (turn.runId && !isOver(turn)) await request(`/agent-chat/runs/${turn.runId}/abort`, { method: "POST" });
      }
    });
  }

  async retry({ runId }: Turn): Promise<void> {
    await invoke("retry-run", { id: runId });
    this.refresh();
    await this.#queue;
  }

  async answer({ type, id }: Question, answer: Answer): Promise<void> {
    if (type === "outcome_unknown") await invoke("resolve-outcome", { id, decision: answer });
    else await invoke(answer === "approved" ? "approve-dispatch-change" : "reject-dispatch-change", { id });
  }

  override async rate({ key, runId }: Turn, feedback: Feedback | null): Promise<void> {
    await invoke("rate-run", { id: runId, feedback });
    this.updateTurn(key, (turn) => ({ ...turn, feedback }));
  }
}
