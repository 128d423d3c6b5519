import { useCallback, useEffect, useState } from "react";
import { config, text } from "../config.ts";
import { mcpHost } from "../mcp/host.ts";
import { connect } from "../server/connection.ts";
import { AgentError } from "../server/http.ts";
import { useSelected, useStore } from "../store.ts";
import { addToDraft } from "./draft.ts";
import { currentSession, mounted } from "./session.ts";
import { sidebarChoice } from "./sidebar-state.ts";

export interface AgentChatMessage {
  message: string;
  /** Reaches the model and is not shown. */
  context?: string;
  /** `false` only fills the composer. Default: the app's `submit` setting, or true. */
  submit?: boolean;
  /** Starts a new thread. */
  newTab?: boolean;
  /** Runs in a new thread that takes no focus and shows in `<RunsTray>`. */
  background?: boolean;
  /** Default: true. */
  openSidebar?: boolean;
  /** `"code"` goes to the CLI tab. Default: `"content"`. */
  type?: "content" | "code";
}

/** Sends a message to the chat on this page, or its MCP host's. Returns the id of its tab, which is also its thread's id. */
export function sendToAgentChat(request: AgentChatMessage): string {
  const { message, context, newTab, background = false, openSidebar = true, type } = request;
  const submit = request.submit ?? config.get().submit ?? true;
  const host = mcpHost();
  if (host) {
    host.say(message, context, submit).catch((error: Error) => console.error(`sendToAgentChat: ${error.message}`));
    return "host";
  }
  const session = currentSession();
  const isCode = type === "code";
  if (isCode && session.panels) {
    session.view.patch({ mode: "cli", code: { message, context, submit } });
    if (openSidebar) sidebarChoice.patch({ open: true });
    return "cli";
  }
  const id = newTab || background ? session.create(background) : session.tabs.get().active;
  const conversation = session.conversation(id);
  const content = { text: message, context, files: [] };
  if (isCode) conversation.state.patch({ problem: new AgentError(text("terminalAbsent"), 400) });
  if (submit && !isCode) void conversation.send(content);
  else addToDraft(conversation.draft, content);
  if (!background && openSidebar) {
    sidebarChoice.patch({ open: true });
    session.focus();
  }
  return id;
}

/** `sendToAgentChat`, and whether the agent is at work in the tab in front or in one that this hook sent to. */
export function useSendToAgentChat(): { send: (message: AgentChatMessage) => string; isGenerating: boolean } {
  useStore(mounted);
  const session = currentSession();
  const [sent, setSent] = useState<string[]>([]);
  const { active } = useStore(session.tabs);
  const isGenerating = useSelected(session.activity, ({ busy }) =>
    busy.some((id) => id === active || sent.includes(id)),
  );
  useEffect(() => (isGenerating && !session.runtime ? connect() : undefined), [isGenerating, session]);
  const send = useCallback((message: AgentChatMessage) => {
    const id = sendToAgentChat(message);
    setSent((ids) => (ids.includes(id) ? ids : [...ids, id]));
    return id;
  }, []);
  return { send, isGenerating };
}
