import { KeyRound, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { type ActionOutput, useActionMutation, useActionQuery } from "switchboard-agent/client";
import {
  Badge,
  Button,
  DialogButton,
  Empty,
  Field,
  Form,
  PagedTable,
  Person,
  Select,
  sentence,
  TextArea,
  Time,
  useCursor,
} from "../../ui/index.ts";
import { useAppOptions } from "../resources/apps.ts";
import { FORGET, HostsField, hostList, ValueField } from "./Secrets.tsx";

type Request = ActionOutput<"list-vault-requests">["requests"][number];

const TONES = { pending: "warning", approved: "success", denied: undefined } as const;

export function RequestKey(): ReactNode {
  const request = useActionMutation("request-vault-secret");
  const apps = useAppOptions();
  return (
    <DialogButton button="Request a key" icon={Plus} variant="primary" title="Request a key">
      <Form<"credentialKey" | "appId" | "reason">
        submit="Send request"
        done="Request sent"
        onSubmit={(typed) => request.mutateAsync(typed)}
      >
        <Field
          label="Name"
          name="credentialKey"
          required
          className="mono"
          placeholder="GITHUB_TOKEN"
          hint="The key’s name, never its value."
        />
        <Select label="App" name="appId" required options={apps} />
        <TextArea label="Reason" name="reason" rows={3} />
      </Form>
    </DialogButton>
  );
}

function Approve({ request: { id, reason }, exists }: { request: Request; exists: boolean }): ReactNode {
  const approve = useActionMutation("approve-vault-request", FORGET);
  return (
    <Form<"value" | "hosts">
      submit="Approve"
      done="Request approved"
      onSubmit={({ value, hosts }) => approve.mutateAsync(exists ? { id } : { id, value, hosts: hostList(hosts) })}
    >
      {reason && <p className="verbatim">{reason}</p>}
      {exists ? (
        <p className="muted">The vault already has this key. Approving lets the app use it.</p>
      ) : (
        <>
          <ValueField />
          <HostsField />
        </>
      )}
    </Form>
  );
}

/** With `saved`, the names in the vault, it lets an admin decide. */
export function Requests({ saved }: { saved?: string[] }): ReactNode {
  const deny = useActionMutation("deny-vault-request");
  const decision = (request: Request): ReactNode =>
    request.status === "pending" && (
      <>
        <Button onClick={() => deny.mutateAsync({ id: request.id })}>Deny</Button>
        <DialogButton button="Approve" title={`Give ${request.appId} the key ${request.credentialKey}`}>
          <Approve request={request} exists={!!saved?.includes(request.credentialKey)} />
        </DialogButton>
      </>
    );
  return (
    <PagedTable
      label="Requests for keys"
      query={useActionQuery("list-vault-requests", { cursor: useCursor() })}
      rows={(page) => page.requests}
      empty={<Empty icon={KeyRound} title="No requests" />}
      columns={[
        { title: "Key", cell: ({ credentialKey }) => <code>{credentialKey}</code> },
        { title: "App", cell: ({ appId }) => appId },
        { title: "Reason", kind: "main", cell: ({ reason }) => <span className="muted">{reason}</span> },
        !!saved && { title: "From", cell: ({ requester }) => <Person email={requester} /> },
        { title: "Asked", cell: ({ createdAt }) => <Time at={createdAt} /> },
        { title: "Status", cell: ({ status }) => <Badge tone={TONES[status]}>{sentence(status)}</Badge> },
        !!saved && { title: "Decide", kind: "actions", cell: decision },
      ]}
    />
  );
}
