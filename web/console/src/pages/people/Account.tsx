import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { useActionMutation, useActionQuery } from "switchboard-agent/client";
import { NewPassword } from "../../auth/Register.tsx";
import { route, useMe } from "../../auth/session.ts";
import {
  ConfirmButton,
  DialogButton,
  Empty,
  Facts,
  Field,
  Form,
  Page,
  PagedTable,
  Person,
  Section,
  sentence,
  Time,
  useCursor,
} from "../../ui/index.ts";
import { Spent } from "../Budgets.tsx";
import { OneTime } from "./OneTime.tsx";

export function Account(): ReactNode {
  const { email, role } = useMe();
  const budget = useActionQuery("get-my-budget").data;
  const passwordButton = (
    <DialogButton
      button="Change password"
      title="Change your password"
      description="Every other browser is signed out."
    >
      <Form
        submit="Change password"
        done="Password changed"
        onSubmit={(values) => route("/auth/change-password", values)}
      >
        <Field
          label="Current password"
          name="currentPassword"
          type="password"
          autoComplete="current-password"
          required
        />
        <NewPassword label="New password" />
      </Form>
    </DialogButton>
  );
  return (
    <Page title="Your account" layout="narrow">
      <Section title="Profile" actions={passwordButton}>
        <div className="panel">
          <Facts
            facts={{
              Address: <Person email={email} />,
              Role: sentence(role),
              "Tokens today": budget && <Spent {...budget} />,
            }}
          />
        </div>
      </Section>
      <AccessTokens />
    </Page>
  );
}

function AccessTokens(): ReactNode {
  const query = useActionQuery("list-access-tokens", { cursor: useCursor() });
  const revoke = useActionMutation("revoke-access-token");
  const create = (
    <DialogButton button="Create token" title="Create an access token">
      <CreateToken />
    </DialogButton>
  );
  return (
    <Section title="Access tokens" description="A program that sends one acts as you." actions={create}>
      <PagedTable
        label="Access tokens"
        query={query}
        rows={(page) => page.tokens}
        empty={<Empty icon={KeyRound} title="No access tokens" />}
        columns={[
          { title: "Name", kind: "main", cell: ({ name }) => name },
          { title: "Created", cell: ({ createdAt }) => <Time at={createdAt} /> },
          {
            title: "Revoke",
            kind: "actions",
            cell: ({ id, name }) => (
              <ConfirmButton
                button="Revoke"
                variant="quiet"
                title={`Revoke ${name}?`}
                description="Whatever uses it is refused from its next request."
                done="Token revoked"
                onConfirm={() => revoke.mutateAsync({ id })}
              />
            ),
          },
        ]}
      />
    </Section>
  );
}

function CreateToken(): ReactNode {
  const create = useActionMutation("create-access-token");
  return create.data ? (
    <OneTime label="Access token" value={create.data.token}>
      Copy it now, since it is not shown again. Send it as <code>Authorization: Bearer TOKEN</code>.
    </OneTime>
  ) : (
    <Form<"name"> submit="Create" stay onSubmit={(values) => create.mutateAsync(values)}>
      <Field label="Name" name="name" hint="What it is for." maxLength={100} autoComplete="off" required />
    </Form>
  );
}
