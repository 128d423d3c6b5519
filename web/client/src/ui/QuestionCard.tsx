import { type ReactNode, useState } from "react";
import type { Conversation } from "../chat/conversation.ts";
import type { Question } from "../chat/fold.ts";
import { useText } from "../config.ts";
import { connection } from "../server/connection.ts";
import type { Answer } from "../server/wire.ts";
import { useSelected } from "../store.ts";
import type { Strings } from "../strings.ts";
import { ChangePreview } from "../workspace/ChangePreview.tsx";
import { Fields, toolTitle } from "./CallCard.tsx";
import { Button, leaveFocusInLog } from "./controls.tsx";
import { Icon } from "./Icon.tsx";

const CHOICES: Record<Question["type"], [Answer, keyof Strings][]> = {
  approval_required: [
    ["approved", "approve"],
    ["rejected", "reject"],
  ],
  outcome_unknown: [
    ["happened", "happened"],
    ["retry", "runAgain"],
    ["skip", "skip"],
  ],
};

const ANSWERED: Record<Answer, keyof Strings> = {
  approved: "answeredApproved",
  rejected: "answeredRejected",
  happened: "answeredHappened",
  retry: "answeredRetry",
  skip: "answeredSkip",
  expired: "answeredExpired",
};

/** An approval, or a call whose outcome is unknown. It shows the exact input that the answer applies to. */
export function QuestionCard({
  question,
  conversation,
}: {
  question: Question;
  conversation: Conversation;
}): ReactNode {
  const t = useText();
  const [sending, setSending] = useState(false);
  const isAdmin = useSelected(connection, ({ server }) => server?.isAdmin);
  const { type, input, nextInput, preview, answer, expiresAt } = question;
  const isApproval = type === "approval_required";
  const title = preview?.title ?? t(isApproval ? "approvalTitle" : "unknownTitle", { tool: toolTitle(question.tool) });
  const differs = nextInput !== undefined && JSON.stringify(nextInput) !== JSON.stringify(input);
  const choose = async (choice: Answer, button: Element): Promise<void> => {
    leaveFocusInLog(button);
    setSending(true);
    setSending(await conversation.attempt(() => conversation.answer(question, choice)));
  };
  return (
    <fieldset className="question frame" aria-label={title} data-open={!answer}>
      <div className="question-title">
        <Icon name={isApproval ? "shield" : "alert"} />
        <b className="grow">{title}</b>
        {answer && <span className="badge">{t(ANSWERED[answer])}</span>}
      </div>
      {!isApproval && !answer && <p className="muted">{t("unknownBody")}</p>}
      {preview ? <ChangePreview {...preview} /> : <Fields value={input} />}
      {differs && <div className="label">{t("nextInput")}</div>}
      {differs && <Fields value={nextInput} />}
      {!answer && (
        <div className="choices">
          {question.decider === "admin" && !isAdmin ? (
            <span>{t("adminDecides")}</span>
          ) : (
            CHOICES[type].map(([choice, label]) => (
              <Button
                key={choice}
                className={choice === "approved" ? "primary" : ""}
                disabled={sending}
                onClick={({ currentTarget }) => choose(choice, currentTarget)}
              >
                {t(label)}
              </Button>
            ))
          )}
          {expiresAt && (
            <small className="muted">
              {t("expires", {
                time: new Date(expiresAt).toLocaleString([], {
                  month: "short",
                  day: "numeric",
                  hour: "numeric",
                  minute: "2-digit",
                }),
              })}
            </small>
          )}
        </div>
      )}
    </fieldset>
  );
}
