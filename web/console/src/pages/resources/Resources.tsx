import { Check, FileText, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Link, useParams } from "wouter";
import { useMe } from "../../auth/session.ts";
import {
  Badge,
  Button,
  Empty,
  Filter,
  Filters,
  Loaded,
  Page,
  Search,
  Section,
  Table,
  Tabs,
  Time,
  useParam,
} from "../../ui/index.ts";
import { useAppOptions } from "./apps.ts";
import { ResourcePage } from "./ResourcePage.tsx";
import { hrefOf, SCOPE_NAMES, type Scope, ScopeBadge } from "./scopes.tsx";
import "./resources.css";

const ABOUT = {
  workspace: "For everyone, in all apps or in selected ones. Apps read them when a turn starts.",
  shared: "For everyone in one app. A shared file replaces the workspace’s at the same path.",
  personal: "For you alone, in every app, and in private conversations only.",
  deleted: "Open a file to bring back one of its versions.",
};

export function Resources(): ReactNode {
  const { scope } = useParams<{ scope?: Scope }>();
  const [[path], [app]] = [useParam("path"), useParam("app")];
  if (!scope || !(scope in SCOPE_NAMES)) return <Lists app={app} />;
  return <ResourcePage key={`${scope} ${app} ${path}`} scope={scope} app={app} path={path ?? ""} />;
}

function Lists({ app }: { app?: string }): ReactNode {
  const [tab = "workspace"] = useParam<keyof typeof ABOUT>("tab");
  const [words = ""] = useParam("q");
  const [root, ...others] = useAppOptions();
  const { isAdmin } = useMe();
  const fits = ({ path, summary }: { path: string; summary: string }): boolean =>
    `${path} ${summary}`.toLowerCase().includes(words.toLowerCase());
  const scope = tab === "deleted" || (tab === "workspace" && !isAdmin) ? "personal" : tab;
  const add = (
    <Link className="button primary" href={hrefOf({ scope, path: "", app })}>
      <Plus /> New {scope} file
    </Link>
  );
  return (
    <Page title="Resources" actions={add} screen={{ scope: tab, app }}>
      <Tabs tabs={[...Object.entries(SCOPE_NAMES), ["deleted", "Deleted"]]} />
      <Filters>
        <Search label="Search files" />
        {root && (tab === "shared" || tab === "deleted") && (
          <Filter name="app" label="App" any={root[1]} options={others} />
        )}
        <span className="muted">{ABOUT[tab]}</span>
      </Filters>
      {tab === "workspace" ? (
        <WorkspaceFiles fits={fits} />
      ) : tab === "deleted" ? (
        <Deleted app={app} fits={fits} />
      ) : (
        <OwnFiles scope={scope} app={app} fits={fits} />
      )}
    </Page>
  );
}

interface ListProps {
  app?: string;
  fits: (file: { path: string; summary: string }) => boolean;
}

const PATH = { title: "Path", cell: ({ path }: { path: string }) => <code>{path}</code> };
const SUMMARY = {
  title: "Summary",
  kind: "main" as const,
  cell: ({ summary }: { summary: string }) => <span className="muted">{summary}</span>,
};
const NONE = <Empty icon={FileText} title="No files" />;

function WorkspaceFiles({ fits }: ListProps): ReactNode {
  const restore = useActionMutation("restore-starter-workspace-resources");
  const { isAdmin } = useMe();
  return (
    <Loaded query={useActionQuery("list-workspace-resources")}>
      {({ resources, starter }) => (
        <>
          <Table
            label="Workspace files"
            rows={resources.filter(fits)}
            rowKey={({ path }) => path}
            href={hrefOf}
            empty={NONE}
            columns={[
              PATH,
              SUMMARY,
              { title: "Apps", cell: ({ apps }) => (apps ? apps.join(", ") || "None" : "All apps") },
              { title: "Changed", cell: ({ updatedAt }) => <Time at={updatedAt} /> },
            ]}
          />
          <Section
            title="Starter pack"
            description="Five files that most teams want. Restoring adds the missing ones, and overwrites none."
            actions={
              isAdmin &&
              starter.some(({ exists }) => !exists) && (
                <Button onClick={() => restore.mutateAsync({})}>Restore missing files</Button>
              )
            }
          >
            <ul className="panel starter">
              {starter.map(({ path, exists }) => (
                <li key={path} className="row">
                  <code className="grow clip">{path}</code>
                  {exists ? <Check role="img" aria-hidden={false} aria-label="Exists" /> : <Badge>Missing</Badge>}
                </li>
              ))}
            </ul>
          </Section>
        </>
      )}
    </Loaded>
  );
}

function OwnFiles({ scope, app, fits }: ListProps & { scope: Scope }): ReactNode {
  return (
    <Loaded query={useActionQuery("resource-list", {}, { app })}>
      {({ resources }) => (
        <Table
          label={`${SCOPE_NAMES[scope]} files`}
          rows={resources.filter((file) => file.scope === scope && fits(file))}
          rowKey={({ path }) => path}
          href={(file) => hrefOf({ ...file, app })}
          empty={NONE}
          columns={[PATH, SUMMARY, { title: "Version", kind: "number", cell: ({ version }) => version }]}
        />
      )}
    </Loaded>
  );
}

function Deleted({ app, fits }: ListProps): ReactNode {
  return (
    <Loaded query={useActionQuery("list-deleted-resources", {}, { app })}>
      {({ resources }) => (
        <Table
          label="Deleted files"
          rows={resources.filter(fits)}
          rowKey={hrefOf}
          href={(file) => hrefOf({ ...file, app })}
          empty={NONE}
          columns={[
            { ...PATH, kind: "main" },
            { title: "Scope", cell: ({ scope }) => <ScopeBadge scope={scope} /> },
            { title: "Deleted", cell: ({ updatedAt }) => <Time at={updatedAt} /> },
          ]}
        />
      )}
    </Loaded>
  );
}
