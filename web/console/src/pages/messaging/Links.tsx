import { Link2 } from "lucide-react";
import type { ReactNode } from "react";
import { useActionMutation, useActionQuery } from "switchboard-agent/client";
import {
  ConfirmButton,
  Copyable,
  DialogButton,
  Empty,
  Form,
  Loaded,
  Page,
  Select,
  Table,
  Time,
} from "../../ui/index.ts";
import { PLATFORMS, titleOf } from "./platforms.ts";

/** A link is made on the platform, without a write that would refresh the page. */
const REFRESH_MS = 3000;

export function Links(): ReactNode {
  const query = useActionQuery("list-links", {}, { refetchInterval: REFRESH_MS });
  const remove = useActionMutation("remove-link");
  const add = (
    <DialogButton button="Link an account" variant="primary" title="Link an account">
      <CreateToken />
    </DialogButton>
  );
  return (
    <Page
      title="Linked accounts"
      actions={add}
      description="The agent takes these accounts to be you. Slack and mail need no link when they use your address."
    >
      <Loaded query={query}>
        {({ links }) => (
          <Table
            label="Linked accounts"
            rows={links}
            rowKey={({ platform, sender }) => `${platform} ${sender}`}
            empty={<Empty icon={Link2} title="No linked accounts" />}
            columns={[
              { title: "Account", kind: "main", cell: ({ name }) => name },
              { title: "Platform", cell: ({ platform }) => titleOf(platform) },
              { title: "Linked", cell: ({ createdAt }) => <Time at={createdAt} /> },
              {
                title: "Unlink",
                kind: "actions",
                cell: ({ platform, sender, name }) => (
                  <ConfirmButton
                    button="Unlink"
                    variant="quiet"
                    title={`Unlink ${name}?`}
                    done="Account unlinked"
                    onConfirm={() => remove.mutateAsync({ platform, sender })}
                  />
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Page>
  );
}

function CreateToken(): ReactNode {
  const create = useActionMutation("create-link-token");
  return create.data ? (
    <div className="stack">
      <p className="muted">
        Send this to the agent from the account to link. It works once, for ten minutes, and whoever sends it acts as
        you.
      </p>
      <Copyable label="Message to send" value={`link ${create.data.token}`} />
    </div>
  ) : (
    <Form<"platform"> submit="Create token" stay onSubmit={(values) => create.mutateAsync(values)}>
      <Select label="Platform" name="platform" options={PLATFORMS} defaultValue="telegram" />
    </Form>
  );
}
