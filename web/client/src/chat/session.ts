import { inBrowser, listen, newId } from "../browser.ts";
import type { AgentChatRuntime } from "../runtimes/runtime.ts";
import { forgetSaved, savedStore } from "../saved.ts";
import { type Notice, onNotice, personal } from "../server/connection.ts";
import { Store } from "../store.ts";
import { type Conversation, isBusy } from "./conversation.ts";
import { isEmpty, savedDraft } from "./draft.ts";
import type { RuntimeConversation } from "./runtime-conversation.ts";
import { ServerConversation } from "./server-conversation.ts";

export interface Tabs {
  /** Thread ids. A tab's id is its thread's. */
  open: string[];
  active: string;
  /** Threads in the runs tray. */
  background: string[];
  /** Threads that the server has not heard of yet. */
  fresh: string[];
}

/** A request from the app for the CLI tab. */
export interface CodeRequest {
  message: string;
  context?: string;
  submit: boolean;
}

/** An agent built elsewhere. The class comes with it, so that an app without one does not bundle that code. */
export interface OtherAgent {
  runtime: AgentChatRuntime;
  Conversation: typeof RuntimeConversation;
}

/** What one `storageKey` holds: its tabs, and a conversation for each. */
export class Session {
  readonly tabs: Store<Tabs>;
  /** The view in front, and what the app has asked of the views. */
  readonly view = new Store<{ mode?: "chat" | "workspace" | "cli"; wantsFocus?: boolean; code?: CodeRequest }>({});
  /** The threads with an unfinished turn. */
  readonly activity = new Store({ busy: [] as string[] });
  /** How many of the components that show this session can open the CLI tab. */
  panels = 0;
  readonly #conversations = new Map<string, Conversation>();

  constructor(
    private readonly name: string,
    public other?: OtherAgent,
  ) {
    const none: Tabs = { open: [], active: "", background: [], fresh: [] };
    // Another agent's threads cannot be read back, so its tabs are not saved.
    this.tabs = other ? new Store(none) : savedStore(`${name}:tabs`, none);
    if (!inBrowser) return;
    if (!this.tabs.get().active) this.tabs.set(blankTabs());
    onNotice((notice) => this.#receive(notice));
    // Browser tabs share one storage. The one in use saves again, so that a reload brings back its own chats.
    listen(window, "focus", () => this.tabs.patch({}));
  }

  get runtime(): AgentChatRuntime | undefined {
    return this.other?.runtime;
  }

  conversation(id: string): Conversation {
    let conversation = this.#conversations.get(id);
    if (!conversation) {
      const created = this.#create(id);
      created.state.subscribe(() => this.#noteActivity(id, isBusy(created.state.get())));
      this.#conversations.set(id, created);
      conversation = created;
    }
    return conversation;
  }

  #create(id: string): Conversation {
    const { other } = this;
    if (other) return new other.Conversation(id, savedDraft(`${this.name}:draft`), () => (this.other ?? other).runtime);
    const isFresh = this.tabs.get().fresh.includes(id);
    const onStart = (): void => this.tabs.patch({ fresh: without(this.tabs.get().fresh, id) });
    return new ServerConversation(id, savedDraft(`${this.name}:draft:${id}`), !isFresh, onStart);
  }

  #noteActivity(id: string, working: boolean): void {
    const { busy } = this.activity.get();
    if (busy.includes(id) !== working) this.activity.set({ busy: working ? [...busy, id] : without(busy, id) });
  }

  #receive(notice: Notice): void {
    if (notice.type === "reset") {
      this.#conversations.clear();
      this.activity.set({ busy: [] });
      this.tabs.set(blankTabs());
    }
    for (const conversation of this.#conversations.values()) {
      if (!(conversation instanceof ServerConversation)) continue;
      if (notice.type === "thread" && notice.id === conversation.id) conversation.refresh(true);
      if (notice.type === "ready") {
        conversation.refresh();
        const status = conversation.state.get().problem?.status;
        if (status === 0 || status === 401) conversation.state.patch({ problem: undefined });
      }
    }
  }

  /** Whether a tab has had nothing sent from it or typed in it. */
  #isBlank(id: string): boolean {
    const { state, draft } = this.conversation(id);
    const { turns, uploads } = state.get();
    return this.tabs.get().fresh.includes(id) && !turns.length && !uploads.length && isEmpty(draft.get());
  }

  /** Brings a thread to the front, in place of a blank tab if that is what shows. */
  open(id: string): void {
    const { open, active, background } = this.tabs.get();
    const kept = open.includes(id) ? open : [...(this.#isBlank(active) ? without(open, active) : open), id];
    this.#setTabs({ open: kept, active: id, background: without(background, id) });
  }

  /** Starts a thread, in front or in the runs tray, and returns its id. */
  create(inBackground = false): string {
    const { active, fresh, background } = this.tabs.get();
    if (!inBackground && this.#isBlank(active)) return active;
    const id = newId();
    this.tabs.patch({ fresh: [...fresh, id], background: inBackground ? [...background, id] : background });
    if (!inBackground) this.open(id);
    return id;
  }

  /** Closes a tab, or takes a run out of the tray. The thread stays in the history, and its run goes on. */
  close(id: string): void {
    const { open, active, background, fresh } = this.tabs.get();
    const rest = without(open, id);
    const next = id === active ? rest[Math.max(open.indexOf(id) - 1, 0)] : active;
    const blank = blankTabs();
    this.#setTabs({
      background: without(background, id),
      ...(next
        ? { open: rest, active: next }
        : { open: blank.open, active: blank.active, fresh: [...fresh, blank.active] }),
    });
    if (fresh.includes(id)) this.forgetDraft(id);
    this.#conversations.delete(id);
    this.#noteActivity(id, false);
  }

  forgetDraft(id: string): void {
    forgetSaved(`${this.name}:draft:${id}`);
  }

  #setTabs(change: Partial<Tabs>): void {
    const tabs = { ...this.tabs.get(), ...change };
    const fresh = tabs.fresh.filter((id) => tabs.open.includes(id) || tabs.background.includes(id));
    this.tabs.set({ ...tabs, fresh });
  }

  /** Shows the chat, with the caret in its composer. */
  focus(): void {
    this.view.patch({ mode: "chat", wantsFocus: true });
  }
}

const without = (ids: string[], id: string): string[] => ids.filter((other) => other !== id);

function blankTabs(): Tabs {
  const id = newId();
  return { open: [id], active: id, background: [], fresh: [id] };
}

const sessions = new Map<string, Session>();

export function sessionFor(storageKey = "default", other?: OtherAgent): Session {
  const name = `${personal()}${storageKey}${other ? `:${other.runtime.id}` : ""}`;
  const session = sessions.get(name) ?? new Session(name, other);
  session.other = other;
  if (inBrowser) sessions.set(name, session);
  return session;
}

/** The sessions on screen, oldest first. `sendToAgentChat` goes to the last. */
export const mounted = new Store({ sessions: [] as Session[] });

export const currentSession = (): Session => mounted.get().sessions.at(-1) ?? sessionFor();

export function mount(session: Session): () => void {
  mounted.set({ sessions: [...mounted.get().sessions, session] });
  return () => {
    const sessions = [...mounted.get().sessions];
    sessions.splice(sessions.lastIndexOf(session), 1);
    mounted.set({ sessions });
  };
}
