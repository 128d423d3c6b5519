import { ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { ChangePreview, useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Link } from "wouter";
import { useMe } from "../auth/session.ts";
import {
  Badge,
  Button,
  Code,
  DialogButton,
  Empty,
  Loaded,
  Page,
  PagedTable,
  Person,
  Section,
  sentence,
  Time,
  useCursor,
} from "../ui/index.ts";
import { Approval, type Question } from "./runs/OpenQuestions.tsx";

const LOOK_AGAIN = { refetchInterval: 3000 };

const titleOf = ({ preview, tool, app }: Question): string => preview?.title ?? `${tool} in ${app}`;

function Policy(): ReactNode {
  const set = useActionMutation("set-dispatch-approval-policy");
  const { isAdmin } = useMe();
  return (
    <Loaded query={useActionQuery("get-dispatch-approval-policy")}>
      {({ enabled }) => (
        <div className="panel row">
          <div className="grow">
            <strong>The approval policy is {enabled ? "on" : "off"}</strong>
            <p className="muted">
              While it is on, a second admin decides changes to all-apps resources, destinations, shared dream
              proposals, and the policy itself.
            </p>
          </div>
          {isAdmin && (
            <Button onClick={() => set.mutateAsync({ enabled: !enabled })}>{enabled ? "Turn off" : "Turn on"}</Button>
          )}
        </div>
      )}
    </Loaded>
  );
}

export function Approvals(): ReactNode {
  const waiting = useActionQuery("list-dispatch-approvals", { status: "pending", limit: 20 }, LOOK_AGAIN);
  const all = useActionQuery("list-dispatch-approvals", { cursor: useCursor() }, LOOK_AGAIN);
  return (
    <Page title="Approvals" screen={{ waiting: waiting.data?.approvals.map(titleOf) }}>
      <Policy />
      <Section
        title="Waiting"
        description={waiting.data?.nextCursor && "The newest 20. Older ones appear as these are decided."}
      >
        <Loaded query={waiting}>
          {({ approvals }) =>
            approvals.length ? (
              approvals.map((question) => <Approval key={question.id} question={question} />)
            ) : (
              <Empty icon={ShieldCheck} title="Nothing is waiting" />
            )
          }
        </Loaded>
      </Section>
      <Section title="All requests">
        <PagedTable
          label="All requests"
          query={all}
          rows={(page) => page.approvals}
          empty={<Empty title="No requests yet" />}
          columns={[
            { title: "Request", kind: "main", cell: titleOf },
            { title: "From", cell: ({ requester }) => <Person email={requester} /> },
            { title: "Asked", cell: ({ createdAt }) => <Time at={createdAt} /> },
            {
              title: "Status",
              cell: ({ status }) => (
                <Badge tone={status === "approved" ? "success" : status === "pending" ? "warning" : undefined}>
                  {sentence(status)}
                </Badge>
              ),
            },
            {
              title: "Details",
              kind: "actions",
              cell: (question) => (
                <DialogButton
                  button="View"
                  title={titleOf(question)}
                  description={question.answeredBy && `${sentence(question.status)} by ${question.answeredBy}.`}
                  wide
                >
                  <div className="stack">
                    {question.preview ? (
                      <ChangePreview {...question.preview} />
                    ) : (
                      question.input != null && <Code value={question.input} />
                    )}
                    <Link href={`/runs/${question.runId}`}>Open its run</Link>
                  </div>
                </DialogButton>
              ),
            },
          ]}
        />
      </Section>
    </Page>
  );
}
