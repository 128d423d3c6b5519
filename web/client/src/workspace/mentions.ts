import { invoke } from "../server/actions.ts";
import type { ListedResource } from "../server/wire.ts";
import { listFiles, readFile } from "./files.ts";

/** Something that a message can name, as `@context/brand.md`, `@analytics` or `/company-voice`. */
export interface Mention {
  token: string;
  kind: "file" | "profile" | "app" | "skill";
  about: string;
  file?: ListedResource;
}

function ofFile(file: ListedResource): Mention[] {
  const about = file.summary;
  const profile = /^agents\/(.+)\.md$/.exec(file.path)?.[1];
  const skill = /^skills\/([^/]+)\/SKILL\.md$/.exec(file.path)?.[1];
  if (profile) return [{ token: `@${profile}`, kind: "profile", about }];
  if (skill) return [{ token: `/${skill}`, kind: "skill", about, file }];
  return file.path.startsWith("mcp-servers/") ? [] : [{ token: `@${file.path}`, kind: "file", about, file }];
}

export async function loadMentions(): Promise<Mention[]> {
  type Listing = { apps: { id: string; description: string }[] };
  // Only Dispatch can ask other apps.
  const listing = invoke<Listing>("list-workspace-apps", {}).catch((): Listing => ({ apps: [] }));
  const [files, { apps }] = await Promise.all([listFiles(), listing]);
  const all = [
    ...files.filter((file) => file.applies).flatMap(ofFile),
    ...apps.map(({ id, description }): Mention => ({ token: `@${id}`, kind: "app", about: description })),
  ];
  // Of two with one name, the narrower scope wins, and an app outranks a profile.
  return [...new Map(all.map((mention) => [mention.token, mention])).values()];
}

/** Whether `token` stands in `message` as a word of its own. A skill counts only at the start. */
export function names(message: string, token: string): boolean {
  const escaped = token.replace(/[^\w@/]/g, (it) => `[${it}]`);
  return new RegExp(`${token[0] === "/" ? "^\\s*" : "(^|[\\s(])"}${escaped}(?![\\w/-]|\\.\\w)`).test(message);
}

async function explain({ token, kind, file }: Mention): Promise<string> {
  if (!file) return `${token}: hand this request to "${token.slice(1)}" with call-agent.`;
  const { content } = await readFile(file.path, file.scope);
  return `${kind === "skill" ? `${token}: follow this skill` : `${token} is this file`}:\n${content}`;
}

/** What the model is told of all that a message names. It is worked out on sending, so a deleted mention adds nothing. */
export async function contextFor(message: string): Promise<string> {
  const named = (await loadMentions()).filter(({ token }) => names(message, token));
  return (await Promise.all(named.map(explain))).join("\n\n");
}
