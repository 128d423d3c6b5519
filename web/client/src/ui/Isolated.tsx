import {
  createContext,
  createElement,
  type ReactNode,
  useCallback,
  useContext,
  useEffect,
  useId,
  useLayoutEffect,
  useState,
} from "react";
import { createPortal } from "react-dom";
import { inBrowser } from "../browser.ts";
import { config } from "../config.ts";
import { useSelected } from "../store.ts";
import css from "../styles/index.css?inline";
import { followPageTheme, pageTheme } from "./theme.ts";

/** React 18 warns of a layout effect that is rendered on a server. */
export const useBrowserLayoutEffect = inBrowser ? useLayoutEffect : useEffect;

/** A constructed sheet, unlike a `<style>` element, is allowed by a strict content security policy. */
export function styleSheet(source: string): CSSStyleSheet {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(source);
  return sheet;
}

let sheet: CSSStyleSheet | undefined;

/** Outside a shadow root, typing looks like keys pressed on the page, and would set off the app's shortcuts. */
function keepTypingInside(event: Event): void {
  const { ctrlKey, metaKey, target } = event as KeyboardEvent;
  if (!ctrlKey && !metaKey && (target as Element).matches("input, textarea")) event.stopPropagation();
}

function createShadow(host: HTMLElement): ShadowRoot {
  const root = host.attachShadow({ mode: "open" });
  sheet ??= styleSheet(css);
  root.adoptedStyleSheets = [sheet];
  for (const type of ["keydown", "keypress", "keyup"]) root.addEventListener(type, keepTypingInside);
  return root;
}

const Shadow = createContext<ShadowRoot | undefined>(undefined);

interface IsolatedProps {
  /** How the element takes up room in the page. */
  layout: "fill" | "block" | "inline" | "none";
  className?: string;
  children: ReactNode;
}

/** Renders in a shadow root, so that no style crosses in either direction. On a server it renders an empty element. */
export function Isolated(props: IsolatedProps): ReactNode {
  return useContext(Shadow) ? props.children : <Boundary {...props} />;
}

function Boundary({ layout, className, children }: IsolatedProps): ReactNode {
  const [root, setRoot] = useState<ShadowRoot>();
  const ref = useCallback((host: HTMLElement | null) => {
    if (host) setRoot(host.shadowRoot ?? createShadow(host));
  }, []);
  useBrowserLayoutEffect(followPageTheme, []);
  const followed = useSelected(pageTheme, ({ theme }) => theme);
  const theme = useSelected(config, ({ theme }) => theme) ?? followed;
  const content = (
    <Shadow.Provider value={root}>
      <div className="root" data-theme={theme}>
        {children}
      </div>
    </Shadow.Provider>
  );
  return createElement(
    "switchboard-agent",
    { ref, class: className, "data-layout": layout },
    root && createPortal(content, root),
  );
}

/** Shows the app's own components here while they stay in the page, where the app's styles reach them. */
export function FromApp({ children }: { children: ReactNode }): ReactNode {
  const root = useContext(Shadow);
  const name = useId();
  if (!root) return children;
  const content = (
    <Shadow.Provider value={undefined}>
      <div slot={name}>{children}</div>
    </Shadow.Provider>
  );
  return <slot name={name}>{createPortal(content, root.host)}</slot>;
}
