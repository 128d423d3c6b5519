import { KeyRound, Pencil, Plus, Upload } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type ActionOutput, useActionMutation } from "switchboard-agent/client";
import {
  Badge,
  Checkbox,
  ConfirmButton,
  DialogButton,
  Empty,
  Facts,
  Field,
  Form,
  Table,
  TextArea,
  Time,
} from "../../ui/index.ts";
import "./vault.css";

export type Listing = ActionOutput<"list-vault-secrets">;
type Secret = Listing["secrets"][number];

/** A mutation keeps its input, so one with a value in it is dropped as soon as its form is. */
export const FORGET = { gcTime: 0 };

export const hostList = (typed = ""): string[] => typed.split(/[\s,;]+/).filter(Boolean);

/** Not a password field, which would drop a private key's line breaks and tempt the browser to save it. */
export function ValueField({ label = "Value" }: { label?: string }): ReactNode {
  const hint = "It is encrypted, and never shown again.";
  return (
    <TextArea
      label={label}
      name="value"
      required
      rows={2}
      className="mono secret"
      autoComplete="off"
      spellCheck={false}
      hint={hint}
    />
  );
}

export function HostsField({ hosts = [] }: { hosts?: string[] }): ReactNode {
  const hint = "It is sent to no other host, and given to no app’s process. Leave it empty for no limit.";
  return (
    <Field
      label="Allowed hosts"
      name="hosts"
      defaultValue={hosts.join(", ")}
      placeholder="api.example.com, *.example.com"
      hint={hint}
    />
  );
}

export function AddSecret(): ReactNode {
  return (
    <DialogButton button="Add secret" icon={Plus} variant="primary" title="Add a secret">
      <AddForm />
    </DialogButton>
  );
}

function AddForm(): ReactNode {
  const create = useActionMutation("create-vault-secret", FORGET);
  return (
    <Form<"credentialKey" | "value" | "description" | "hosts">
      submit="Save"
      done="Secret saved"
      onSubmit={(typed) => create.mutateAsync({ ...typed, hosts: hostList(typed.hosts) })}
    >
      <Field
        label="Name"
        name="credentialKey"
        required
        placeholder="GITHUB_TOKEN"
        className="mono"
        autoComplete="off"
      />
      <ValueField />
      <Field label="Description" name="description" />
      <HostsField />
    </Form>
  );
}

export function ImportFile(): ReactNode {
  return (
    <DialogButton button="Import .env" icon={Upload} title="Import a .env file" wide>
      <ImportForm />
    </DialogButton>
  );
}

function ImportForm(): ReactNode {
  const save = useActionMutation("import-vault-env", FORGET);
  const [content, setContent] = useState("");
  if (save.data) {
    const { created, rotated, kept, blank } = save.data;
    const lists = { Added: created, Rotated: rotated, "Kept as they were": kept, "Blank, so left out": blank };
    return <Facts facts={Object.fromEntries(Object.entries(lists).map(([name, keys]) => [name, keys.join(", ")]))} />;
  }
  return (
    <Form<"overwrite">
      submit="Import"
      stay
      onSubmit={({ overwrite }) => save.mutateAsync({ content, overwrite: !!overwrite })}
    >
      <Field label="File" type="file" onChange={({ target }) => target.files?.[0]?.text().then(setContent)} />
      <TextArea
        label="Or paste it"
        required
        rows={7}
        className="mono"
        spellCheck={false}
        autoComplete="off"
        value={content}
        onChange={({ target }) => setContent(target.value)}
      />
      <Checkbox label="Rotate secrets that already exist" name="overwrite" />
    </Form>
  );
}

function Change({ secret, rotates }: { secret: Secret; rotates?: boolean }): ReactNode {
  const update = useActionMutation("update-vault-secret", FORGET);
  const remove = useActionMutation("delete-vault-secret");
  const { id, credentialKey } = secret;
  if (rotates)
    return (
      <Form<"value"> submit="Rotate" done="Secret rotated" onSubmit={({ value }) => update.mutateAsync({ id, value })}>
        <ValueField label="New value" />
      </Form>
    );
  const deletion = (
    <ConfirmButton
      button="Delete"
      title={`Delete ${credentialKey}?`}
      description="Whatever uses it stops working. Its value cannot be brought back."
      done="Secret deleted"
      onConfirm={() => remove.mutateAsync({ id })}
    />
  );
  return (
    <Form<"description" | "hosts">
      submit="Save"
      done="Secret saved"
      actions={deletion}
      onSubmit={({ description, hosts }) => update.mutateAsync({ id, description, hosts: hostList(hosts) })}
    >
      <Field label="Description" name="description" defaultValue={secret.description} />
      <HostsField hosts={secret.hosts} />
    </Form>
  );
}

export function Secrets({ secrets, mode }: Listing): ReactNode {
  const apps = ({ grants, serversOwn }: Secret): string =>
    mode === "all-apps" && !serversOwn
      ? "All apps"
      : grants.map(({ appId }) => appId).join(", ") || (serversOwn ? "The server" : "None");
  return (
    <Table
      label="Secrets"
      rows={secrets}
      empty={
        <Empty icon={KeyRound} title="No secrets yet">
          Save a key once, and every app uses it. Rotate it here, and nothing needs a restart.
        </Empty>
      }
      columns={[
        { title: "Name", cell: ({ credentialKey }) => <code>{credentialKey}</code> },
        {
          title: "Description",
          kind: "main",
          cell: ({ description, overridden, scrubbed, serversOwn }) => (
            <>
              {overridden && <Badge tone="warning">The environment overrides it</Badge>}{" "}
              {!scrubbed && !serversOwn && <Badge tone="warning">Not hidden in results</Badge>}{" "}
              <span className="muted">{description}</span>
            </>
          ),
        },
        { title: "Used by", cell: apps },
        { title: "Hosts", cell: ({ hosts }) => hosts.join(", ") || "Any" },
        { title: "Set", cell: ({ updatedAt }) => <Time at={updatedAt} /> },
        {
          title: "Change",
          kind: "actions",
          cell: (secret) => (
            <>
              <DialogButton
                button="Rotate"
                label={`Rotate ${secret.credentialKey}`}
                title={`Rotate ${secret.credentialKey}`}
                description="Every app uses the new value from its next call on."
              >
                <Change secret={secret} rotates />
              </DialogButton>
              <DialogButton icon={Pencil} label={`Edit ${secret.credentialKey}`} title={secret.credentialKey}>
                <Change secret={secret} />
              </DialogButton>
            </>
          ),
        },
      ]}
    />
  );
}
