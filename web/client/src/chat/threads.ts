import { useEffect, useState } from "react";
import { invoke } from "../server/actions.ts";
import { announce, connect, onNotice } from "../server/connection.ts";
import { type AgentError, toAgentError } from "../server/http.ts";
import type { Thread, ThreadPage } from "../server/wire.ts";
import { useStore } from "../store.ts";
import { sessionFor } from "./session.ts";

const PAGE = 30;
const TYPING_PAUSE_MS = 150;

export interface ChatThreads {
  /** The person's threads that match `search`, newest first. */
  threads: Thread[];
  isLoading: boolean;
  error?: AgentError;
  /** Missing once the list is complete. */
  loadMore?: () => void;
  activeThreadId: string;
  /** The threads that are open as tabs. */
  openThreadIds: string[];
  createThread(): string;
  switchThread(id: string): void;
  closeThread(id: string): void;
  renameThread(id: string, title: string): Promise<void>;
  deleteThread(id: string): Promise<void>;
}

async function readPages(query: string, pages: number, signal: AbortSignal): Promise<ThreadPage> {
  const list: ThreadPage = { threads: [], nextCursor: null };
  for (let page = 0; page === 0 || (page < pages && list.nextCursor); page++) {
    const next = await invoke<ThreadPage>(
      "search-threads",
      { query, limit: PAGE, cursor: list.nextCursor },
      { signal },
    );
    list.threads.push(...next.threads);
    list.nextCursor = next.nextCursor;
  }
  return list;
}

/** The person's chat history, kept current, and the tabs of the chat with the same `storageKey`. */
export function useChatThreads({
  storageKey,
  search = "",
}: {
  storageKey?: string;
  search?: string;
} = {}): ChatThreads {
  const session = sessionFor(storageKey);
  const tabs = useStore(session.tabs);
  const [more, setMore] = useState({ search, pages: 1 });
  const pages = more.search === search ? more.pages : 1;
  const [{ list, error }, setRead] = useState<{ list?: ThreadPage; error?: AgentError }>({});

  useEffect(connect, []);
  useEffect(() => {
    let reading: AbortController | undefined;
    const read = (): void => {
      reading?.abort();
      reading = new AbortController();
      const { signal } = reading;
      readPages(search.trim(), pages, signal).then(
        (list) => signal.aborted || setRead({ list }),
        (error) => signal.aborted || setRead(({ list }) => ({ list, error: toAgentError(error) })),
      );
    };
    const timer = setTimeout(read, search ? TYPING_PAUSE_MS : 0);
    const stop = onNotice(({ type }) => {
      if (type === "reset") setRead({});
      if (type === "thread" || type === "ready") read();
    });
    return () => {
      clearTimeout(timer);
      reading?.abort();
      stop();
    };
  }, [search, pages]);

  return {
    threads: list?.threads ?? [],
    isLoading: !list && !error,
    error,
    loadMore: list?.nextCursor ? () => setMore({ search, pages: pages + 1 }) : undefined,
    activeThreadId: tabs.active,
    openThreadIds: tabs.open,
    createThread: () => session.create(),
    switchThread: (id) => session.open(id),
    closeThread: (id) => session.close(id),
    async renameThread(id, title) {
      await invoke("rename-thread", { id, title });
      announce({ type: "thread", id });
    },
    async deleteThread(id) {
      await invoke("delete-thread", { id });
      session.close(id);
      session.forgetDraft(id);
      announce({ type: "thread", id });
    },
  };
}
