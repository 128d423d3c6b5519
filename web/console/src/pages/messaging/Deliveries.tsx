import { MailCheck } from "lucide-react";
import type { ReactNode } from "react";
import { type ActionOutput, useActionMutation, useActionQuery } from "switchboard-agent/client";
import {
  Badge,
  Code,
  DialogButton,
  Empty,
  Facts,
  Form,
  Notice,
  Page,
  PagedTable,
  sentence,
  Time,
  useCursor,
} from "../../ui/index.ts";
import { titleOf } from "./platforms.ts";

type Delivery = ActionOutput<"list-deliveries">["deliveries"][number];

/** A delivery changes without a write that would refresh the page. */
const REFRESH_MS = 2000;

export function Deliveries(): ReactNode {
  const query = useActionQuery("list-deliveries", { cursor: useCursor() }, { refetchInterval: REFRESH_MS });
  return (
    <Page
      title="Deliveries"
      description="Messages of the last 30 days that did not reach their platform, or may not have."
    >
      <PagedTable
        label="Deliveries"
        query={query}
        rows={(page) => page.deliveries}
        empty={<Empty icon={MailCheck} title="Nothing is undelivered" />}
        columns={[
          { title: "Status", cell: (delivery) => <Status {...delivery} /> },
          { title: "Platform", cell: ({ platform }) => titleOf(platform) },
          { title: "Cause", kind: "main", cell: ({ error }) => sentence(error) },
          { title: "Queued", cell: ({ queuedAt }) => <Time at={queuedAt} /> },
          {
            title: "Review",
            kind: "actions",
            cell: (delivery) => (
              <DialogButton button="Review" title={`A message for ${titleOf(delivery.platform)}`}>
                <Details {...delivery} />
              </DialogButton>
            ),
          },
        ]}
      />
    </Page>
  );
}

function Status({ status }: Delivery): ReactNode {
  if (status === "failed") return <Badge tone="danger">Failed</Badge>;
  return status === "unknown" ? <Badge tone="warning">Unknown</Badge> : <Badge>Retrying</Badge>;
}

function Details({ id, status, error, requester, conversation, text }: Delivery): ReactNode {
  const resend = useActionMutation("resend-delivery");
  return (
    <div className="stack">
      <Facts facts={{ Cause: sentence(error), For: requester, Conversation: conversation }} />
      {text && <Code value={text} />}
      {status === "unknown" && (
        <Notice tone="warning">It may have arrived. Look first, or it may be there twice.</Notice>
      )}
      {(status === "failed" || status === "unknown") && (
        <Form submit="Send again" done="Queued again" onSubmit={() => resend.mutateAsync({ id })} />
      )}
    </div>
  );
}
