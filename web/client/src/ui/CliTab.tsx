import { lazy, type ReactNode, Suspense } from "react";
import type { Session } from "../chat/session.ts";
import { useText } from "../config.ts";
import { connection } from "../server/connection.ts";
import { useSelected, useStore } from "../store.ts";
import { Fields } from "./CallCard.tsx";
import { CopyButton, Guard } from "./controls.tsx";
import { Icon } from "./Icon.tsx";

const Terminal = lazy(() => import("./Terminal.tsx"));

/** The terminal, or why there is none. A request that cannot go to it stays on screen. */
export function CliTab({ session }: { session: Session }): ReactNode {
  const t = useText();
  const { server, problem } = useStore(connection);
  const code = useSelected(session.view, (view) => view.code);
  const loading = (
    <div className="empty">
      <Icon name="spinner" label={t("loading")} />
    </div>
  );
  if (!server && !problem) return loading;
  if (server?.terminal?.length) {
    return (
      <Guard>
        <Suspense fallback={loading}>
          <Terminal programs={server.terminal} session={session} />
        </Suspense>
      </Guard>
    );
  }
  return (
    <div className="empty column" role="status">
      <p className="muted">{server ? t(server.terminal ? "terminalEmpty" : "terminalOff") : problem?.message}</p>
      {code && (
        <div className="frame unsent">
          <div className="bar">
            <span className="grow">{t("notSent")}</span>
            <CopyButton value={code.message} label={t("copy")} />
          </div>
          <Fields value={code.message} />
        </div>
      )}
    </div>
  );
}
