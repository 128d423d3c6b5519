import { type ComponentProps, createContext, type ReactNode, type SubmitEvent, use, useId, useState } from "react";
import { Button } from "./Button.tsx";
import { Problem } from "./states.tsx";
import { isWaiting, toast, toastError } from "./toast.tsx";

/** Closes the dialog that something is in. */
export const CloseDialog = createContext<(() => void) | undefined>(undefined);

interface FormProps<Name extends string> {
  /** The words on its button. */
  submit: string;
  danger?: boolean;
  /** Gets each field by its `name`; a checkbox is there only when ticked. What it throws is shown in the form. */
  onSubmit: (values: Record<Name, string>, form: HTMLFormElement) => Promise<unknown>;
  /** A toast for when it has succeeded. */
  done?: string;
  /** Keeps its dialog open afterwards, to show a result. */
  stay?: boolean;
  /** More buttons. */
  actions?: ReactNode;
  children?: ReactNode;
}

export function Form<Name extends string = string>(props: FormProps<Name>): ReactNode {
  const close = use(CloseDialog);
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: Error }>({});
  const submit = async (event: SubmitEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    event.stopPropagation();
    if (busy) return;
    const form = event.currentTarget;
    setState({ busy: true });
    try {
      await props.onSubmit(Object.fromEntries(new FormData(form)) as Record<Name, string>, form);
      if (props.done) toast(props.done);
      if (!props.stay) close?.();
    } catch (error) {
      if (!isWaiting(error)) return setState({ error: error as Error });
      toastError(error as Error);
      close?.();
    }
    setState({});
  };
  return (
    <form className="stack" onSubmit={submit}>
      {props.children}
      {error && <Problem error={error} />}
      <div className="form-buttons">
        {props.actions}
        {close && <Button onClick={close}>Cancel</Button>}
        <Button type="submit" variant={props.danger ? "danger" : "primary"} busy={busy}>
          {props.submit}
        </Button>
      </div>
    </form>
  );
}

interface Labels {
  label: string;
  hint?: ReactNode;
}

type Ids = { id: string; "aria-describedby"?: string };

function Labelled({ label, hint, children }: Labels & { children: (ids: Ids) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? `${id}hint` : undefined })}
      {hint && <p id={`${id}hint`}>{hint}</p>}
    </div>
  );
}

export function Field({ label, hint, ...input }: Labels & ComponentProps<"input">): ReactNode {
  return <Labelled {...{ label, hint }}>{(ids) => <input {...ids} {...input} />}</Labelled>;
}

export function TextArea({ label, hint, ...input }: Labels & ComponentProps<"textarea">): ReactNode {
  return <Labelled {...{ label, hint }}>{(ids) => <textarea rows={4} {...ids} {...input} />}</Labelled>;
}

/** A value, or a value and its label. */
export type Option = string | readonly [value: string, label: string];

export function Options({ options }: { options: readonly Option[] }): ReactNode {
  return options
    .map((option) => (typeof option === "string" ? [option, option] : option))
    .map(([value, label]) => (
      <option key={value} value={value}>
        {label}
      </option>
    ));
}

type SelectProps = Labels & ComponentProps<"select"> & { options: readonly Option[] };

export function Select({ label, hint, options, ...select }: SelectProps): ReactNode {
  return (
    <Labelled {...{ label, hint }}>
      {(ids) => (
        <select {...ids} {...select}>
          <Options options={options} />
        </select>
      )}
    </Labelled>
  );
}

/** With `type="radio"`, one of several choices. */
export function Checkbox({ label, hint, ...input }: Labels & ComponentProps<"input">): ReactNode {
  return <Labelled {...{ label, hint }}>{(ids) => <input type="checkbox" {...ids} {...input} />}</Labelled>;
}
