import type { ReactNode } from "react";
import { useActionMutation } from "switchboard-agent/client";
import { useMe } from "../../auth/session.ts";
import { Button, Checkbox, ConfirmButton, DialogButton, Form, Section, Table, toast } from "../../ui/index.ts";
import { useAppOptions } from "../resources/apps.ts";
import type { Listing } from "./Secrets.tsx";

type Secret = Listing["secrets"][number];

const grantOf = (secret: Secret, app: string): string | undefined =>
  secret.grants.find(({ appId }) => appId === app)?.id;

function Grants({ app, secrets }: { app: string; secrets: Secret[] }): ReactNode {
  const [grant, revoke] = [useActionMutation("create-vault-grant"), useActionMutation("revoke-vault-grant")];
  const save = async (ticked: Record<string, string>): Promise<void> => {
    for (const secret of secrets) {
      const id = grantOf(secret, app);
      if (ticked[secret.id] && !id) await grant.mutateAsync({ secretId: secret.id, appId: app });
      if (!ticked[secret.id] && id) await revoke.mutateAsync({ id });
    }
  };
  return (
    <Form submit="Save" done="Grants saved" onSubmit={save}>
      {secrets.map((secret) => (
        <Checkbox
          key={secret.id}
          name={secret.id}
          label={secret.credentialKey}
          defaultChecked={!!grantOf(secret, app)}
          hint={secret.serversOwn ? "One of the server’s own settings." : undefined}
        />
      ))}
    </Form>
  );
}

export function Access({ mode, secrets }: Listing): ReactNode {
  const setMode = useActionMutation("set-vault-access-settings");
  const sync = useActionMutation("sync-vault-to-app");
  const rotate = useActionMutation("rotate-vault-master-key");
  const isManual = mode === "manual";
  const needGrants = secrets.filter((secret) => isManual || secret.serversOwn);
  const named = (some: Secret[]): string => some.map(({ credentialKey }) => credentialKey).join(", ") || "None";
  const syncTo = async (appId: string): Promise<void> => {
    const { keys } = await sync.mutateAsync({ appId });
    toast(`Released ${keys.length} ${keys.length === 1 ? "secret" : "secrets"} to ${appId}`);
  };
  return (
    <>
      <div className="panel row">
        <div className="grow">
          <strong>{isManual ? "Each app needs a grant" : "All apps may use every secret"}</strong>
          <p className="muted">Model keys and platform credentials always need a grant.</p>
        </div>
        <ConfirmButton
          button={isManual ? "Open to all apps" : "Require grants"}
          title={isManual ? "Open the vault to all apps?" : "Require a grant for each app?"}
          description={
            isManual ? "Every app can then use every secret." : "An app with no grant loses a secret at its next call."
          }
          onConfirm={() => setMode.mutateAsync({ mode: isManual ? "all-apps" : "manual" })}
        />
      </div>
      <Section
        title="Apps"
        description="Sync gives an app’s process all that the app may have. Later rotations follow by themselves."
      >
        <Table
          label="Access by app"
          rows={useAppOptions()}
          rowKey={([id]) => id}
          columns={[
            { title: "App", cell: ([, name]) => name },
            { title: "Grants", kind: "main", cell: ([id]) => named(secrets.filter((secret) => grantOf(secret, id))) },
            {
              title: "Synced",
              kind: "number",
              cell: ([id]) => secrets.filter(({ syncedApps }) => syncedApps.includes(id)).length,
            },
            {
              title: "Change",
              kind: "actions",
              cell: ([id, name]) => (
                <>
                  <DialogButton
                    button="Grants"
                    label={`Grants of ${name}`}
                    title={`Grants of ${name}`}
                    disabled={!needGrants.length}
                  >
                    <Grants app={id} secrets={needGrants} />
                  </DialogButton>
                  <Button label={`Sync to ${name}`} onClick={() => syncTo(id)}>
                    Sync
                  </Button>
                </>
              ),
            },
          ]}
        />
      </Section>
      {useMe().can("rotate-vault-master-key") && (
        <div className="panel row">
          <div className="grow">
            <strong>Master key</strong>
            <p className="muted">It encrypts every secret, and is kept outside the database.</p>
          </div>
          <ConfirmButton
            button="Rotate master key"
            title="Rotate the master key?"
            description="Earlier backups open only with the old key, which is erased. Keep a copy of data/master.key with them first."
            done="Master key rotated"
            onConfirm={() => rotate.mutateAsync({})}
          />
        </div>
      )}
    </>
  );
}
