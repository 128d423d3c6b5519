import { type ReactNode, useEffect, useEffectEvent } from "react";
import { AgentChatSurface, sendToAgentChat, useChatThreads } from "switchboard-agent/client";
import { useLocation, useParams } from "wouter";
import { useSuggestions } from "../shell/suggestions.ts";
import { Page } from "../ui/index.ts";

/** The address and the thread in front follow each other, so that a conversation can be linked to. */
function useThreadInAddress(): void {
  const { id } = useParams();
  const [, navigate] = useLocation();
  const { activeThreadId, threads, switchThread, isLoading } = useChatThreads();
  const open = useEffectEvent((id: string) => id !== activeThreadId && switchThread(id));
  useEffect(() => void (id && open(decodeURIComponent(id))), [id]);

  const path = `/chat/${encodeURIComponent(activeThreadId)}`;
  const isSaved = threads.some((thread) => thread.id === activeThreadId);
  const show = useEffectEvent((path: string, isSaved: boolean) => {
    if (isSaved || decodeURIComponent(id ?? "") !== activeThreadId)
      navigate(isSaved ? path : "/chat", { replace: true });
  });
  useEffect(() => void (isLoading || show(path, isSaved)), [path, isSaved, isLoading]);
}

/** Asks a question in a new thread, on this page. */
export function useAsk(): (message: string) => void {
  const [, navigate] = useLocation();
  return (message) => {
    sendToAgentChat({ message, newTab: true, openSidebar: false });
    navigate("/chat");
  };
}

export function Chat(): ReactNode {
  useThreadInAddress();
  return (
    <Page title="Chat" layout="fill">
      <AgentChatSurface mode="page" suggestions={useSuggestions()} dynamicSuggestions={false} />
    </Page>
  );
}
