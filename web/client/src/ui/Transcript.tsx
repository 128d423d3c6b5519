import { type MouseEvent, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import type { Conversation } from "../chat/conversation.ts";
import { useText } from "../config.ts";
import { useStore } from "../store.ts";
import { Button, IconButton } from "./controls.tsx";
import { TurnGroups } from "./TurnGroups.tsx";

const NEAR_END = 32;
const NEAR_START = 600;

const topOf = (turn: HTMLElement): number => turn.offsetTop + (turn.parentElement?.offsetTop ?? 0);

/** The turns of a thread. It follows the answer until the person scrolls up, and loads earlier turns as they go. */
export function Transcript({ conversation }: { conversation: Conversation }): ReactNode {
  const t = useText();
  const { turns, earlier } = useStore(conversation.state, conversation.state.subscribeByFrame);
  const scroller = useRef<HTMLDivElement>(null);
  const place = useRef({ following: true, top: 0, requested: "" });
  const first = useRef<{ turn: HTMLElement; top: number }>(undefined);
  const [away, setAway] = useState(false);

  const toEnd = (): void => {
    place.current.following = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  };
  const loadEarlier = (): void => void conversation.attempt(() => conversation.loadEarlier?.());

  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box?.firstElementChild) return;
    const observer = new ResizeObserver(() => {
      if (!place.current.following) return;
      box.scrollTop = box.scrollHeight;
      place.current.top = box.scrollTop;
    });
    observer.observe(box);
    observer.observe(box.firstElementChild);
    return () => observer.disconnect();
  }, []);

  // biome-ignore lint/correctness/useExhaustiveDependencies: a new message brings the end into view
  useLayoutEffect(toEnd, [turns.at(-1)?.key]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: earlier turns must not move what is being read
  useLayoutEffect(() => {
    const box = scroller.current;
    const was = first.current;
    if (box && was?.turn.isConnected) box.scrollTop = place.current.top + topOf(was.turn) - was.top;
    const turn = box?.querySelector<HTMLElement>(".turn");
    first.current = turn ? { turn, top: topOf(turn) } : undefined;
  }, [turns[0]?.key]);

  /** A card that the person opens must not be pushed out of sight by its own growth. */
  const holdOpenedCard = ({ target }: MouseEvent): void => {
    if (!(target as Element).closest("[aria-expanded=false]")) return;
    place.current.following = false;
    requestAnimationFrame(onScroll);
  };

  const onScroll = (): void => {
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    const now = place.current;
    // Growth also moves the end away. Only a move upwards means that the person has stopped following.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END) now.following = true;
    else if (scrollTop < now.top) now.following = false;
    now.top = scrollTop;
    setAway(!now.following);
    if (earlier && earlier !== now.requested && !now.following && scrollTop < NEAR_START) {
      now.requested = earlier;
      loadEarlier();
    }
  };

  return (
    <div className="transcript">
      <div
        className="scroller"
        ref={scroller}
        onScroll={onScroll}
        onClickCapture={holdOpenedCard}
        role="log"
        aria-label={t("conversation")}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        tabIndex={0}
      >
        <div className="column">
          {earlier && (
            <Button className="quiet earlier" onClick={loadEarlier}>
              {t("earlier")}
            </Button>
          )}
          <TurnGroups turns={turns} conversation={conversation} />
        </div>
      </div>
      {away && <IconButton className="to-end" icon="down" label={t("latest")} onClick={toEnd} />}
    </div>
  );
}
