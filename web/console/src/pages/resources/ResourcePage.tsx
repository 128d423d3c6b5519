import type { ReactNode } from "react";
import { useActionQuery } from "switchboard-agent/client";
import { Loading, Notice, Page, Problem } from "../../ui/index.ts";
import { Editor } from "./Editor.tsx";
import { History } from "./History.tsx";
import { Stack } from "./Stack.tsx";
import { type Address, ScopeBadge } from "./scopes.tsx";

/** One file, or with no path a new one. */
export function ResourcePage(address: Address): ReactNode {
  const { scope, path, app } = address;
  const file = useActionQuery("resource-read", { path, scope }, { app, enabled: !!path });
  const history = useActionQuery("resource-history", { path, scope, limit: 1 }, { app, enabled: !!path });
  const latest = history.data?.versions[0];
  const parent = { title: "Resources", href: `/resources?${new URLSearchParams({ tab: scope, ...(app && { app }) })}` };
  const isGone = file.error?.status === 404;
  const error = (!isGone && file.error) || history.error;
  return (
    <Page title={path || "New file"} parent={parent} actions={<ScopeBadge scope={scope} />} screen={address}>
      {error && <Problem error={error} />}
      {isGone && <Notice>There is no such file{latest && " any more. Its versions are below"}.</Notice>}
      {!path ? (
        <Editor {...address} stored={{ content: "", version: 0, apps: null }} />
      ) : file.data && latest ? (
        !isGone && <Editor {...address} stored={{ ...file.data, apps: latest.apps }} />
      ) : (
        !error && !isGone && <Loading />
      )}
      {path && <Stack {...address} />}
      {latest && <History {...address} latest={latest} current={isGone ? null : (file.data?.content ?? null)} />}
    </Page>
  );
}
