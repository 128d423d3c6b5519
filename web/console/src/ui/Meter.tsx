import type { ReactNode } from "react";
import type { Tone } from "./display.tsx";

/** A bar for a share of a whole. The number itself must stand beside it. */
export function Meter({ value, of, tone }: { value: number; of: number; tone?: Tone }): ReactNode {
  return (
    <span className="meter" data-tone={tone ?? "accent"} aria-hidden>
      <span style={{ width: `${of ? Math.min(value / of, 1) * 100 : 0}%` }} />
    </span>
  );
}
