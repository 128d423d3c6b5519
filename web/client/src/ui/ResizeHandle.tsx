import type { ReactNode } from "react";
import { useText } from "../config.ts";

export const MIN_WIDTH = 300;
const STEP = 20;

interface ResizeHandleProps {
  position: "left" | "right";
  width: number;
  max: number;
  onResize(width: number | undefined): void;
}

/** The sidebar's edge: drag it or use the arrow keys, and double-click for the default width. */
export function ResizeHandle({ position, width, max, onResize }: ResizeHandleProps): ReactNode {
  const t = useText();
  const resize = (to: number): void => onResize(Math.round(Math.max(MIN_WIDTH, Math.min(to, max))));
  return (
    <hr
      className="resize"
      tabIndex={0}
      aria-label={t("resize")}
      aria-orientation="vertical"
      aria-valuenow={width}
      aria-valuemin={MIN_WIDTH}
      aria-valuemax={max}
      onDoubleClick={() => onResize(undefined)}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={({ currentTarget, pointerId, clientX }) => {
        const box = currentTarget.parentElement?.getBoundingClientRect();
        if (!box || !currentTarget.hasPointerCapture(pointerId)) return;
        resize(position === "right" ? box.right - clientX : clientX - box.left);
      }}
      onKeyDown={({ key }) => {
        if (key !== "ArrowLeft" && key !== "ArrowRight") return;
        resize(width + ((key === "ArrowLeft") === (position === "right") ? STEP : -STEP));
      }}
    />
  );
}
