import { tryStorage } from "./browser.ts";
import { Store } from "./store.ts";

const PREFIX = "switchboard:";

/** A store that survives a reload. While `isEmpty` holds, it takes no room in storage. */
export function savedStore<T extends object>(name: string, initial: T, isEmpty?: (value: T) => boolean): Store<T> {
  const key = PREFIX + name;
  const store = new Store(initial);
  store.patch(tryStorage(() => JSON.parse(localStorage.getItem(key) ?? "{}")));
  store.subscribe(() => {
    const value = store.get();
    tryStorage(() =>
      isEmpty?.(value) ? localStorage.removeItem(key) : localStorage.setItem(key, JSON.stringify(value)),
    );
  });
  return store;
}

/** Removes every saved store whose name starts with `prefix`. */
export function forgetSaved(prefix: string): void {
  tryStorage(() => {
    for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX + prefix)) localStorage.removeItem(key);
  });
}
