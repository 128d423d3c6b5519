import { useActionQuery } from "switchboard-agent/client";

/** Each app's id and name, the one at the root first. */
export function useAppOptions(): [id: string, name: string][] {
  return useActionQuery("list-app-cards").data?.apps.map(({ id, name }) => [id, name]) ?? [];
}
