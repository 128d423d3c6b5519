import type { ReactNode } from "react";

const RING = "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0";

const PATHS = {
  alert: `${RING}M12 7.5v5.5M12 16.4v.1`,
  chat: "M7 4h10a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4h-5l-5 4v-4a4 4 0 0 1-4-4V8a4 4 0 0 1 4-4",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m7 10 5 5 5-5",
  clock: `${RING}M12 7.5V12l3 2`,
  close: "m6.5 6.5 11 11m0-11-11 11",
  copy: "M11 9h7a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2M15 5.5A2 2 0 0 0 13 4H6a2 2 0 0 0-2 2v7a2 2 0 0 0 1.5 2",
  down: "M12 5v14m-6-6 6 6 6-6",
  edit: "m4 20 1-4.5L16 4.5a2.47 2.47 0 0 1 3.5 3.5L8.5 19zM14.5 6 18 9.5",
  expand: "M14 4h6v6m0-6-6 6M10 20H4v-6m0 6 6-6",
  file: "M7 3h7l5 5v11a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2m6.5 0v5.5H19",
  mic: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  plus: "M12 5v14M5 12h14",
  quote: "M5 5v14M10 7h9m-9 5h9m-9 5h5",
  retry: "M19.5 9A8 8 0 1 0 20 13m0-9v5h-5",
  search: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0m12 5 4 4",
  shield: "m12 3 7.5 3v6c0 4.5-3 7.5-7.5 9-4.5-1.5-7.5-4.5-7.5-9V6z",
  shrink: "M20 10h-6V4m0 6 6-6M4 14h6v6m0-6-6 6",
  spinner: "M12 4a8 8 0 1 1-8 8",
  stop: "M8 8h8v8H8z",
  thumb: "M8 11v9H4v-9zl3.5-7.5C13.5 3.5 14.5 5 14 7l-.5 2.5H18a2 2 0 0 1 2 2.4l-1.3 6.5a2 2 0 0 1-2 1.6H8",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5m4-5v5",
  up: "M12 19V5m-6 6 6-6 6 6",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name, label }: { name: IconName; label?: string }): ReactNode {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 24 24" role="img" aria-label={label} aria-hidden={!label}>
      <path d={PATHS[name]} />
    </svg>
  );
}
