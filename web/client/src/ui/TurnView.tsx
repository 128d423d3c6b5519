import { createElement, Fragment, memo, type ReactNode, type SyntheticEvent, useState } from "react";
import type { Conversation, Turn } from "../chat/conversation.ts";
import { isOver, type Part, replyText } from "../chat/fold.ts";
import { useText } from "../config.ts";
import type { Feedback } from "../server/wire.ts";
import { CallCard } from "./CallCard.tsx";
import { Button, CopyButton, Guard, IconButton, leaveFocusInLog, onEscape, takeFocus } from "./controls.tsx";
import { FileChip } from "./FileChip.tsx";
import { Icon } from "./Icon.tsx";
import { Markdown } from "./Markdown.tsx";
import { QuestionCard } from "./QuestionCard.tsx";

interface TurnProps {
  turn: Turn;
  conversation: Conversation;
  isLast: boolean;
}

/** The server's messages put commands in backticks. */
const withCode = (message: string): ReactNode =>
  createElement(
    Fragment,
    null,
    ...message.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? createElement("code", null, piece) : piece)),
  );

export const TurnView = memo(function TurnView({ turn, conversation, isLast }: TurnProps): ReactNode {
  const t = useText();
  const { status, parts } = turn;
  const draw = (part: Part): ReactNode => {
    switch (part.type) {
      case "text":
        return <Markdown text={part.text} />;
      case "call":
        return (
          <CallCard call={part} pending={isOver(turn) ? "noResult" : status === "waiting" ? "waiting" : "working"} />
        );
      case "error":
        return (
          <div className="notice">
            <Icon name="alert" />
            <span className="grow verbatim">{withCode(part.text)}</span>
          </div>
        );
      default:
        return <QuestionCard question={part} conversation={conversation} />;
    }
  };
  const isThinking =
    status === "running" && !turn.writing && !parts.some((part) => part.type === "call" && !part.outcome);
  return (
    <div className="turn" data-status={status} data-last={isLast || undefined}>
      {!turn.isRetry && (
        <div className="asked">
          {turn.files.length > 0 && (
            <div className="chips">
              {turn.files.map((file) => (
                <FileChip key={file.id} file={file} />
              ))}
            </div>
          )}
          {turn.message && (
            <div className="bubble verbatim" dir="auto">
              {turn.message}
            </div>
          )}
          {status === "queued" && <small className="muted">{t("queued")}</small>}
        </div>
      )}
      <div className="reply" aria-busy={status === "running"}>
        {createElement(Fragment, null, ...parts.map((part) => createElement(Guard, null, draw(part))))}
        {isThinking && <span className="thinking" role="img" aria-label={t("working")} />}
      </div>
      {isOver(turn) && <TurnActions turn={turn} conversation={conversation} isLast={isLast} />}
    </div>
  );
});

function TurnActions({ turn, conversation, isLast }: TurnProps): ReactNode {
  const t = useText();
  const [commenting, setCommenting] = useState(false);
  const [retrying, setRetrying] = useState(false);
  const { feedback, status } = turn;
  const answer = replyText(turn);
  const rate = (next: Feedback | null): Promise<boolean> => conversation.attempt(() => conversation.rate?.(turn, next));
  const thumb = (rating: Feedback["rating"]): ReactNode => {
    const pressed = feedback?.rating === rating;
    return (
      <IconButton
        icon="thumb"
        className={rating}
        label={t(rating === "up" ? "good" : "bad")}
        aria-pressed={pressed}
        onClick={async () => setCommenting((await rate(pressed ? null : { rating })) && !pressed)}
      />
    );
  };
  const retry = async ({ currentTarget }: SyntheticEvent): Promise<void> => {
    leaveFocusInLog(currentTarget);
    setRetrying(true);
    await conversation.attempt(() => conversation.retry(turn));
    setRetrying(false);
  };
  return (
    <>
      <div className="turn-actions">
        {status === "stopped" && <span className="badge">{t("stopped")}</span>}
        {isLast && status !== "done" && (
          <Button disabled={retrying} onClick={retry}>
            <Icon name="retry" />
            {t("retry")}
          </Button>
        )}
        {answer && <CopyButton value={answer} label={t("copy")} />}
        {answer && conversation.rate && thumb("up")}
        {answer && conversation.rate && thumb("down")}
      </div>
      {commenting && feedback && (
        <form
          className="field"
          onKeyDown={onEscape(() => setCommenting(false))}
          onSubmit={async (event) => {
            event.preventDefault();
            leaveFocusInLog(event.currentTarget);
            const comment = `${new FormData(event.currentTarget).get("comment")}`;
            setCommenting(!(await rate({ ...feedback, comment })));
          }}
        >
          <input
            name="comment"
            ref={takeFocus}
            maxLength={4000}
            autoComplete="off"
            aria-label={t("comment")}
            placeholder={t("comment")}
          />
          <IconButton type="submit" icon="check" label={t("sendComment")} />
          <IconButton icon="close" label={t("dismiss")} onClick={() => setCommenting(false)} />
        </form>
      )}
    </>
  );
}
