import { invoke } from "../server/actions.ts";
import type { ListedResource, ResourceFile, Scope } from "../server/wire.ts";

export const listFiles = async (): Promise<ListedResource[]> =>
  (await invoke<{ resources: ListedResource[] }>("resource-list", {})).resources;

export const readFile = (path: string, scope: Scope): Promise<ResourceFile> => invoke("resource-read", { path, scope });

/** Saves over `version`, which is 0 for a new file, and returns the file as it is stored. */
export async function saveFile({ path, scope, version, content }: ResourceFile): Promise<ResourceFile> {
  const saved = await (scope === "workspace"
    ? invoke<ResourceFile>("update-workspace-resource", { path, version, content })
    : invoke<ResourceFile>("resource-write", { path, scope, version, content }));
  return { ...saved, content };
}

export async function deleteFile({ path, scope, version }: ResourceFile): Promise<void> {
  await (scope === "workspace"
    ? invoke("delete-workspace-resource", { path, version })
    : invoke("resource-delete", { path, scope, version }));
}
