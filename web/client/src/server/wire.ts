export type Answer = "approved" | "rejected" | "happened" | "retry" | "skip" | "expired";
export type RunStatus = "queued" | "running" | "waiting" | "done" | "failed" | "stopped";
type Start = { id: string; tool: string; input: unknown };
type Done = { id: string; tool: string; result: unknown; isError?: boolean; unknown?: boolean; blocked?: boolean; stored?: boolean };
export type ChatEvent = { seq: number } & (
  | { type: "text"; text: string }
  | { type: "clear" }
  | ({ type: "tool_start" } & Start)
  | ({ type: "tool_done" } & Done)
  | ({ type: "child_tool_start"; parentId: string; app: string } & Start)
  | ({ type: "child_tool_done"; parentId: string; app: string } & Done)
  | ({ type: "approval_required"; app: string; decider: "requester" | "admin"; expiresAt: number } & Start)
  | ({ type: "outcome_unknown"; app: string; nextInput: unknown; expiresAt: number } & Start)
  | { type: "answered"; id: string; answer: Answer }
  | { type: "tripwire"; reason: string }
  | { type: "error"; error: string }
  | { type: "done"; status: RunStatus }
);
export type Attachment = { id: string; name: string; mediaType: string };
export type Feedback = { rating: "up" | "down"; comment?: string | null };
export type RunView = { id: string; status: RunStatus; message: string; retryOf?: string | null; createdAt: number; events: ChatEvent[]; attachments?: Attachment[]; feedback?: Feedback | null };
export type ThreadSummary = { id: string; title: string; surface: string; updatedAt: number };
export type ThreadList = { threads: ThreadSummary[]; nextCursor?: string | null };
export type ThreadPage = ThreadSummary & { runs: RunView[]; nextCursor?: string | null };
export type TabEvent =
  | { type: "ready"; personId: string; isAdmin: boolean; transcription: boolean; terminal?: string[] | null }
  | { type: "changed" }
  | { type: "thread"; id: string }
  | { type: "navigate"; path: string };
