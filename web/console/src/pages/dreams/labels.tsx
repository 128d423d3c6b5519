import type { ReactNode } from "react";
import type { ActionOutput } from "switchboard-agent/client";
import { Badge, Button, type Column, Time, type Tone } from "../../ui/index.ts";

export type Dream = ActionOutput<"get-dream">;
export type Proposal = Dream["proposals"][number];
export type Sheet = ActionOutput<"preview-dream-proposal">;

const STATUSES: Record<Proposal["status"], [label: string, tone?: Tone]> = {
  pending: ["To review", "warning"],
  applied: ["Applied", "success"],
  rejected: ["Rejected"],
  reverted: ["Reverted"],
};

export function ProposalStatus({ status }: Pick<Proposal, "status">): ReactNode {
  const [label, tone] = STATUSES[status];
  return <Badge tone={tone}>{label}</Badge>;
}

export function reach({ scope, app }: Pick<Proposal, "scope" | "app">): string {
  return scope === "personal" ? "Only you" : scope === "shared" ? `Everyone in ${app}` : "The workspace";
}

export function proposalColumns(review: (id: string) => void, canReview = true): Column<Proposal>[] {
  return [
    { title: "Lesson", kind: "main", cell: (it) => it.lesson ?? `Offered by ${it.person}` },
    { title: "File", cell: (it) => <code>{it.path}</code> },
    { title: "For", cell: reach },
    { title: "Status", cell: (it) => <ProposalStatus status={it.status} /> },
    { title: "Proposed", cell: (it) => <Time at={it.createdAt} /> },
    {
      title: "Review",
      kind: "actions",
      cell: (it) => (
        <Button disabled={!canReview} onClick={() => review(it.id)}>
          Review
        </Button>
      ),
    },
  ];
}
