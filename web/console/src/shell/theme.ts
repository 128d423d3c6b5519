import { signal } from "../ui/signal.ts";
import { recall, remember } from "./memory.ts";

export const theme = signal(recall("theme") ?? "system");

export function applyTheme(choice = theme.get()): void {
  remember("theme", choice);
  theme.set(choice);
  document.documentElement.dataset.theme = choice;
}
