import type { ReactNode } from "react";
import type { Conversation } from "../chat/conversation.ts";
import { config, useText } from "../config.ts";
import { connection } from "../server/connection.ts";
import { apiUrl } from "../server/http.ts";
import { useSelected } from "../store.ts";
import { Button, IconButton } from "./controls.tsx";
import { Icon } from "./Icon.tsx";

/** What went wrong last, or else why the server cannot be heard. */
export function Problem({ conversation, usesServer }: { conversation: Conversation; usesServer: boolean }): ReactNode {
  const t = useText();
  const own = useSelected(conversation.state, (state) => state.problem);
  const lost = useSelected(connection, (state) => (usesServer ? state.problem : undefined));
  const onSignIn = useSelected(config, (settings) => settings.onSignIn);
  const problem = own ?? lost;
  if (!problem) return null;
  const isUnreachable = problem.message === t("unreachable");
  // A browser reports a refused origin as it does a server that is down. One that has answered is not refusing.
  const { origin } = location;
  const mayBeRefused = usesServer && !connection.get().server && new URL(apiUrl(""), origin).origin !== origin;
  return (
    <div className="notice" role="alert">
      <Icon name="alert" />
      <span className="grow">
        {isUnreachable && !own ? t("reconnecting") : problem.message}
        {isUnreachable && mayBeRefused && ` ${t("otherOrigin", { origin })}`}
      </span>
      {problem.status === 401 && onSignIn && <Button onClick={() => onSignIn()}>{t("signIn")}</Button>}
      {own && (
        <IconButton
          icon="close"
          label={t("dismiss")}
          onClick={() => conversation.state.patch({ problem: undefined })}
        />
      )}
    </div>
  );
}
