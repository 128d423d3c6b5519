import { savedStore } from "../saved.ts";
import type { Attachment } from "../server/wire.ts";
import type { Store } from "../store.ts";

/** An uploaded file, or with `url`, one that travels inside the message as a data URL. */
export type ChatFile = Attachment & { url?: string };

/** A message that has not been sent. */
export interface Content {
  text: string;
  /** Reaches the model and is not shown. */
  context?: string;
  /** Text that the person selected on the page. */
  quote?: string;
  files: ChatFile[];
}

export interface Draft extends Content {
  /** Sent but not acknowledged. It may have arrived, so the same content goes again under the same id. */
  unsent?: Content & { turnId: string };
}

export const emptyDraft: Draft = { text: "", context: undefined, quote: undefined, files: [] };

export const joined = (...texts: (string | undefined)[]): string => texts.filter(Boolean).join("\n\n");

export const isSame = (a: Content, b: Content): boolean =>
  a.text === b.text && a.files.map((file) => file.id).join() === b.files.map((file) => file.id).join();

/** Puts content in the composer, ahead of whatever is there. */
export function addToDraft(draft: Store<Draft>, content: Content): void {
  const now = draft.get();
  const once = (added = "", present = ""): string => (present.startsWith(added) ? present : joined(added, present));
  draft.patch({
    text: once(content.text, now.text),
    context: once(content.context, now.context) || undefined,
    quote: now.quote ?? content.quote,
    files: [...content.files.filter(({ id }) => !now.files.some((file) => file.id === id)), ...now.files],
  });
}

export function savedDraft(name: string): Store<Draft> {
  const draft = savedStore(name, emptyDraft, (now) => !(now.text || now.quote || now.files.length || now.unsent));
  const { unsent, text } = draft.get();
  if (unsent && !text) addToDraft(draft, unsent);
  return draft;
}
