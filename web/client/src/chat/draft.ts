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

/** A message that was sent but not acknowledged. It may have arrived, so the same content goes again under the same id. */
export interface Unsent extends Content {
  turnId: string;
  /** It is back in the composer, where the person may have changed or removed it. */
  returned?: boolean;
}

export interface Draft extends Content {
  /** Oldest first. */
  unsent: Unsent[];
}

export const noContent: Content = { text: "", context: undefined, quote: undefined, files: [] };

export const emptyDraft: Draft = { ...noContent, unsent: [] };

export const joined = (...texts: (string | undefined)[]): string => texts.filter(Boolean).join("\n\n");

export const isEmpty = ({ text, quote, files }: Content): boolean => !(text || quote || files.length);

const identity = ({ text, context, quote, files }: Content): string =>
  JSON.stringify([text, context || "", quote || "", files.map((file) => file.id)]);

export const isSame = (a: Content, b: Content): boolean => identity(a) === identity(b);

/** `present` with `added` at its start, or after `lead` if it starts with that. It is not added twice. */
function insert(added = "", present = "", lead = ""): string {
  if (`\n\n${present}\n\n`.includes(`\n\n${added}\n\n`)) return present;
  const at = present.startsWith(lead) ? lead.length : 0;
  return joined(present.slice(0, at), added, present.slice(at).replace(/^\n\n/, ""));
}

/** Puts content in the composer, ahead of whatever is there but `lead`. */
export function addToDraft(draft: Store<Draft>, content: Content, lead?: string): void {
  const now = draft.get();
  draft.patch({
    text: insert(content.text, now.text, lead),
    context: insert(content.context, now.context) || undefined,
    quote: insert(content.quote, now.quote) || undefined,
    files: [...content.files.filter(({ id }) => !now.files.some((file) => file.id === id)), ...now.files],
  });
}

/** Puts a message that was not acknowledged back in the composer, after those that came back before it. */
export function takeBack(draft: Store<Draft>, message: Unsent): void {
  const { unsent } = draft.get();
  addToDraft(draft, message, joined(...unsent.map(({ returned, text }) => (returned ? text : ""))));
  draft.patch({ unsent: unsent.map((each) => (each === message ? { ...each, returned: true } : each)) });
}

/** A file that travels inside its message would fill the browser's storage, and the text would not be saved. */
const withoutInlineFiles = <C extends Content>(content: C): C => ({
  ...content,
  files: content.files.filter(({ url }) => !url),
});

export function savedDraft(name: string): Store<Draft> {
  const draft = savedStore(name, emptyDraft, (now) =>
    isEmpty(now) && now.unsent.every(({ returned }) => returned)
      ? undefined
      : { ...withoutInlineFiles(now), unsent: now.unsent.map(withoutInlineFiles) },
  );
  for (const message of draft.get().unsent) if (!message.returned) takeBack(draft, message);
  return draft;
}
