import { Copy } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { Button } from "./Button.tsx";
import { toast } from "./toast.tsx";

export type Tone = "success" | "warning" | "danger" | "accent";

export function Badge({ tone, children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function Avatar({ email }: { email: string }): ReactNode {
  const hue = [...email].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  return (
    <span className="avatar" aria-hidden data-letter={[...email][0]} style={{ color: `oklch(0.6 0.14 ${hue})` }} />
  );
}

export function Person({ email }: { email: string }): ReactNode {
  return (
    <span className="person">
      <Avatar email={email} />
      <span className="clip">{email}</span>
    </span>
  );
}

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

function fromNow(at: number): string {
  const minutes = Math.round((at - Date.now()) / 60_000);
  const size = Math.abs(minutes);
  if (size < 1) return "Just now";
  if (size < 60) return relative.format(minutes, "minute");
  if (size < 24 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return size <= 7 * 24 * 60 ? relative.format(Math.round(minutes / 1440), "day") : day.format(at);
}

/** A time in milliseconds since 1970, as "5m ago", or in full. */
export function Time({ at, full }: { at: number; full?: boolean }): ReactNode {
  return (
    <time dateTime={new Date(at).toISOString()} title={exact.format(at)}>
      {full ? exact.format(at) : fromNow(at)}
    </time>
  );
}

/** Text as it is, and anything else as indented JSON. */
export function Code({ value }: { value: unknown }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <pre className="code" tabIndex={0}>
      {typeof value === "string" ? value : JSON.stringify(value, null, 2)}
    </pre>
  );
}

/** A link, a token or a command, with a button that copies it. */
export function Copyable({ label, value }: { label: string; value: string }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const copy = async (): Promise<void> => {
    input.current?.select();
    // A page served over plain HTTP has no `clipboard`.
    await (navigator.clipboard?.writeText(value) ?? document.execCommand("copy"));
    toast("Copied");
  };
  return (
    <div className="copyable">
      <input ref={input} aria-label={label} value={value} readOnly onFocus={({ target }) => target.select()} />
      <Button icon={Copy} onClick={copy}>
        Copy
      </Button>
    </div>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
