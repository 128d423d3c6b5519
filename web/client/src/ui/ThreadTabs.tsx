import { type ReactNode, useEffect, useRef } from "react";
import type { Conversation } from "../chat/conversation.ts";
import type { Session } from "../chat/session.ts";
import { useText } from "../config.ts";
import { useSelected, useStore } from "../store.ts";
import { moveBetweenTabs } from "./controls.tsx";
import { Icon } from "./Icon.tsx";

/** The title of a thread that may not be on screen. */
export function useThreadTitle(conversation: Conversation): string {
  const t = useText();
  useEffect(() => conversation.refresh?.(), [conversation]);
  const title = useSelected(
    conversation.state,
    ({ title, turns, loading }) => title || turns[0]?.message || (loading && "…"),
  );
  return title || t("newChat");
}

export function ThreadTabs({ session, onSelect }: { session: Session; onSelect(): void }): ReactNode {
  const t = useText();
  const { open, active } = useStore(session.tabs);
  return (
    <div className="tabs grow" role="tablist" aria-label={t("openChats")} onKeyDown={moveBetweenTabs}>
      {open.map((id) => (
        <Tab
          key={id}
          id={id}
          session={session}
          selected={id === active}
          closable={open.length > 1}
          onSelect={onSelect}
        />
      ))}
    </div>
  );
}

interface TabProps {
  id: string;
  session: Session;
  selected: boolean;
  closable: boolean;
  onSelect(): void;
}

function Tab({ id, session, selected, closable, onSelect }: TabProps): ReactNode {
  const t = useText();
  const title = useThreadTitle(session.conversation(id));
  const busy = useSelected(session.activity, ({ busy }) => busy.includes(id));
  const tab = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const list = tab.current?.parentElement;
    if (!selected || !list || !tab.current) return;
    // `scrollIntoView` would also scroll the app's page.
    list.scrollBy(tab.current.getBoundingClientRect().left - list.getBoundingClientRect().left - 24, 0);
  }, [selected]);
  const close = (): void => {
    session.close(id);
    session.focus();
  };
  return (
    <button
      ref={tab}
      type="button"
      role="tab"
      className="tab"
      title={title}
      aria-selected={selected}
      aria-keyshortcuts="Delete"
      tabIndex={selected ? 0 : -1}
      onClick={({ target }) => {
        if ((target as Element).closest(".tab-close")) return close();
        session.open(id);
        onSelect();
      }}
      onKeyDown={({ key }) => (key === "Delete" || key === "Backspace") && close()}
    >
      {busy && !selected && <Icon name="spinner" />}
      <bdi className="clip">{title}</bdi>
      {closable && (
        <span className="tab-close" title={t("closeChat")} aria-hidden>
          <Icon name="close" />
        </span>
      )}
    </button>
  );
}
