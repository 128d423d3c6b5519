import type { ReactNode } from "react";
import { useActionMutation, useActionQuery } from "switchboard-agent/client";
import {
  count,
  DialogButton,
  Field,
  Form,
  Loaded,
  Meter,
  Page,
  PagedTable,
  Person,
  Section,
  useCursor,
} from "../ui/index.ts";

/** Tokens used today, against a limit if there is one. */
export function Spent({ usedToday, dailyTokens }: { usedToday: number; dailyTokens: number | null }): ReactNode {
  if (dailyTokens === null) return count(usedToday);
  const tone = usedToday >= dailyTokens ? "danger" : usedToday >= dailyTokens * 0.8 ? "warning" : undefined;
  return (
    <span className="spent">
      {count(usedToday)} of {count(dailyTokens)}
      <Meter value={usedToday} of={dailyTokens} tone={tone} />
    </span>
  );
}

function SetLimit(props: { subject: string; whose: string; limit: number | null; quiet?: boolean }): ReactNode {
  const { subject, whose, limit, quiet } = props;
  const set = useActionMutation("set-budget");
  const title = `Set limit for ${whose}`;
  return (
    <DialogButton button="Set limit" label={title} variant={quiet ? "quiet" : undefined} title={title}>
      <Form<"tokens">
        submit="Save"
        done="Limit saved"
        onSubmit={({ tokens }) => set.mutateAsync({ subject, dailyTokens: tokens ? Number(tokens) : null })}
      >
        <Field
          label="Tokens a day"
          name="tokens"
          type="number"
          min={0}
          defaultValue={limit ?? ""}
          hint="Leave it empty to remove the limit."
        />
      </Form>
    </DialogButton>
  );
}

export function Budgets(): ReactNode {
  const query = useActionQuery("list-budgets", { cursor: useCursor() }, { refetchInterval: 10_000 });
  const description = "At a limit, the agent stops and says why. Counts start again at midnight UTC.";
  return (
    <Page
      title="Budgets"
      layout="narrow"
      screen={{ workspace: query.data?.workspace, eachPerson: query.data?.eachPerson }}
    >
      <Loaded query={query}>
        {({ workspace, eachPerson }) => (
          <>
            <Section title="Daily token limits" description={description}>
              <div className="panel row">
                <div className="grow">
                  <strong>The whole workspace</strong>
                  <p className="muted">
                    <Spent {...workspace} />
                    {workspace.dailyTokens === null && " used today, with no limit"}
                  </p>
                </div>
                <SetLimit subject="workspace" whose="the workspace" limit={workspace.dailyTokens} />
              </div>
              <div className="panel row">
                <div className="grow">
                  <strong>Each person</strong>
                  <p className="muted">
                    {eachPerson === null ? "No limit" : `${count(eachPerson)} a day`}, unless they have their own
                  </p>
                </div>
                <SetLimit subject="each-person" whose="each person" limit={eachPerson} />
              </div>
            </Section>
            <Section title="By person">
              <PagedTable
                label="Tokens by person"
                query={query}
                rows={(page) => page.people}
                rowKey={({ email }) => email}
                columns={[
                  { title: "Person", kind: "main", cell: ({ email }) => <Person email={email} /> },
                  {
                    title: "Used today",
                    cell: (it) => <Spent usedToday={it.usedToday} dailyTokens={it.dailyTokens ?? eachPerson} />,
                  },
                  { title: "Own limit", cell: ({ dailyTokens }) => (dailyTokens === null ? "–" : count(dailyTokens)) },
                  {
                    title: "Set limit",
                    kind: "actions",
                    cell: (it) => <SetLimit subject={it.email} whose={it.email} limit={it.dailyTokens} quiet />,
                  },
                ]}
              />
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}
