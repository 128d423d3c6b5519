import { type ReactNode, type RefObject, useEffect, useId, useState } from "react";
import { useText } from "../config.ts";
import { useBrowserLayoutEffect } from "../ui/Isolated.tsx";
import { loadMentions, type Mention } from "./mentions.ts";
import { withStyles } from "./sheet.ts";

const SHOWN = 8;

interface Props {
  /** What stands before the caret, from its `@` or `/` on. */
  typed: string;
  field: RefObject<HTMLTextAreaElement | null>;
  onChange: (text: string) => void;
}

/** Completes a mention. The focus stays in the composer, whose keys it takes while it is open. */
export default function MentionMenu({ typed, field, onChange }: Props): ReactNode {
  const t = useText();
  const id = useId();
  const [all, setAll] = useState<Mention[]>([]);
  const [cursor, setCursor] = useState({ typed, index: 0, closed: false });
  // Without the list there is only no menu. Sending says what is wrong.
  useEffect(() => void loadMentions().then(setAll, () => {}), []);

  const { index, closed } = cursor.typed === typed ? cursor : { index: 0, closed: false };
  const place = ({ token }: Mention): number => token.toLowerCase().indexOf(typed.slice(1).toLowerCase(), 1);
  const fitting = all.filter((mention) => !closed && mention.token[0] === typed[0] && place(mention) > 0);
  const options = fitting.sort((a, b) => place(a) - place(b) || Number(!!a.file) - Number(!!b.file)).slice(0, SHOWN);
  const active = options[index];

  const pick = ({ token }: Mention): void => {
    const element = field.current;
    if (!element) return;
    element.setRangeText(`${token} `, element.selectionEnd - typed.length, element.selectionEnd, "end");
    onChange(element.value);
  };

  useBrowserLayoutEffect(() => {
    const element = field.current;
    if (!element || !active) return;
    const move = (step: number): void =>
      setCursor({ typed, closed, index: (index + step + options.length) % options.length });
    const keys: Record<string, () => void> = {
      ArrowDown: () => move(1),
      ArrowUp: () => move(-1),
      Enter: () => pick(active),
      Tab: () => pick(active),
      Escape: () => setCursor({ typed, index, closed: true }),
    };
    const onKey = (event: KeyboardEvent): void => {
      const act = keys[event.key];
      if (!act || event.shiftKey || event.isComposing || event.keyCode === 229) return;
      event.preventDefault();
      event.stopPropagation();
      act();
    };
    element.addEventListener("keydown", onKey);
    element.setAttribute("aria-controls", id);
    element.setAttribute("aria-activedescendant", id + index);
    return () => {
      element.removeEventListener("keydown", onKey);
      element.removeAttribute("aria-controls");
      element.removeAttribute("aria-activedescendant");
    };
  });

  if (!active) return null;
  return (
    <div ref={withStyles} id={id} className="mentions frame" role="listbox" aria-label={t("mentions")}>
      {options.map((mention, at) => (
        <div
          key={mention.token}
          id={id + at}
          role="option"
          tabIndex={-1}
          aria-selected={mention === active}
          onMouseDown={(event) => {
            event.preventDefault();
            pick(mention);
          }}
        >
          <span className="clip">{mention.token}</span>
          <small className="muted grow clip">{mention.about}</small>
          <small className="muted">{t(mention.kind)}</small>
        </div>
      ))}
    </div>
  );
}
