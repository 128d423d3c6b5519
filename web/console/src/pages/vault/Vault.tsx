import type { ReactNode } from "react";
import { useActionQuery } from "switchboard-agent/client";
import { useMe } from "../../auth/session.ts";
import { Empty, Loaded, Page, PagedTable, Person, Tabs, Time, useCursor, useParam } from "../../ui/index.ts";
import { Access } from "./Access.tsx";
import { RequestKey, Requests } from "./Requests.tsx";
import { AddSecret, ImportFile, Secrets } from "./Secrets.tsx";

export function Vault(): ReactNode {
  if (useMe().isAdmin) return <WholeVault />;
  return (
    <Page
      title="Vault"
      description="Ask for a key that an app needs. An admin supplies its value."
      actions={<RequestKey />}
    >
      <Requests />
    </Page>
  );
}

function WholeVault(): ReactNode {
  const [tab] = useParam("tab");
  const vault = useActionQuery("list-vault-secrets");
  const waiting = useActionQuery("list-vault-requests", { status: "pending" }).data?.requests.length;
  const names = vault.data?.secrets.map((secret) => secret.credentialKey);
  const buttons = (
    <>
      <ImportFile />
      <AddSecret />
    </>
  );
  return (
    <Page title="Vault" actions={buttons} screen={{ mode: vault.data?.mode, names: names?.slice(0, 50) }}>
      <Tabs
        tabs={[
          ["secrets", "Secrets"],
          ["requests", waiting ? `Requests (${waiting})` : "Requests"],
          ["access", "App access"],
          ["audit", "Audit"],
        ]}
      />
      {tab === "requests" ? (
        <Requests saved={names} />
      ) : tab === "audit" ? (
        <Audit />
      ) : (
        <Loaded query={vault}>{(data) => (tab === "access" ? <Access {...data} /> : <Secrets {...data} />)}</Loaded>
      )}
    </Page>
  );
}

function Audit(): ReactNode {
  return (
    <PagedTable
      label="Vault audit"
      query={useActionQuery("list-vault-audit", { cursor: useCursor() }, { refetchInterval: 10_000 })}
      rows={(page) => page.entries}
      empty={<Empty title="Nothing yet">Every read, grant, sync and rotation is listed here, without the value.</Empty>}
      columns={[
        { title: "Event", cell: ({ event }) => event.replaceAll("-", " ") },
        { title: "Secret", cell: ({ credentialKey }) => <code>{credentialKey}</code> },
        { title: "App", cell: ({ appId }) => appId },
        { title: "Detail", kind: "main", cell: ({ detail }) => <span className="muted">{detail}</span> },
        { title: "By", cell: ({ person }) => (person ? <Person email={person} /> : "The server") },
        { title: "When", cell: ({ at }) => <Time at={at} /> },
      ]}
    />
  );
}
