export const inBrowser = typeof document !== "undefined";

/** A random id. `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Adds an event listener, and returns the function that removes it. */
export function listen<E extends Event>(target: EventTarget, type: string, listener: (event: E) => void): () => void {
  target.addEventListener(type, listener as EventListener);
  return () => target.removeEventListener(type, listener as EventListener);
}

/** Shares something among its users: the first one starts it, and it stops when the last one leaves. */
export function shared(start: () => () => void): () => () => void {
  let users = 0;
  let stop: () => void;
  return () => {
    if (users++ === 0) stop = start();
    return () => {
      if (--users === 0) stop();
    };
  };
}

/**
 * Runs `work` whenever the page comes into view, until the result is called. Over HTTP/1.1 all of a site's tabs share six
 * connections, so a hidden tab must hold no stream.
 */
export function whileVisible(work: (signal: AbortSignal) => void): () => void {
  let running: AbortController | undefined;
  const update = (): void => {
    running?.abort();
    running = new AbortController();
    if (!document.hidden) work(running.signal);
  };
  update();
  const stop = listen(document, "visibilitychange", update);
  return () => {
    stop();
    running?.abort();
  };
}

/** Storage throws where it is blocked or full. The chat then works without it. */
export function tryStorage<T>(use: () => T): T | undefined {
  try {
    return inBrowser ? use() : undefined;
  } catch {
    return undefined;
  }
}
