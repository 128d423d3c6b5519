import { lazy, type ReactNode, Suspense } from "react";
import type { Preview } from "../server/wire.ts";
import { Guard } from "../ui/controls.tsx";
import { Isolated } from "../ui/Isolated.tsx";

const Diff = lazy(() => import("./Diff.tsx"));

/** The lines that a change removes and adds. */
export function ChangePreview({ before, after }: Omit<Preview, "title">): ReactNode {
  return (
    <Isolated layout="block">
      <Guard>
        <Suspense>
          <Diff before={before} after={after} />
        </Suspense>
      </Guard>
    </Isolated>
  );
}
