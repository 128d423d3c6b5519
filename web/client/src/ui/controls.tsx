import { type ButtonHTMLAttributes, Component, type KeyboardEvent, type ReactNode, useEffect, useState } from "react";
import { text, useText } from "../config.ts";
import { Icon, type IconName } from "./Icon.tsx";

type ButtonProps = ButtonHTMLAttributes<HTMLButtonElement>;

export function Button({ className = "", ...props }: ButtonProps): ReactNode {
  return <button type="button" className={`button ${className}`} {...props} />;
}

export function IconButton({
  icon,
  label,
  className = "",
  ...props
}: ButtonProps & { icon: IconName; label: string }): ReactNode {
  return (
    <button type="button" className={`icon-button ${className}`} aria-label={label} title={label} {...props}>
      <Icon name={icon} />
    </button>
  );
}

export function CopyButton({ value, label }: { value: string; label: string }): ReactNode {
  const t = useText();
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), 1500) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);
  // A page served over plain HTTP has no clipboard.
  if (!navigator.clipboard) return null;
  const copy = (): Promise<void> => navigator.clipboard.writeText(value).then(() => setCopied(true));
  return <IconButton icon={copied ? "check" : "copy"} label={copied ? t("copied") : label} onClick={copy} />;
}

/** A box that may scroll, and so must be reachable by keyboard. */
export function Scroller({ className = "", children }: { className?: string; children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari gives no focus to a scrolling box without it
    <div className={`scroller ${className}`} tabIndex={0}>
      {children}
    </div>
  );
}

/** A ref for a field that appears because the person asked for it. */
export function takeFocus(element: HTMLElement | null): void {
  element?.focus();
}

/** For a control in the transcript that is about to go: the keyboard's place would go with it. */
export function leaveFocusInLog(control: Element): void {
  control.closest<HTMLElement>("[role=log]")?.focus({ preventScroll: true });
}

/** An input method's Enter picks a word. Safari sends it after `compositionend`, marked only by key code 229. */
export function isComposing({ nativeEvent }: KeyboardEvent): boolean {
  return nativeEvent.isComposing || nativeEvent.keyCode === 229;
}

/** A key handler that takes Escape for itself, so that only the innermost thing closes. */
export function onEscape(close: () => void): (event: KeyboardEvent) => void {
  return (event) => {
    if (event.key !== "Escape" || isComposing(event)) return;
    event.stopPropagation();
    close();
  };
}

/** Arrow keys, Home and End for a `tablist`. */
export function moveBetweenTabs(event: KeyboardEvent<HTMLElement>): void {
  const tabs = [...event.currentTarget.querySelectorAll<HTMLElement>("[role=tab]")];
  const at = tabs.indexOf(event.target as HTMLElement);
  const step = getComputedStyle(event.currentTarget).direction === "rtl" ? -1 : 1;
  const to = { ArrowRight: at + step, ArrowLeft: at - step, Home: 0, End: -1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  const tab = tabs.at(to % tabs.length);
  tab?.focus();
  tab?.click();
}

/** Keeps a renderer that throws, or a chunk that does not load, from taking the app down. */
export class Guard extends Component<{ children?: ReactNode }, { failed: boolean }> {
  override state = { failed: false };

  static getDerivedStateFromError(): { failed: boolean } {
    return { failed: true };
  }

  override render(): ReactNode {
    return this.state.failed ? <p className="muted">{text("cannotDraw")}</p> : this.props.children;
  }
}
