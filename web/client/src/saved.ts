import { tryStorage } from "./browser.ts";
import { Store } from "./store.ts";

const PREFIX = "switchboard:";

/** A store that survives a reload. `toSaved` picks what is kept of a value, which may be nothing. */
export function savedStore<T extends object>(
  name: string,
  initial: T,
  toSaved = (value: T): T | undefined => value,
): Store<T> {
  const key = PREFIX + name;
  const store = new Store(initial);
  store.patch(tryStorage(() => JSON.parse(localStorage.getItem(key) ?? "{}")));
  store.subscribe(() => {
    const value = toSaved(store.get());
    tryStorage(() => (value ? localStorage.setItem(key, JSON.stringify(value)) : localStorage.removeItem(key)));
  });
  return store;
}

/** Removes every saved store whose name starts with `prefix`. */
export function forgetSaved(prefix: string): void {
  tryStorage(() => {
    for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX + prefix)) localStorage.removeItem(key);
  });
}
