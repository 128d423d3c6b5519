import { signal } from "../ui/signal.ts";

const KEY = "switchboard-theme";

export const theme = signal("system");

/** Shows `choice` and remembers it; with none, shows the one that was remembered. */
export function applyTheme(choice?: string): void {
  try {
    if (choice) localStorage.setItem(KEY, choice);
    else choice = localStorage.getItem(KEY) ?? undefined;
  } catch {
    // Storage may be blocked. The choice then lasts until the page closes.
  }
  theme.set(choice ?? "system");
  document.documentElement.dataset.theme = theme.get();
}
