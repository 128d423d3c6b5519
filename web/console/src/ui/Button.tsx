import type { LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useTransition } from "react";
import { toastError } from "./toast.tsx";

export interface ButtonProps extends Omit<ComponentProps<"button">, "onClick" | "className"> {
  variant?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** Names a button that has only an icon. */
  label?: string;
  busy?: boolean;
  /** If it returns a promise, the button is busy until that settles, and an error becomes a toast. */
  onClick?: () => unknown;
}

export function Button({ variant, icon: Icon, label, busy, onClick, children, ...props }: ButtonProps): ReactNode {
  const [isPending, start] = useTransition();
  const isBusy = busy || isPending;
  const click = (): void => {
    const result = isBusy ? undefined : onClick?.();
    if (result instanceof Promise) start(() => result.then(() => {}, toastError));
  };
  return (
    <button
      type="button"
      className={`button ${variant ?? ""} ${children ? "" : "icon-only quiet"}`}
      aria-label={label}
      title={label}
      // Not `disabled`, which would take the keyboard's focus away.
      aria-disabled={isBusy || undefined}
      onClick={click}
      {...props}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}
