import { newId } from "../browser.ts";
import { text } from "../config.ts";
import { AgentError, toAgentError } from "../server/http.ts";
import type { Answer, Feedback } from "../server/wire.ts";
import { Store } from "../store.ts";
import { type ChatFile, type Content, type Draft, isSame, joined, noContent, takeBack } from "./draft.ts";
import { emptyReply, isOver, type Question, type Reply } from "./fold.ts";

const MAX_FILE_MB = 10;
const MAX_FILES = 10;

/** A person's message and the agent's reply. */
export interface Turn extends Reply {
  /** Stays the same from the moment the message is typed. */
  key: string;
  /** Missing until the server has the message. */
  runId?: string;
  message: string;
  context?: string;
  files: ChatFile[];
  isRetry?: boolean;
  feedback?: Feedback | null;
}

export interface ConversationState {
  title?: string;
  turns: Turn[];
  loading?: boolean;
  /** The cursor of the turns before these. */
  earlier?: string | null;
  /** Files on their way up. */
  uploads: File[];
  problem?: AgentError;
}

export const isBusy = ({ turns }: ConversationState): boolean => turns.some((turn) => !isOver(turn));

/** One thread, with its draft. A subclass knows where the agent is. */
export abstract class Conversation {
  readonly state = new Store<ConversationState>({ turns: [], uploads: [] });

  constructor(
    readonly id: string,
    readonly draft: Store<Draft>,
  ) {}

  /** Hands a message to the agent, and resolves once the agent has it. */
  protected abstract deliver(turn: Turn): Promise<void>;
  protected abstract upload(file: File): Promise<ChatFile>;
  abstract stop(): Promise<void>;
  abstract retry(turn: Turn): Promise<void>;
  abstract answer(question: Question, answer: Answer): Promise<void>;
  /** Keeps the thread live while it is on screen, until the result is called. */
  watch?(): () => void;
  /** Reads the thread again. */
  refresh?(): void;
  loadEarlier?(): Promise<void>;
  rate?(turn: Turn, feedback: Feedback | null): Promise<void>;

  /** Runs something that the person asked for, and shows why if it fails. */
  async attempt(work: () => Promise<unknown> | undefined): Promise<boolean> {
    this.state.patch({ problem: undefined });
    try {
      await work();
      return true;
    } catch (error) {
      this.state.patch({ problem: toAgentError(error) });
      return false;
    }
  }

  /** Sends what is in the composer. */
  submit(): Promise<void> {
    const { unsent, ...content } = this.draft.get();
    // Whatever else came back to the composer has been changed or removed by now.
    this.draft.patch({ unsent: unsent.filter((message) => !message.returned || isSame(message, content)) });
    return this.send(content);
  }

  /** Shows the message at once. If it cannot be sent, it goes back to the composer. */
  async send(content: Content): Promise<void> {
    const draft = this.draft.get();
    const turnId = draft.unsent.find((message) => isSame(message, content))?.turnId ?? newId();
    const message = { ...content, turnId };
    const others = (): Draft["unsent"] => this.draft.get().unsent.filter((other) => other.turnId !== turnId);
    this.draft.patch({ ...(isSame(draft, content) && noContent), unsent: [...others(), message] });
    const turn: Turn = {
      ...emptyReply,
      key: turnId,
      status: isBusy(this.state.get()) ? "queued" : "running",
      message: content.text,
      context: joined(content.context, content.quote && `The user selected this text on the page:\n${content.quote}`),
      files: content.files,
    };
    this.setTurns((turns) => (turns.some(({ key }) => key === turnId) ? turns : [...turns, turn]));
    if (await this.attempt(() => this.deliver(turn))) {
      this.draft.patch({ unsent: others() });
    } else {
      this.setTurns((turns) => turns.filter((other) => other.key !== turnId || other.runId));
      takeBack(this.draft, message);
    }
  }

  async attach(files: File[]): Promise<void> {
    this.state.patch({ problem: undefined });
    await Promise.all(files.map((file) => this.#attachOne(file)));
  }

  async #attachOne(file: File): Promise<void> {
    const { uploads } = this.state.get();
    try {
      if (file.size > MAX_FILE_MB << 20) throw new Error(text("tooLarge", { limit: MAX_FILE_MB }));
      if (uploads.length + this.draft.get().files.length >= MAX_FILES) {
        throw new Error(text("tooManyFiles", { limit: MAX_FILES }));
      }
      this.state.patch({ uploads: [...uploads, file] });
      const attached = await this.upload(file);
      this.draft.patch({ files: [...this.draft.get().files, attached] });
    } catch (error) {
      const { message: reason, status } = toAgentError(error);
      this.state.patch({ problem: new AgentError(text("uploadFailed", { name: file.name, reason }), status) });
    }
    this.state.patch({ uploads: this.state.get().uploads.filter((other) => other !== file) });
  }

  protected setTurns(change: (turns: Turn[]) => Turn[]): void {
    this.state.patch({ turns: change(this.state.get().turns) });
  }

  protected updateTurn(key: string, change: (turn: Turn) => Turn): void {
    this.setTurns((turns) => turns.map((turn) => (turn.key === key ? change(turn) : turn)));
  }
}
