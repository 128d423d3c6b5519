import { text } from "../config.ts";
import type { Screen } from "../server/screen.ts";

export interface DynamicSuggestions {
  /** The most suggestions to show. Default: 4, or the number of `suggestions` if that is more. */
  max?: number;
  /** Whether `suggestions` show beside those made from the screen. Default: true. */
  includeStatic?: boolean;
  /** Replaces the built-in suggestions. */
  getSuggestions?: (screen: Screen) => string[];
}

const isBlank = (value: unknown): boolean => !value || (typeof value === "object" && !Object.keys(value).length);

function fromScreen({ navigation, selection, url }: Screen): string[] {
  const view = typeof navigation === "string" ? navigation : (navigation as { view?: unknown } | undefined)?.view;
  return [
    !isBlank(selection) && text("suggestSelection"),
    typeof view === "string" && view && text("suggestView", { view }),
    (url || !isBlank(navigation)) && text("suggestScreen"),
  ].filter((suggestion) => typeof suggestion === "string" && suggestion !== "") as string[];
}

export function suggest(screen: Screen, fixed: string[] = [], dynamic: boolean | DynamicSuggestions = true): string[] {
  if (!dynamic) return [...new Set(fixed)];
  const {
    max = Math.max(4, fixed.length),
    includeStatic = true,
    getSuggestions = fromScreen,
  } = dynamic === true ? {} : dynamic;
  const made = getSuggestions(screen);
  const kept = includeStatic || !made.length ? fixed : [];
  // A bare address says little, so the app's own suggestions then come first.
  const isSpecific = getSuggestions !== fromScreen || !isBlank(screen.selection) || !isBlank(screen.navigation);
  return [...new Set(isSpecific ? [...made, ...kept] : [...kept, ...made])].slice(0, max);
}
