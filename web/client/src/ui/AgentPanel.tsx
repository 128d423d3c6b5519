import { lazy, type ReactNode, Suspense, useState } from "react";
import { useText } from "../config.ts";
import { connection } from "../server/connection.ts";
import { useSelected } from "../store.ts";
import { Surface } from "./AgentChatSurface.tsx";
import { type ChatProps, usePanelSession } from "./AssistantChat.tsx";
import { CliTab } from "./CliTab.tsx";
import { Guard, IconButton, moveBetweenTabs } from "./controls.tsx";
import { Isolated } from "./Isolated.tsx";
import { RunsTray } from "./RunsTray.tsx";

const WorkspaceTab = lazy(() => import("../workspace/WorkspaceTab.tsx"));

export interface AgentPanelProps extends ChatProps {
  /** The view in front at first. Default: `"chat"`. */
  defaultMode?: "chat" | "workspace" | "cli";
  className?: string;
  /** Adds a close button. */
  onCollapse?: () => void;
  isFullscreen?: boolean;
  /** Adds a full screen button. */
  onToggleFullscreen?: () => void;
}

/** The agent's views with no layout around them. It fills its parent. */
export function AgentPanel(props: AgentPanelProps): ReactNode {
  const { defaultMode = "chat", className, onCollapse, isFullscreen, onToggleFullscreen, ...chat } = props;
  const t = useText();
  const session = usePanelSession(chat.storageKey);
  const mode = useSelected(session.view, (view) => view.mode) ?? defaultMode;
  const hasTerminal = useSelected(connection, ({ server }) => !!server?.terminal);
  // Once opened, a view stays mounted, so that a program or an edit outlives a look at the chat.
  const [opened, setOpened] = useState([mode]);
  if (!opened.includes(mode)) setOpened([...opened, mode]);
  const hasCli = hasTerminal || mode === "cli" || defaultMode === "cli";

  const buttons = (
    <>
      {onToggleFullscreen && (
        <IconButton
          icon={isFullscreen ? "shrink" : "expand"}
          label={t(isFullscreen ? "exitFullscreen" : "enterFullscreen")}
          onClick={() => onToggleFullscreen()}
        />
      )}
      {onCollapse && <IconButton icon="close" label={t("close")} onClick={() => onCollapse()} />}
    </>
  );
  return (
    <Isolated layout="fill" className={className}>
      <div className="pane panel">
        <div className="header">
          <div className="tabs grow" role="tablist" aria-label={t("modes")} onKeyDown={moveBetweenTabs}>
            {(["chat", "workspace", "cli"] as const).slice(0, hasCli ? 3 : 2).map((each) => (
              <button
                key={each}
                type="button"
                role="tab"
                className="tab mode"
                aria-selected={each === mode}
                tabIndex={each === mode ? 0 : -1}
                onClick={() => session.view.patch({ mode: each })}
              >
                {t(each)}
              </button>
            ))}
          </div>
          {buttons}
        </div>
        <div className="pane" hidden={mode !== "chat"}>
          <Surface session={session} mode={isFullscreen ? "page" : "panel"} {...chat} />
          <RunsTray storageKey={chat.storageKey ?? "default"} />
        </div>
        {opened.includes("workspace") && (
          <div className="pane" hidden={mode !== "workspace"}>
            <Guard>
              <Suspense>
                <WorkspaceTab />
              </Suspense>
            </Guard>
          </div>
        )}
        {opened.includes("cli") && (
          <div className="pane" hidden={mode !== "cli"}>
            <CliTab session={session} />
          </div>
        )}
      </div>
    </Isolated>
  );
}
