import { lazy, type ReactNode, Suspense, useEffect, useRef, useState } from "react";
import { type Conversation, isBusy } from "../chat/conversation.ts";
import type { Session } from "../chat/session.ts";
import { useText } from "../config.ts";
import { useSelected, useStore } from "../store.ts";
import { Guard, IconButton, isComposing } from "./controls.tsx";
import { useDictation } from "./dictation.ts";
import { Chip, FileChip } from "./FileChip.tsx";

const MentionMenu = lazy(() => import("../workspace/MentionMenu.tsx"));

export function Composer({ conversation, session }: { conversation: Conversation; session: Session }): ReactNode {
  const t = useText();
  const { draft, state } = conversation;
  const { text, quote, files } = useStore(draft);
  const uploads = useSelected(state, (now) => now.uploads);
  const busy = useSelected(state, isBusy);
  const wantsFocus = useSelected(session.view, (view) => view.wantsFocus);
  const dictation = useDictation(conversation);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const [caret, setCaret] = useState(0);
  const mention = session.runtime
    ? undefined
    : /(?:^|\s)(@\S*)$|^(\/[\w-]*)$/.exec(text.slice(0, caret))?.slice(1).join("");
  // Hidden context belongs to the text that came with it.
  const setText = (value: string): void => {
    draft.patch(value ? { text: value } : { text: "", context: undefined });
    setCaret(field.current?.selectionEnd ?? 0);
  };

  useEffect(() => {
    if (!wantsFocus) return;
    field.current?.focus({ preventScroll: true });
    field.current?.setSelectionRange(field.current.value.length, field.current.value.length);
    session.view.patch({ wantsFocus: false });
  }, [wantsFocus, session]);

  const hasContent = !!text.trim() || files.length > 0;
  const canSend = hasContent && !uploads.length;
  const submit = (): void => {
    if (canSend) void conversation.submit();
  };
  const stop = (): void => void conversation.attempt(() => conversation.stop());
  const showsStop = busy && !hasContent;

  return (
    <div className="composer">
      {mention && (
        <Guard>
          <Suspense>
            <MentionMenu typed={mention} field={field} onChange={setText} />
          </Suspense>
        </Guard>
      )}
      {(quote || files.length > 0 || uploads.length > 0) && (
        <div className="chips">
          {quote && (
            <Chip
              icon="quote"
              name={quote}
              kind={t("selectedText")}
              onRemove={() => draft.patch({ quote: undefined })}
            />
          )}
          {files.map((file) => (
            <FileChip
              key={file.id}
              file={file}
              onRemove={() => draft.patch({ files: files.filter((other) => other !== file) })}
            />
          ))}
          {uploads.map(({ name, lastModified }) => (
            <Chip key={name + lastModified} icon="spinner" name={name} />
          ))}
        </div>
      )}
      {/* An unseen copy of the text gives the field its height. */}
      <div className="autosize" data-text={text}>
        <textarea
          ref={field}
          rows={1}
          dir={text ? "auto" : undefined}
          value={text}
          aria-label={t("message")}
          placeholder={t("placeholder")}
          onChange={({ target }) => setText(target.value)}
          // The menu follows typing, and closes when the caret is moved any other way.
          onKeyUp={({ currentTarget }) => currentTarget.selectionEnd !== caret && setCaret(0)}
          onClick={() => setCaret(0)}
          onBlur={() => setCaret(0)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
            event.preventDefault();
            submit();
          }}
          onPaste={(event) => {
            // Office programs put a picture of the copied text beside the text.
            const { files, types } = event.clipboardData;
            if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
            event.preventDefault();
            void conversation.attach([...files]);
          }}
        />
      </div>
      <div className="composer-bar">
        <IconButton icon="plus" label={t("attach")} onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            void conversation.attach([...(target.files ?? [])]);
            target.value = "";
          }}
        />
        <span className="grow" />
        {dictation && (
          <IconButton
            icon={dictation.state === "transcribing" ? "spinner" : "mic"}
            className={dictation.state}
            label={t(
              ({ idle: "dictate", listening: "stopDictating", transcribing: "transcribing" } as const)[dictation.state],
            )}
            onClick={dictation.toggle}
          />
        )}
        {busy && hasContent && <IconButton icon="stop" label={t("stop")} onClick={stop} />}
        <IconButton
          icon={showsStop ? "stop" : "up"}
          className="send"
          label={t(showsStop ? "stop" : "send")}
          disabled={!showsStop && !canSend}
          onClick={() => {
            (showsStop ? stop : submit)();
            field.current?.focus();
          }}
        />
      </div>
    </div>
  );
}
