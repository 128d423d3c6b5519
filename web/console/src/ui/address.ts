import { useSearch } from "wouter/use-browser-location";

/** Where the console's pages are. wouter's `Link` and `navigate` add it. */
export const BASE = "/console";

/** State that lives in the query string, so that the address can be shared. A change leads back to the first page. */
export function useParam<T extends string = string>(name: string): [T | undefined, (value?: string) => void] {
  const value = new URLSearchParams(useSearch()).get(name) || undefined;
  const set = (next?: string): void => {
    const url = new URL(location.href);
    url.searchParams.delete("cursor");
    if (next) url.searchParams.set(name, next);
    else url.searchParams.delete(name);
    history.replaceState(null, "", url);
  };
  return [value as T | undefined, set];
}

/** The `cursor` to pass to the action that a `PagedTable` shows. A second table on a page needs a name of its own. */
export const useCursor = (name = "cursor"): string | undefined => useParam(name)[0];
