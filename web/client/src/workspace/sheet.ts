import { styleSheet } from "../ui/Isolated.tsx";
import css from "./workspace.css?inline";

let sheet: CSSStyleSheet | undefined;

/** A ref that brings these parts' styles, which load with them, into the element's shadow root. */
export function withStyles(element: HTMLElement | null): void {
  const root = element?.getRootNode() as ShadowRoot | undefined;
  sheet ??= styleSheet(css);
  if (root?.adoptedStyleSheets && !root.adoptedStyleSheets.includes(sheet))
    root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
}
