import { createElement, type ReactNode, useEffect, useRef, useState, useSyncExternalStore } from "react";
import { listen } from "../browser.ts";
import type { Session } from "../chat/session.ts";
import { sidebarChoice, sidebarView } from "../chat/sidebar-state.ts";
import { useText } from "../config.ts";
import { mcpHost } from "../mcp/host.ts";
import { useSelected, useStore } from "../store.ts";
import { AgentPanel } from "./AgentPanel.tsx";
import { Toggle } from "./AgentToggleButton.tsx";
import { type ChatProps, usePanelSession } from "./AssistantChat.tsx";
import { onEscape } from "./controls.tsx";
import { Isolated, useBrowserLayoutEffect } from "./Isolated.tsx";
import { MIN_WIDTH, ResizeHandle } from "./ResizeHandle.tsx";

const DESKTOP_WIDTH = 768;
const MIN_PAGE_WIDTH = 320;
const MAX_QUOTE = 20_000;

export interface AgentSidebarProps extends ChatProps {
  /** The app. */
  children?: ReactNode;
  /** In pixels. A width that the person has dragged to wins. Default: 380. */
  defaultSidebarWidth?: number;
  /** Default: `"right"`. */
  position?: "left" | "right";
  /** Whether it starts open on a desktop, until the person has opened or closed it. Default: false. */
  defaultOpen?: boolean;
}

const onResize = (listener: () => void): (() => void) => listen(window, "resize", listener);

/** The style of a box that fills its parent, and lays the app out as that parent did. */
function standIn({ parentElement }: HTMLElement): string {
  const { display } = getComputedStyle(parentElement ?? document.body);
  // Beside other children of a grid, it is one cell.
  const isAlone = parentElement?.childElementCount === 2;
  return display.includes("flex") || (display.includes("grid") && isAlone)
    ? "display:inherit;flex-flow:inherit;grid:inherit;gap:inherit;place-items:inherit;place-content:inherit;" +
        "flex:1;place-self:stretch;min-width:0;min-height:0;grid-area:1/1/-1/-1"
    : "display:block;min-width:0;height:100%";
}

function focused(): HTMLElement | undefined {
  const element = document.activeElement;
  return (element?.shadowRoot?.activeElement ?? element ?? undefined) as HTMLElement | undefined;
}

function selectedText(): string {
  const field = focused();
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return `${getSelection()}`;
  return field.type === "password" ? "" : field.value.slice(field.selectionStart ?? 0, field.selectionEnd ?? 0);
}

/** Cmd/Ctrl-I opens the chat with the selected text attached. In a rich text editor it still means italics. */
function listenForShortcut(session: Session): () => void {
  return listen<KeyboardEvent>(window, "keydown", (event) => {
    const isShortcut =
      (event.metaKey || event.ctrlKey) && !event.shiftKey && !event.altKey && event.key?.toLowerCase() === "i";
    if (!isShortcut || event.defaultPrevented || focused()?.isContentEditable) return;
    event.preventDefault();
    const selected = selectedText().trim();
    const quote = selected.length > MAX_QUOTE ? `${selected.slice(0, MAX_QUOTE)}… (cut short)` : selected;
    if (quote) session.conversation(session.tabs.get().active).draft.patch({ quote });
    sidebarChoice.patch({ open: true });
    session.focus();
  });
}

/** Wraps the app, and puts the agent beside it: over it on a phone, and in full screen. An MCP host has its own. */
export function AgentSidebar(props: AgentSidebarProps): ReactNode {
  return mcpHost() ? props.children : <Sidebar {...props} />;
}

function Sidebar(props: AgentSidebarProps): ReactNode {
  const { children, defaultSidebarWidth = 380, position = "right", defaultOpen = false, ...chat } = props;
  const t = useText();
  const session = usePanelSession(chat.storageKey);
  const choice = useStore(sidebarChoice);
  const hasToggle = useSelected(sidebarView, ({ toggles }) => toggles > 0);
  const viewport = useSyncExternalStore(
    onResize,
    () => innerWidth,
    () => 0,
  );
  const isDesktop = viewport >= DESKTOP_WIDTH;
  const open = choice.open ?? (defaultOpen && isDesktop);
  const fullscreen = isDesktop && !!choice.fullscreen;
  const covers = open && (!isDesktop || fullscreen);
  const max = viewport - MIN_PAGE_WIDTH;
  const width = Math.max(MIN_WIDTH, Math.min(choice.width ?? defaultSidebarWidth, max));
  // Once opened, the panel stays mounted, and with it the terminal and the place in the thread.
  const [wasOpen, setWasOpen] = useState(false);
  if (open && !wasOpen) setWasOpen(true);

  const page = useRef<HTMLElement>(null);
  const opener = useRef<HTMLElement>(undefined);
  useEffect(() => listenForShortcut(session), [session]);
  useBrowserLayoutEffect(() => {
    sidebarView.patch({ open });
    if (open) opener.current = focused();
  }, [open]);
  useBrowserLayoutEffect(() => {
    if (!page.current) return;
    page.current.inert = covers;
    // Set here, not rendered: a strict content security policy refuses a `style` attribute that came from a server.
    page.current.style.cssText =
      open && isDesktop
        ? `${standIn(page.current)};margin-${position}:${width}px;--switchboard-inset:${width}px`
        : "display:contents";
  }, [open, covers, isDesktop, position, width]);

  const close = (): void => {
    sidebarChoice.patch({ open: false, fullscreen: false });
    requestAnimationFrame(() => opener.current?.focus({ preventScroll: true }));
  };
  const toggleFullscreen = (): void => sidebarChoice.patch({ fullscreen: !fullscreen });

  return (
    <>
      {createElement("switchboard-page", { ref: page }, children)}
      <Isolated layout="none">
        {wasOpen && (
          // biome-ignore lint/a11y/noStaticElementInteractions lint/a11y/useAriaPropsSupportedByRole: its role is computed
          <div
            className={`sidebar ${position}`}
            role={covers ? "dialog" : "complementary"}
            aria-modal={covers || undefined}
            aria-label={t("agent")}
            hidden={!open}
            style={{ width: covers ? "100%" : width }}
            onKeyDown={onEscape(fullscreen ? toggleFullscreen : close)}
          >
            <AgentPanel
              {...chat}
              onCollapse={close}
              isFullscreen={fullscreen}
              onToggleFullscreen={isDesktop ? toggleFullscreen : undefined}
            />
            {!covers && (
              <ResizeHandle
                position={position}
                width={width}
                max={max}
                onResize={(width) => sidebarChoice.patch({ width })}
              />
            )}
          </div>
        )}
        {!hasToggle && <Toggle className={`launcher ${position}`} />}
      </Isolated>
    </>
  );
}
