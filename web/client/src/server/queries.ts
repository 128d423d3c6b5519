import {
  QueryClient,
  type UseMutationOptions,
  type UseMutationResult,
  type UseQueryOptions,
  type UseQueryResult,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { useEffect } from "react";
import { inBrowser } from "../browser.ts";
import {
  type ActionInput,
  type ActionName,
  type ActionOutput,
  type InputAnd,
  invoke,
  type ReadActionName,
} from "./actions.ts";
import { connect, onNotice } from "./connection.ts";
import type { AgentError } from "./http.ts";

let client: QueryClient | undefined;

function queryClient(): QueryClient {
  // A server renders for many people, so nothing is shared there.
  if (!inBrowser) return new QueryClient();
  if (!client) {
    // No retries: the stream of changes refreshes every query when the server is back.
    const created = new QueryClient({
      defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
    });
    onNotice(({ type }) => {
      if (type === "ready" || type === "changed") void refresh(created);
      if (type === "reset") void created.resetQueries();
    });
    client = created;
  }
  return client;
}

let refreshing = false;
let stale = false;

/** Refetches until the data is newer than the last write. Nothing is cancelled, so steady writes cannot starve a query. */
async function refresh(queries: QueryClient): Promise<void> {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    await queries.refetchQueries({ fetchStatus: "fetching" }, { cancelRefetch: false });
    stale = false;
    await queries.invalidateQueries({}, { cancelRefetch: false });
  }
  refreshing = false;
}

type QueryOptions<T, S> = Omit<UseQueryOptions<T, AgentError, S>, "queryKey" | "queryFn"> & { app?: string };

/** Reads through an action, and reads again whenever anyone completes a write. */
export function useActionQuery<N extends ReadActionName, S = ActionOutput<N>>(
  name: N,
  ...[input, { app, ...options } = {}]: InputAnd<N, QueryOptions<ActionOutput<N>, S>>
): UseQueryResult<NoInfer<S>, AgentError> {
  useEffect(connect, []);
  return useQuery<ActionOutput<N>, AgentError, S>(
    {
      ...options,
      queryKey: [app, name, input ?? {}],
      // A write here would refresh itself for ever, so the server is asked to refuse one.
      queryFn: ({ signal }) => invoke(name, input, { app, signal, headers: { "x-read-only": "1" } }),
    },
    queryClient(),
  );
}

type MutationOptions<N extends ActionName> = Omit<
  UseMutationOptions<ActionOutput<N>, AgentError, ActionInput<N>>,
  "mutationFn"
> & { app?: string };

/** Calls an action on `mutate(input)`, as TanStack Query's `useMutation` does. */
export function useActionMutation<N extends ActionName>(
  name: N,
  { app, ...options }: MutationOptions<N> = {},
): UseMutationResult<ActionOutput<N>, AgentError, ActionInput<N>> {
  const queries = queryClient();
  return useMutation(
    {
      ...options,
      mutationFn: (input) => invoke<ActionOutput<N>>(name, input, { app }).finally(() => void refresh(queries)),
    },
    queries,
  );
}
