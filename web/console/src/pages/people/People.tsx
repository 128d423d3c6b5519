import { MailPlus, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { type ActionOutput, useActionMutation, useActionQuery } from "switchboard-agent/client";
import { loadSession, type Role, useMe } from "../../auth/session.ts";
import {
  Badge,
  Button,
  ConfirmButton,
  DialogButton,
  Empty,
  Field,
  Filters,
  Form,
  Page,
  PagedTable,
  Person,
  Search,
  Select,
  sentence,
  Tabs,
  Time,
  toast,
  useCursor,
  useParam,
} from "../../ui/index.ts";
import { linkWith, OneTime } from "./OneTime.tsx";

type Member = ActionOutput<"list-people">["people"][number];

/** Someone joins by signing up, which is no action and so refreshes no page. */
const REFRESH_MS = 3000;

const ROLE_HINT = "Members use the agent. Admins also manage the workspace. Owners also manage other owners.";

/** The roles that the person who is signed in may give. */
function useRoles(): [Role, string][] {
  const roles: Role[] = useMe().role === "owner" ? ["member", "admin", "owner"] : ["member", "admin"];
  return roles.map((role) => [role, sentence(role)]);
}

export function People(): ReactNode {
  const [tab] = useParam("tab");
  const invite = (
    <DialogButton button="Invite" variant="primary" title="Invite someone">
      <Invite />
    </DialogButton>
  );
  return (
    <Page title="People" actions={invite}>
      <Filters>
        <Tabs
          tabs={[
            ["members", "Members"],
            ["invitations", "Invitations"],
          ]}
        />
        {tab !== "invitations" && <Search label="Search by address" />}
      </Filters>
      {tab === "invitations" ? <Invitations /> : <Members />}
    </Page>
  );
}

function Invite(): ReactNode {
  const roles = useRoles();
  const invite = useActionMutation("invite-user");
  if (invite.data) {
    const email = invite.variables.email.trim();
    return (
      <OneTime label="Invitation link" value={linkWith("/join", email, invite.data.token)}>
        Send this link to {email}. It works once, for that address, within a week.
      </OneTime>
    );
  }
  return (
    <Form<"email" | "role">
      submit="Create link"
      stay
      onSubmit={({ email, role }) => invite.mutateAsync({ email, role: role as Role })}
    >
      <Field label="Email" name="email" type="email" autoComplete="off" required />
      <Select label="Role" name="role" options={roles} hint={ROLE_HINT} />
    </Form>
  );
}

function Members(): ReactNode {
  const me = useMe();
  const input = { query: useParam("q")[0], cursor: useCursor() };
  const query = useActionQuery("list-people", input, {
    placeholderData: (earlier) => earlier,
    refetchInterval: REFRESH_MS,
  });
  return (
    <PagedTable
      label="Members"
      query={query}
      rows={(page) => page.people}
      empty={<Empty icon={SearchX} title="Nobody matches" />}
      columns={[
        {
          title: "Person",
          kind: "main",
          cell: ({ id, email, active }) => (
            <span className="row">
              <Person email={email} />
              {id === me.id && <Badge>You</Badge>}
              {!active && <Badge tone="danger">Deactivated</Badge>}
            </span>
          ),
        },
        { title: "Role", cell: ({ role }) => sentence(role) },
        { title: "Joined", minor: true, cell: ({ createdAt }) => <Time at={createdAt} /> },
        {
          title: "Manage",
          kind: "actions",
          cell: (it) =>
            (it.role !== "owner" || me.role === "owner") &&
            (it.active ? <ManageActive {...it} /> : <ManageDeactivated {...it} />),
        },
      ]}
    />
  );
}

function ManageActive({ id, email, role }: Member): ReactNode {
  const [me, roles] = [useMe(), useRoles()];
  const setRole = useActionMutation("set-user-role", {
    onSuccess: ({ needsPasswordReset }) => {
      if (needsPasswordReset) toast(`An admin had reset ${email}'s password, so they need a new link from an owner`);
      return id === me.id && loadSession();
    },
  });
  const deactivate = useActionMutation("deactivate-user");
  return (
    <>
      <DialogButton button="Change role" variant="quiet" title="Change role" description={email}>
        <Form<"role">
          submit="Save"
          done="Role changed"
          onSubmit={({ role }) => setRole.mutateAsync({ email, role: role as Role })}
        >
          <Select label="Role" name="role" options={roles} defaultValue={role} hint={ROLE_HINT} />
        </Form>
      </DialogButton>
      <DialogButton button="Reset password" variant="quiet" title="Reset password" description={email}>
        <Reset email={email} />
      </DialogButton>
      <ConfirmButton
        button="Deactivate"
        variant="quiet"
        title={`Deactivate ${email}?`}
        description="Their sessions, tokens, linked accounts and jobs end at once, and their runs stop. Their history stays."
        done={`${email} was deactivated`}
        onConfirm={() => deactivate.mutateAsync({ email })}
      />
    </>
  );
}

function ManageDeactivated({ id, email }: Member): ReactNode {
  const [reactivate, erase] = [useActionMutation("reactivate-user"), useActionMutation("erase-user")];
  return (
    <>
      <Button
        variant="quiet"
        onClick={() => reactivate.mutateAsync({ email }).then(() => toast(`${email} can sign in again`))}
      >
        Reactivate
      </Button>
      <ConfirmButton
        button="Erase"
        variant="quiet"
        title={`Erase ${email}?`}
        description="This cannot be undone. Their runs, threads, files, personal resources and jobs are deleted. What they wrote in shared resources stays, and so does the audit log, under an alias."
        done={`${email} was erased`}
        onConfirm={() => erase.mutateAsync({ id })}
      />
    </>
  );
}

function Reset({ email }: { email: string }): ReactNode {
  const create = useActionMutation("create-password-reset");
  return create.data ? (
    <OneTime label="Reset link" value={linkWith("/reset", email, create.data.token)}>
      Send them this link. It works once, within a day.
    </OneTime>
  ) : (
    <Form submit="Create link" stay onSubmit={() => create.mutateAsync({ email })}>
      <p>You get a link with which they choose a new password. The old one works until then.</p>
    </Form>
  );
}

function Invitations(): ReactNode {
  const query = useActionQuery("list-invitations", { cursor: useCursor() }, { refetchInterval: REFRESH_MS });
  const revoke = useActionMutation("revoke-invitation", { onSuccess: () => toast("Invitation revoked") });
  return (
    <PagedTable
      label="Invitations"
      query={query}
      rows={(page) => page.invitations}
      rowKey={({ email }) => email}
      empty={
        <Empty icon={MailPlus} title="No open invitations">
          An invitation shows here until it is used or expires.
        </Empty>
      }
      columns={[
        { title: "Address", kind: "main", cell: ({ email }) => <Person email={email} /> },
        { title: "Role", cell: ({ role }) => sentence(role) },
        { title: "Invited by", cell: ({ invitedBy }) => invitedBy },
        { title: "Expires", cell: ({ expiresAt }) => <Time at={expiresAt} /> },
        {
          title: "Revoke",
          kind: "actions",
          cell: ({ email }) => (
            <Button variant="quiet" onClick={() => revoke.mutateAsync({ email })}>
              Revoke
            </Button>
          ),
        },
      ]}
    />
  );
}
