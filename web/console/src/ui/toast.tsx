import { CircleAlert, CircleCheck } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { AgentError } from "switchboard-agent/client";
import { sentence } from "./format.ts";
import { signal, useSignal } from "./signal.ts";

const toasts = signal<{ id: number; message: string; isError: boolean }[]>([]);
let ids = 0;

/** Says briefly that something was done. */
export function toast(message: string, isError = false): void {
  const id = ++ids;
  toasts.set([...toasts.get().slice(-2), { id, message, isError }]);
  setTimeout(() => toasts.set(toasts.get().filter((other) => other.id !== id)), isError ? 10_000 : 4000);
}

/** A call that waits for approval has not failed. */
export const isWaiting = (error: unknown): boolean => error instanceof AgentError && !!error.pending;

export const toastError = (error: Error): void => toast(sentence(error.message), !isWaiting(error));

export function Toasts(): ReactNode {
  const shown = useSignal(toasts);
  const layer = useRef<HTMLDivElement>(null);
  // Showing the popover again lifts it above a dialog that has opened since.
  useEffect(() => {
    if (shown.length) layer.current?.togglePopover(false);
    layer.current?.togglePopover(true);
  }, [shown]);
  return (
    <div className="toasts" role="status" popover="manual" ref={layer}>
      {shown.map(({ id, message, isError }) => (
        <p key={id} data-tone={isError ? "danger" : "success"}>
          {isError ? <CircleAlert /> : <CircleCheck />}
          {message}
        </p>
      ))}
    </div>
  );
}
