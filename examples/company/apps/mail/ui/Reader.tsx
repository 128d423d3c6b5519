import { type ReactNode, useState } from "react";
import { sendToAgentChat, useActionMutation, useActionQuery } from "switchboard-agent/client";
import type { Mail } from "../mailbox.ts";

export function Reader({ id, onDraft }: { id: number; onDraft: (draft: Mail) => void }): ReactNode {
  const { data: mail, error } = useActionQuery("read-mail", { id });
  if (!mail) return error && <p role="alert">{error.message}</p>;
  return (
    <article>
      <h2>{mail.subject}</h2>
      <p className="quiet">
        From {mail.from} to {mail.to},{" "}
        {new Date(mail.date).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}
      </p>
      <p className="body">{mail.body}</p>
      {mail.folder === "inbox" && <Reply mail={mail} onDraft={onDraft} />}
      {mail.folder === "drafts" && <Send draft={mail} />}
      {mail.folder === "sent" && <p role="status">Sent.</p>}
    </article>
  );
}

function Reply({ mail, onDraft }: { mail: Mail; onDraft: (draft: Mail) => void }): ReactNode {
  const [body, setBody] = useState("");
  const draft = useActionMutation("draft-reply", { onSuccess: onDraft });
  const askAgent = (): string =>
    sendToAgentChat({ message: "Draft a reply to this mail", context: JSON.stringify(mail) });
  return (
    <>
      <textarea
        aria-label="Your reply"
        placeholder="Write a reply"
        rows={5}
        value={body}
        onChange={(event) => setBody(event.target.value)}
      />
      <div className="buttons">
        <button type="button" className="primary" onClick={askAgent}>
          Draft with the agent
        </button>
        <button
          type="button"
          disabled={!body.trim() || draft.isPending}
          onClick={() => draft.mutate({ id: mail.id, body })}
        >
          Save draft
        </button>
      </div>
      {draft.error && <p role="alert">{draft.error.message}</p>}
    </>
  );
}

/** A send needs approval whoever asks for it, so the call comes back pending. */
function Send({ draft }: { draft: Mail }): ReactNode {
  const send = useActionMutation("send-draft");
  const approve = useActionMutation("approve-dispatch-change");
  const reject = useActionMutation("reject-dispatch-change", { onSuccess: send.reset });
  const id = send.error?.pending?.approvalId;
  const error = id ? (approve.error ?? reject.error) : send.error;
  return (
    <div className="buttons">
      {id ? (
        <>
          <span>Send this to {draft.to}?</span>
          <button
            type="button"
            className="primary"
            disabled={approve.isPending || approve.isSuccess}
            onClick={() => approve.mutate({ id })}
          >
            Approve
          </button>
          <button type="button" onClick={() => reject.mutate({ id })}>
            Deny
          </button>
        </>
      ) : (
        <button
          type="button"
          className="primary"
          disabled={send.isPending}
          onClick={() => send.mutate({ id: draft.id, to: draft.to })}
        >
          Send
        </button>
      )}
      {error && <p role="alert">{error.message}</p>}
    </div>
  );
}
