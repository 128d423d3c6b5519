import type { ReactNode } from "react";
import { type ActionOutput, ChangePreview, useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Badge, DialogButton, Form, Loaded, PagedTable, Person, Section, Time, useCursor } from "../../ui/index.ts";
import type { Address } from "./scopes.tsx";

type Version = ActionOutput<"resource-history">["versions"][number];
type Props = Address & { latest: Version; current: string | null };

function Restore({ scope, path, app, latest, current, toVersion }: Props & { toVersion: number }): ReactNode {
  const restore = useActionMutation("resource-restore", { app });
  const version = latest.deleted ? 0 : latest.version;
  return (
    <Loaded query={useActionQuery("resource-read", { path, scope, version: toVersion }, { app })}>
      {({ content }) => (
        <Form
          submit="Restore"
          done="Version restored"
          onSubmit={() => restore.mutateAsync({ path, scope, toVersion, version })}
        >
          <ChangePreview before={current} after={content} />
        </Form>
      )}
    </Loaded>
  );
}

export function History(props: Props): ReactNode {
  const { scope, path, app, latest } = props;
  return (
    <Section title="Versions">
      <PagedTable
        label="Versions"
        query={useActionQuery("resource-history", { path, scope, cursor: useCursor(), limit: 10 }, { app })}
        rows={(page) => page.versions}
        rowKey={({ version }) => version}
        columns={[
          { title: "Version", cell: ({ version }) => version },
          {
            title: "By",
            kind: "main",
            cell: ({ author, byAgent, deleted }) => (
              <>
                <Person email={author} /> {byAgent && <Badge>Their agent</Badge>}{" "}
                {deleted && <Badge tone="danger">Deleted</Badge>}
              </>
            ),
          },
          { title: "When", cell: ({ updatedAt }) => <Time at={updatedAt} /> },
          {
            title: "Restore",
            kind: "actions",
            cell: ({ version, deleted }) =>
              !deleted &&
              version !== latest.version && (
                <DialogButton
                  button="Restore"
                  label={`Restore version ${version}`}
                  title={`Restore version ${version}`}
                  wide
                >
                  <Restore {...props} toVersion={version} />
                </DialogButton>
              ),
          },
        ]}
      />
    </Section>
  );
}
