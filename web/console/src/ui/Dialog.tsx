import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { createPortal } from "react-dom";
import { Button, type ButtonProps } from "./Button.tsx";
import { CloseDialog, Form } from "./Form.tsx";

interface DialogProps {
  title: string;
  description?: ReactNode;
  wide?: boolean;
  onClose: () => void;
  children?: ReactNode;
}

/** Open for as long as it is rendered. A `Form` in it gains Cancel, and closes it on success. */
export function Dialog({ title, description, wide, onClose, children }: DialogProps): ReactNode {
  const id = useId();
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    element.current?.showModal();
    element.current?.querySelector<HTMLElement>("input:not([readonly]), select, textarea")?.focus();
  }, []);
  // The browser's own close gives the focus back to whatever had it.
  const close = (): void => element.current?.close();
  return createPortal(
    <dialog
      ref={element}
      className={wide ? "wide" : undefined}
      aria-labelledby={id}
      onClose={({ target }) => target === element.current && onClose()}
    >
      <div className="dialog-title">
        <h2 id={id}>{title}</h2>
        <Button icon={X} label="Close" onClick={close} />
      </div>
      {description && <p className="muted">{description}</p>}
      <CloseDialog value={close}>{children}</CloseDialog>
    </dialog>,
    document.body,
  );
}

type DialogButtonProps = Omit<DialogProps, "onClose"> &
  Pick<ButtonProps, "variant" | "icon" | "label" | "disabled"> & { button?: string };

/** A button with the words `button`, which opens a dialog. */
export function DialogButton({ button, variant, icon, label, disabled, ...dialog }: DialogButtonProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button {...{ variant, icon, label, disabled }} onClick={() => setOpen(true)}>
        {button}
      </Button>
      {isOpen && <Dialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}

type ConfirmProps = DialogButtonProps & { button: string; onConfirm: () => Promise<unknown>; done?: string };

/** Asks before doing what cannot be undone. */
export function ConfirmButton({ onConfirm, done, ...props }: ConfirmProps): ReactNode {
  return (
    <DialogButton {...props}>
      <Form submit={props.button} danger onSubmit={onConfirm} done={done} />
    </DialogButton>
  );
}
