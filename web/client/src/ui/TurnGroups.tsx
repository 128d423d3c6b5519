import { memo, type ReactNode, useEffect, useState } from "react";
import type { Conversation, Turn } from "../chat/conversation.ts";
import { TurnView } from "./TurnView.tsx";

const GROUP = 25;

interface Props {
  turns: Turn[];
  conversation: Conversation;
}

/** Draws turns in groups that React and the browser can each skip whole, so a long thread costs little per frame. */
export function TurnGroups({ turns, conversation }: Props): ReactNode {
  // Groups count from the turn that was first at the start, so that earlier ones move no turn to another group.
  const [originKey] = useState(turns[0]?.key);
  const origin = Math.max(
    0,
    turns.findIndex(({ key }) => key === originKey),
  );
  const groups: ReactNode[] = [];
  for (let start = origin - Math.ceil(origin / GROUP) * GROUP; start < turns.length; start += GROUP) {
    const members = turns.slice(Math.max(start, 0), start + GROUP);
    groups.push(
      <Group key={start - origin} turns={members} conversation={conversation} isLast={start + GROUP >= turns.length} />,
    );
  }
  return groups;
}

const Group = memo(
  function Group({ turns, conversation, isLast }: Props & { isLast: boolean }): ReactNode {
    // The browser may skip a group only once it has seen its height, or the thread would jump when it is scrolled.
    const [measured, setMeasured] = useState<Turn[]>();
    useEffect(() => {
      if (isLast) return;
      let frame = requestAnimationFrame(() => {
        frame = requestAnimationFrame(() => setMeasured(turns));
      });
      return () => cancelAnimationFrame(frame);
    }, [turns, isLast]);
    return (
      <div className={measured === turns ? "turns measured" : "turns"}>
        {turns.map((turn) => (
          <TurnView key={turn.key} turn={turn} conversation={conversation} isLast={isLast && turn === turns.at(-1)} />
        ))}
      </div>
    );
  },
  (before, after) =>
    before.isLast === after.isLast &&
    before.turns.length === after.turns.length &&
    before.turns.every((turn, index) => turn === after.turns[index]),
);
