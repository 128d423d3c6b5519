import { type ReactNode, useEffect } from "react";
import { currentSession, mounted, type Session, sessionFor } from "../chat/session.ts";
import { sidebarChoice } from "../chat/sidebar-state.ts";
import { useText } from "../config.ts";
import { connect } from "../server/connection.ts";
import type { Status } from "../server/wire.ts";
import { useSelected, useStore } from "../store.ts";
import type { Strings } from "../strings.ts";
import { IconButton } from "./controls.tsx";
import { Icon, type IconName } from "./Icon.tsx";
import { Isolated } from "./Isolated.tsx";
import { useThreadTitle } from "./ThreadTabs.tsx";

const LOOK: Record<Status, [IconName, keyof Strings]> = {
  queued: ["spinner", "working"],
  running: ["spinner", "working"],
  waiting: ["clock", "waiting"],
  done: ["check", "done"],
  failed: ["alert", "failed"],
  stopped: ["close", "stopped"],
};

/** Lists the runs that were sent with `background: true`. It shows nothing while there are none. */
export function RunsTray({ className, storageKey }: { className?: string; storageKey?: string }): ReactNode {
  const t = useText();
  useStore(mounted);
  const session = storageKey ? sessionFor(storageKey) : currentSession();
  const { background } = useStore(session.tabs);
  const needsServer = background.length > 0 && !session.runtime;
  useEffect(() => (needsServer ? connect() : undefined), [needsServer]);
  return (
    <Isolated layout="block" className={className}>
      {background.length > 0 && (
        <ul className="tray frame" aria-label={t("backgroundRuns")} aria-live="polite">
          {background.map((id) => (
            <Run key={id} id={id} session={session} />
          ))}
        </ul>
      )}
    </Isolated>
  );
}

function Run({ id, session }: { id: string; session: Session }): ReactNode {
  const t = useText();
  const conversation = session.conversation(id);
  const title = useThreadTitle(conversation);
  const draft = useSelected(conversation.draft, ({ text }) => text);
  const status = useSelected(conversation.state, ({ turns, problem, loading }) => {
    return turns.at(-1)?.status ?? (problem ? "failed" : loading ? "running" : "waiting");
  });
  const [icon, label] = LOOK[status];
  const open = (): void => {
    session.open(id);
    session.focus();
    sidebarChoice.patch({ open: true });
  };
  return (
    <li data-state={status}>
      <button type="button" className="entry grow" onClick={open}>
        <Icon name={icon} />
        <bdi className="clip grow">{draft || title}</bdi>
        <small className="muted">{t(label)}</small>
      </button>
      {icon === "spinner" ? (
        <IconButton icon="stop" label={t("stop")} onClick={() => conversation.attempt(() => conversation.stop())} />
      ) : (
        <IconButton icon="close" label={t("dismiss")} onClick={() => session.close(id)} />
      )}
    </li>
  );
}
