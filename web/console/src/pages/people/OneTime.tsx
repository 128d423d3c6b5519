import { type ReactNode, use, useEffect, useRef } from "react";
import { CloseDialog } from "../../ui/Form.tsx";
import { BASE, Button, Copyable } from "../../ui/index.ts";

export const linkWith = (page: string, email: string, token: string): string =>
  `${location.origin}${BASE}${page}#${new URLSearchParams({ email, token })}`;

/** A secret that the server shows once, in place of the form that made it. */
export function OneTime({ label, value, children }: { label: string; value: string; children: ReactNode }): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => box.current?.querySelector("input")?.focus(), []);
  return (
    <div className="stack" ref={box}>
      <p>{children}</p>
      <Copyable label={label} value={value} />
      <div className="form-buttons">
        <Button variant="primary" onClick={use(CloseDialog)}>
          Done
        </Button>
      </div>
    </div>
  );
}
