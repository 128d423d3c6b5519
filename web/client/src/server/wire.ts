// Generated from the Rust types by `UPDATE_TYPES=1 cargo test --workspace wire_types`.

/** Some of a person's threads, newest first. */
export type ThreadPage = {
  /** The threads. */
  threads: Thread[];
  /** Leads to older ones, if there are any. */
  nextCursor: string | null;
};

/** A conversation. */
export type Thread = {
  /** Its id. */
  id: string;
  /** The start of its first message, unless it was renamed. */
  title: string;
  /** Where it began. */
  surface: string;
  /** When it last had a message or an answer. */
  updatedAt: number;
};

/** A thread, with some of its runs. */
export type ThreadView = {
  /** Its id. */
  id: string;
  /** The start of its first message, unless it was renamed. */
  title: string;
  /** Where it began. */
  surface: string;
  /** When it last had a message or an answer. */
  updatedAt: number;
  /** The runs, oldest first. */
  runs: ThreadRun[];
  /** Leads to earlier ones, if there are any. */
  nextCursor: string | null;
};

/** A message, and what has come of it. */
export type ThreadRun = {
  /** The run's id. */
  id: string;
  /** Its state. */
  status: Status;
  /** What the person wrote. */
  message: string;
  /** The files that they sent with it. */
  attachments?: Attachment[];
  /** The run that this one tries again. */
  retryOf?: string | null;
  /** What the person thought of the answer. */
  feedback?: Feedback | null;
  /** When it was sent. */
  createdAt: number;
  /** Its stream, as far as that is committed. */
  events: ChatEvent[];
};

/** The state of a run. */
export type Status = "queued" | "running" | "waiting" | "done" | "failed" | "stopped";

/** A file that came with a message. */
export type Attachment = {
  /** The id of its content. */
  id: string;
  /** The name that the sender gave it. */
  name: string;
  /** An image type, `application/pdf` or `text/plain`. */
  mediaType: string;
};

/** What a person thought of an answer. */
export type Feedback = {
  /** Their verdict. */
  rating: Rating;
  /** Their words. */
  comment?: string | null;
};

/** Thumbs up, or down. */
export type Rating = "up" | "down";

/** One event of a chat stream. */
export type ChatEvent = {
  /** Its position. Following the run from here gives no gap and no repeat. */
  seq: number;
} & ({
  type: "text";
  text: string;
} | {
  type: "clear";
} | {
  type: "tool_start";
} & ToolStart | {
  type: "tool_done";
} & ToolDone | {
  type: "child_tool_start";
  /** The call's id. */
  id: string;
  /** The action's name. */
  tool: string;
  /** Its input. */
  input: unknown;
  parentId: string;
  app: string;
} | {
  type: "child_tool_done";
  /** The call's id. */
  id: string;
  /** The action's name. */
  tool: string;
  /** Its result, or a message if it went wrong. */
  result: unknown;
  /** It went wrong. */
  isError?: boolean;
  /** It may have had its effect. */
  unknown?: boolean;
  /** It was not run, and the result is an earlier call's. */
  blocked?: boolean;
  /** The result is a preview. */
  stored?: boolean;
  parentId: string;
  app: string;
} | {
  type: "approval_required";
  id: string;
  tool: string;
  input: unknown;
  app: string;
  decider: Decider;
  preview?: Preview | null;
  expiresAt: number;
} | {
  type: "outcome_unknown";
  id: string;
  tool: string;
  input: unknown;
  app: string;
  nextInput: unknown;
  expiresAt: number;
} | {
  type: "answered";
  id: string;
  answer: Answer;
} | {
  type: "tripwire";
  reason: string;
} | {
  type: "error";
  error: string;
} | {
  type: "done";
  status: Status;
});

/** A call that has begun. */
export type ToolStart = {
  /** The call's id. */
  id: string;
  /** The action's name. */
  tool: string;
  /** Its input. */
  input: unknown;
};

/** A call that has ended. */
export type ToolDone = {
  /** The call's id. */
  id: string;
  /** The action's name. */
  tool: string;
  /** Its result, or a message if it went wrong. */
  result: unknown;
  /** It went wrong. */
  isError?: boolean;
  /** It may have had its effect. */
  unknown?: boolean;
  /** It was not run, and the result is an earlier call's. */
  blocked?: boolean;
  /** The result is a preview. */
  stored?: boolean;
};

/** Who approves a call. */
export type Decider = "requester" | "admin";

/** What a call would change. */
export type Preview = {
  /** The change in one line, with whatever about it the two texts do not show. */
  title: string;
  /** The target now, if it exists. */
  before: string | null;
  /** The target afterwards, unless it is deleted. */
  after: string | null;
};

/** How a question was closed. */
export type Answer = "approved" | "rejected" | "happened" | "retry" | "skip" | "expired";

/** One event of `GET /events`. */
export type TabEvent = {
  type: "ready";
  /** Who is signed in. */
  personId: string;
  /** Whether they can decide what is for an admin to decide. */
  isAdmin: boolean;
  /** Whether `/transcribe-voice` is set up. */
  transcription: boolean;
  /** The programs that the terminal can run, if it is open to this person. */
  terminal: string[] | null;
} | {
  type: "changed";
} | {
  type: "thread";
  /** Its id. */
  id: string;
} | {
  type: "navigate";
  /** A path of the tab's own site. */
  path: string;
};

/** A file that an app has for a person. */
export type ListedResource = {
  path: string;
  scope: Scope;
  version: number;
  summary: string;
  /** No other scope's takes its place. */
  applies: boolean;
};

/** Who a resource is for, from the widest to the narrowest. */
export type Scope = "workspace" | "shared" | "personal";

/** A file, with its text. */
export type ResourceFile = {
  path: string;
  scope: Scope;
  version: number;
  content: string;
};
