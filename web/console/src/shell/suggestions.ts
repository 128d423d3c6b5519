import { useActionQuery } from "switchboard-agent/client";

/** Questions to start a chat with: what each app suggests, taken in turns. */
export function useSuggestions(): string[] {
  const apps = useActionQuery("list-app-cards").data?.apps;
  const inTurns = [0, 1, 2, 3].flatMap((turn) => apps?.flatMap((app) => app.suggestions[turn] ?? []) ?? []);
  return inTurns.length || !apps ? inTurns.slice(0, 4) : ["What can you help me with?"];
}
