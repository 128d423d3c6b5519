import { useSyncExternalStore } from "react";

/** A value that lives outside React, so that plain functions can change it and no provider is needed. */
export class Store<T extends object> {
  #value: T;
  readonly #listeners = new Set<() => void>();

  /** `initial` is also what server rendering and hydration see. */
  constructor(readonly initial: T) {
    this.#value = initial;
  }

  readonly get = (): T => this.#value;

  set(value: T): void {
    this.#value = value;
    for (const listener of [...this.#listeners]) listener();
  }

  patch(change: Partial<T>): void {
    this.set({ ...this.#value, ...change });
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  /** Tells of changes at most once a frame, for values that change faster than they can be drawn. */
  readonly subscribeByFrame = (listener: () => void): (() => void) => {
    let frame = 0;
    const unsubscribe = this.subscribe(() => {
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        listener();
      });
    });
    return () => {
      cancelAnimationFrame(frame);
      unsubscribe();
    };
  };
}

export function useStore<T extends object>(store: Store<T>, subscribe = store.subscribe): T {
  return useSyncExternalStore(subscribe, store.get, () => store.initial);
}

/** Renders again only when the selected value changes. */
export function useSelected<T extends object, S>(store: Store<T>, select: (value: T) => S): S {
  return useSyncExternalStore(
    store.subscribe,
    () => select(store.get()),
    () => select(store.initial),
  );
}
