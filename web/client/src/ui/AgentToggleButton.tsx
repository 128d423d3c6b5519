import type { ReactNode } from "react";
import { currentSession } from "../chat/session.ts";
import { sidebarChoice, sidebarView } from "../chat/sidebar-state.ts";
import { useText } from "../config.ts";
import { mcpHost } from "../mcp/host.ts";
import { useSelected } from "../store.ts";
import { IconButton } from "./controls.tsx";
import { Isolated, useBrowserLayoutEffect } from "./Isolated.tsx";

export function Toggle({ className }: { className: string }): ReactNode {
  const t = useText();
  const open = useSelected(sidebarView, (view) => view.open);
  const toggle = (): void => {
    sidebarChoice.patch({ open: !open });
    if (!open) currentSession().view.patch({ wantsFocus: true });
  };
  return <IconButton icon="chat" className={className} label={t("toggle")} aria-expanded={open} onClick={toggle} />;
}

/** Opens and closes the sidebar. It can be anywhere in the page, and replaces the sidebar's own floating button. */
export function AgentToggleButton({ className }: { className?: string }): ReactNode {
  useBrowserLayoutEffect(() => {
    sidebarView.patch({ toggles: sidebarView.get().toggles + 1 });
    return () => sidebarView.patch({ toggles: sidebarView.get().toggles - 1 });
  }, []);
  if (mcpHost()) return null;
  return (
    <Isolated layout="inline" className={className}>
      <Toggle className="toggle" />
    </Isolated>
  );
}
