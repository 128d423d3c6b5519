import { diffLines } from "diff";
import { type ReactNode, useMemo } from "react";
import { useText } from "../config.ts";
import type { Preview } from "../server/wire.ts";
import { Scroller } from "../ui/controls.tsx";
import { withStyles } from "./sheet.ts";

/** Unchanged lines that are shown on each side of a change. */
const CONTEXT = 3;
/** Past this many changed lines, the texts are shown one after the other. */
const EDITS = 1000;

const lines = (text: string | null): string => (text ? text.replace(/\n?$/, "\n") : "");

/** What is approved must be what is seen, so a character that shows nothing, or reorders others, is spelled out. */
const visible = (text: string): string =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (it) => `‹U+${it.codePointAt(0)?.toString(16).toUpperCase()}›`);

function shortened(text: string, isFirst: boolean, isLast: boolean): string {
  const all = text.split(/(?<=\n)/);
  const [head, tail] = [isFirst ? [] : all.slice(0, CONTEXT), isLast ? [] : all.slice(-CONTEXT)];
  return all.length > 2 * CONTEXT + 1 && !(isFirst && isLast) ? [...head, "⋯\n", ...tail].join("") : text;
}

export default function Diff({ before, after }: Omit<Preview, "title">): ReactNode {
  const t = useText();
  const parts = useMemo(() => {
    const [old, next] = [lines(before), lines(after)];
    const whole = [
      { value: old, removed: true, added: false },
      { value: next, removed: false, added: true },
    ];
    return (diffLines(old, next, { maxEditLength: EDITS }) ?? whole).filter((part) => part.value);
  }, [before, after]);
  return (
    <div ref={withStyles} className="diff frame">
      <Scroller>
        {parts.map(({ value, added, removed }, at) => {
          const Tag = added ? "ins" : removed ? "del" : "div";
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: the parts never move
            <Tag key={at} title={added ? t("after") : removed ? t("before") : undefined}>
              <pre className="verbatim">
                {visible(Tag === "div" ? shortened(value, at === 0, at === parts.length - 1) : value)}
              </pre>
            </Tag>
          );
        })}
      </Scroller>
    </div>
  );
}
