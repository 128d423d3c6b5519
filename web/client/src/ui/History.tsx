import { type ReactNode, useState } from "react";
import { type ChatThreads, useChatThreads } from "../chat/threads.ts";
import { useText } from "../config.ts";
import { toAgentError } from "../server/http.ts";
import type { Thread } from "../server/wire.ts";
import { Button, IconButton, onEscape, takeFocus } from "./controls.tsx";
import { Icon } from "./Icon.tsx";

interface HistoryProps {
  storageKey?: string;
  /** The list covers the chat, so it takes the focus and Escape closes it. */
  covers: boolean;
  onClose(): void;
}

export function History({ storageKey, covers, onClose }: HistoryProps): ReactNode {
  const t = useText();
  const [search, setSearch] = useState("");
  const [failure, setFailure] = useState<string>();
  const history = useChatThreads({ storageKey, search });
  const { threads, isLoading, loadMore } = history;
  const error = failure ?? history.error?.message;
  return (
    <nav className="history" aria-label={t("history")} onKeyDown={covers ? onEscape(onClose) : undefined}>
      <label className="field">
        <Icon name="search" />
        <input
          type="search"
          ref={covers ? takeFocus : undefined}
          value={search}
          maxLength={200}
          aria-label={t("searchChats")}
          placeholder={t("searchChats")}
          onChange={({ target }) => setSearch(target.value)}
        />
      </label>
      {error && (
        <div className="notice" role="alert">
          {error}
        </div>
      )}
      <div className="scroller grow">
        <ul>
          {threads.map((thread) => (
            <Entry key={thread.id} thread={thread} history={history} onOpen={onClose} onFailure={setFailure} />
          ))}
        </ul>
        {!threads.length && !error && (
          <p className="muted">{t(isLoading ? "loading" : search ? "noMatches" : "noChats")}</p>
        )}
        {loadMore && (
          <Button className="quiet" onClick={loadMore}>
            {t("showMore")}
          </Button>
        )}
      </div>
    </nav>
  );
}

/** What a thread is tagged with, by where it began. */
const PLATFORMS: Record<string, string> = {
  slack: "Slack",
  email: "Email",
  telegram: "Telegram",
  whatsapp: "WhatsApp",
};

function when(time: number): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: "short" } : { month: "short", day: "numeric" });
}

interface EntryProps {
  thread: Thread;
  history: ChatThreads;
  onOpen(): void;
  onFailure(message: string | undefined): void;
}

function Entry({ thread: { id, title, surface, updatedAt }, history, onOpen, onFailure }: EntryProps): ReactNode {
  const t = useText();
  // "back": an edit has ended, and the focus returns to the entry.
  const [mode, setMode] = useState<"rename" | "delete" | "back">();
  const back = (): void => setMode("back");
  const change = (work: Promise<void>): void => {
    onFailure(undefined);
    work.then(back, (error) => onFailure(toAgentError(error).message));
  };
  if (mode === "rename") {
    return (
      <li>
        <form
          className="field grow"
          onKeyDown={onEscape(back)}
          onSubmit={(event) => {
            event.preventDefault();
            change(history.renameThread(id, `${new FormData(event.currentTarget).get("title")}`));
          }}
        >
          <input
            name="title"
            ref={takeFocus}
            defaultValue={title}
            required
            maxLength={200}
            autoComplete="off"
            aria-label={t("chatTitle")}
            onFocus={({ target }) => target.select()}
          />
          <IconButton type="submit" icon="check" label={t("rename")} />
          <IconButton icon="close" label={t("cancel")} onClick={back} />
        </form>
      </li>
    );
  }
  if (mode === "delete") {
    return (
      <li className="confirm" onKeyDown={onEscape(back)}>
        <span className="grow">{t("confirmDelete")}</span>
        <Button className="danger" onClick={() => change(history.deleteThread(id))}>
          {t("delete")}
        </Button>
        <button type="button" className="button" ref={takeFocus} onClick={back}>
          {t("cancel")}
        </button>
      </li>
    );
  }
  const open = (): void => {
    history.switchThread(id);
    onOpen();
  };
  return (
    <li data-current={id === history.activeThreadId}>
      <button
        type="button"
        className="entry grow"
        ref={mode ? takeFocus : undefined}
        aria-current={id === history.activeThreadId}
        onClick={open}
      >
        <bdi className="clip grow">{title || t("newChat")}</bdi>
        {PLATFORMS[surface] && <span className="badge">{PLATFORMS[surface]}</span>}
        <small className="muted">{when(updatedAt)}</small>
      </button>
      <IconButton icon="edit" label={t("rename")} onClick={() => setMode("rename")} />
      <IconButton icon="trash" label={t("delete")} onClick={() => setMode("delete")} />
    </li>
  );
}
