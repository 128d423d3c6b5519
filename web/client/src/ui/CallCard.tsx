import { memo, type ReactNode, useEffect, useState } from "react";
import type { Call } from "../chat/fold.ts";
import { useText } from "../config.ts";
import { request, toAgentError } from "../server/http.ts";
import { parseExact } from "../server/sse.ts";
import { ResultWidget } from "../widgets/renderers.tsx";
import { Button, Scroller } from "./controls.tsx";
import { Icon, type IconName } from "./Icon.tsx";

/** `send-email` and `sendEmail` as "Send email". */
export function toolTitle(tool: string): string {
  const words = tool
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[-_]+/g, " ")
    .trim();
  return words.charAt(0).toUpperCase() + words.slice(1).toLowerCase();
}

const LINE = 72;

/** JSON, with whatever fits on a line kept on one. */
function pretty(value: unknown, indent = ""): string {
  const line = JSON.stringify(value) ?? "";
  if (line.length <= LINE || typeof value !== "object" || !value) return line;
  const isList = Array.isArray(value);
  const items = Object.entries(value).map(
    ([name, item]) => `${indent}  ${isList ? "" : `${JSON.stringify(name)}: `}${pretty(item, `${indent}  `)}`,
  );
  return `${isList ? "[" : "{"}\n${items.join(",\n")}\n${indent}${isList ? "]" : "}"}`;
}

const show = (value: unknown): string => (typeof value === "string" ? value : pretty(value));

/** A call's input or result: an object as its fields, anything else as it is. */
export function Fields({ value }: { value: unknown }): ReactNode {
  if (value === undefined) return null;
  const entries = value && typeof value === "object" && !Array.isArray(value) ? Object.entries(value) : [];
  return (
    <Scroller className="fields">
      {entries.length ? (
        <dl>
          {entries.map(([name, field]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd dir="auto">{show(field)}</dd>
            </div>
          ))}
        </dl>
      ) : (
        <pre dir="auto">{show(value)}</pre>
      )}
    </Scroller>
  );
}

const ICONS = {
  done: "check",
  blocked: "check",
  failed: "alert",
  unknown: "alert",
  working: "spinner",
  waiting: "clock",
  noResult: "close",
} satisfies Record<string, IconName>;

interface CallCardProps {
  call: Call;
  /** What a call with no outcome is doing. */
  pending: "working" | "waiting" | "noResult";
  nested?: boolean;
}

/** A result that was too large for the stream is fetched when asked for, or at once if it is a table or chart. */
function useWholeResult(call: Call, nested?: boolean): { call: Call; error?: string; load(): void } {
  const [asked, setAsked] = useState(0);
  const [loaded, setLoaded] = useState<{ result?: unknown; error?: string }>({});
  const wanted = call.stored && (asked > 0 || (!nested && /"data-(table|chart)\\?"/.test(show(call.result))));
  // biome-ignore lint/correctness/useExhaustiveDependencies: each click on the button is another try
  useEffect(() => {
    if (!wanted) return;
    request(`/agent-chat/results/${encodeURIComponent(call.id)}`)
      .then(async (response) => setLoaded({ result: parseExact(await response.text()) }))
      .catch((error) => setLoaded({ error: toAgentError(error).message }));
  }, [wanted, asked, call.id]);
  const whole = "result" in loaded ? { ...call, result: loaded.result, stored: false } : call;
  return { call: whole, error: loaded.error, load: () => setAsked(asked + 1) };
}

export const CallCard = memo(function CallCard({ pending, nested, ...props }: CallCardProps): ReactNode {
  const t = useText();
  const [open, setOpen] = useState(false);
  const { call, error, load } = useWholeResult(props.call, nested);
  const state = call.outcome ?? pending;
  const app = call.tool === "call-agent" && (call.input as { agent?: unknown } | undefined)?.agent;
  const plain = state === "done" || state === "working";
  return (
    <>
      <div className="call" data-state={state}>
        <button type="button" className="call-head" aria-expanded={open} onClick={() => setOpen(!open)}>
          <Icon name={ICONS[state]} label={plain ? t(state) : undefined} />
          <span className="clip">{app ? t("askAgent", { app: `${app}` }) : toolTitle(call.tool)}</span>
          {!plain && <span className="call-state">{t(state)}</span>}
          <Icon name="chevron" />
        </button>
        {open && (
          <div className="call-body frame">
            <div className="label">{t("input")}</div>
            <Fields value={call.input} />
            {call.outcome && <div className="label">{t("result")}</div>}
            <Fields value={call.result} />
            {error && <p className="error">{error}</p>}
            {call.stored && <Button onClick={load}>{t("loadResult")}</Button>}
          </div>
        )}
        {call.children.length > 0 && (
          <div className="call-children">
            {call.children.map((child) => (
              <CallCard key={child.id} call={child} pending={call.outcome ? "noResult" : pending} nested />
            ))}
          </div>
        )}
      </div>
      {!nested && !call.stored && (state === "done" || state === "blocked") && <ResultWidget call={call} />}
    </>
  );
});
