import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import type { Session } from "../chat/session.ts";
import { useText } from "../config.ts";
import { ActiveChat, type ChatProps, useSession } from "./AssistantChat.tsx";
import { IconButton } from "./controls.tsx";
import { History } from "./History.tsx";
import { Isolated } from "./Isolated.tsx";
import { ThreadTabs } from "./ThreadTabs.tsx";

/** From this width, a page has room for the history beside the chat. */
const WIDE = 860;

export interface AgentChatSurfaceProps extends ChatProps {
  /** `"page"` keeps the history beside the chat where there is room. Default: `"panel"`. */
  mode?: "panel" | "page";
  className?: string;
}

/** The chat with its tabs and history. It fills its parent. */
export function AgentChatSurface({ className, ...props }: AgentChatSurfaceProps): ReactNode {
  const session = useSession(props.storageKey);
  return (
    <Isolated layout="fill" className={className}>
      <Surface session={session} {...props} />
    </Isolated>
  );
}

type SurfaceProps = Omit<AgentChatSurfaceProps, "className"> & { session: Session };

export function Surface({ mode = "panel", ...props }: SurfaceProps): ReactNode {
  const t = useText();
  const { session } = props;
  const box = useRef<HTMLDivElement>(null);
  const [isWide, setIsWide] = useState(false);
  const [toggled, setToggled] = useState(false);
  useLayoutEffect(() => {
    const measure = (): void => setIsWide((box.current?.clientWidth ?? 0) >= WIDE);
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    measure();
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => session.view.subscribe(() => session.view.get().wantsFocus && setToggled(false)), [session]);

  const beside = mode === "page" && isWide;
  const covers = !beside && toggled;
  const history = <History storageKey={props.storageKey} covers={covers} onClose={() => session.focus()} />;
  const newChat = (): void => {
    session.create();
    session.focus();
  };
  return (
    <div className="surface" data-mode={mode} ref={box}>
      {beside && history}
      <div className="pane">
        <div className="header">
          <ThreadTabs session={session} onSelect={() => setToggled(false)} />
          <IconButton icon="plus" label={t("newChat")} onClick={newChat} />
          {!beside && (
            <IconButton icon="clock" label={t("history")} aria-pressed={covers} onClick={() => setToggled(!toggled)} />
          )}
        </div>
        {covers ? history : <ActiveChat {...props} />}
      </div>
    </div>
  );
}
