import { Pencil, Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ChangePreview, useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Button, Code, Dialog, Facts, Form, Loaded, Notice, Section, TextArea, toast } from "../../ui/index.ts";
import { Evidence, Replays } from "./Evidence.tsx";
import { ProposalStatus, reach, type Sheet } from "./labels.tsx";

/** The review sheet: the change, what it rests on, what it did in a replay, and the decision. */
export function Review({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const query = useActionQuery("preview-dream-proposal", { id });
  return (
    <Dialog title="Review a proposal" description={query.data?.reason} wide onClose={onClose}>
      <Loaded query={query}>{(sheet) => <Body sheet={sheet} />}</Loaded>
    </Dialog>
  );
}

function Body({ sheet }: { sheet: Sheet }): ReactNode {
  // An edit stays with the version that it started from, so that a change made meanwhile is a conflict.
  const [editedFrom, setEditedFrom] = useState<number>();
  const apply = useActionMutation("apply-dream-proposal");
  const offer = useActionMutation("offer-dream-proposal");
  const reject = useActionMutation("reject-dream-proposal");
  const revert = useActionMutation("revert-dream-proposal");
  const { id, status, needsAdmin } = sheet;
  const isOpen = status === "pending" && !sheet.awaitsApproval && !(needsAdmin && sheet.offered);
  const rejection = <Button onClick={() => reject.mutateAsync({ id }).then(() => toast("Rejected"))}>Reject</Button>;
  const edit = editedFrom === undefined && isOpen && !sheet.outdated && (
    <Button icon={Pencil} onClick={() => setEditedFrom(sheet.version)}>
      Edit
    </Button>
  );

  const sections = (
    <>
      <Facts
        facts={{
          Status: <ProposalStatus status={status} />,
          File: <code>{sheet.path}</code>,
          For: reach(sheet),
          "Offered by": !sheet.isOwn && sheet.person,
          "Decided by": sheet.decidedBy,
        }}
      />
      <Notices sheet={sheet} />
      <Section title={sheet.current === null ? "New file" : "Change"} actions={edit}>
        {editedFrom === undefined || !isOpen ? (
          <ChangePreview before={sheet.current} after={sheet.proposed} />
        ) : (
          <TextArea
            label="Proposed text"
            name="content"
            className="mono"
            rows={8}
            defaultValue={sheet.proposed ?? ""}
            autoFocus
          />
        )}
        {sheet.current !== null && (
          <details>
            <summary className="muted small">The whole text before the change</summary>
            <Code value={sheet.current} />
          </details>
        )}
      </Section>
      <Evidence sheet={sheet} />
      <Replays sheet={sheet} />
    </>
  );
  if (isOpen && !sheet.outdated)
    return (
      <div className="dream-sheet">
        <Form<"content">
          submit={needsAdmin ? "Offer to the admins" : "Apply"}
          done={needsAdmin ? "Offered" : "Applied"}
          actions={rejection}
          onSubmit={({ content }) =>
            (needsAdmin ? offer : apply).mutateAsync({ id, content, version: editedFrom ?? sheet.version })
          }
        >
          {sections}
        </Form>
      </div>
    );
  return (
    <div className="dream-sheet stack">
      {sections}
      {status === "pending" && <div className="form-buttons">{rejection}</div>}
      {status === "applied" && !needsAdmin && !sheet.awaitsApproval && (
        <div className="form-buttons">
          <Button icon={Undo2} onClick={() => revert.mutateAsync({ id }).then(() => toast("Reverted"))}>
            Revert
          </Button>
        </div>
      )}
    </div>
  );
}

function Notices({ sheet }: { sheet: Sheet }): ReactNode {
  const isForAdmins = sheet.status === "pending" && sheet.needsAdmin;
  return (
    <>
      {sheet.cautions.length > 0 && <Notice tone="warning">{sheet.cautions.join(" ")}</Notice>}
      {sheet.targetChanged && (
        <Notice tone="warning">
          {sheet.outdated
            ? "The lines that this would change were edited since, so it cannot be applied."
            : "The file has changed since this was proposed. The change is shown on its text as it is now."}
        </Notice>
      )}
      {sheet.awaitsApproval && <Notice>This is waiting for an admin's approval.</Notice>}
      {isForAdmins && (
        <Notice>
          {sheet.offered ? "The admins can now review this." : "Only an admin can apply this."} They see the change, and
          no words from your private threads.
        </Notice>
      )}
    </>
  );
}
