import { type ReactNode, useEffect } from "react";
import { Redirect } from "wouter";
import { BASE, Card, Field, Form, Notice, sentence, useParam } from "../ui/index.ts";
import { changeSession, type SignInOptions } from "./session.ts";

/** `?next=`, if it is an address of this site. */
function useNext(): string | undefined {
  const [next] = useParam("next");
  const url = next && URL.canParse(next, location.href) ? new URL(next, location.href) : undefined;
  return url?.origin === location.origin ? url.href : undefined;
}

export function SignIn({ options }: { options: SignInOptions }): ReactNode {
  const [refusal] = useParam("error");
  const next = useNext() ?? (refusal ? location.origin + BASE : location.href);
  return (
    <Card title="Sign in to Switchboard" footer="Forgot your password? An admin can give you a link to reset it.">
      {refusal && <Notice tone="danger">{sentence(refusal)}</Notice>}
      {options.provider && (
        <>
          <a className="button" href={`/_agent-native/auth/oidc/start?${new URLSearchParams({ next })}`}>
            Continue with {options.provider}
          </a>
          <p className="or">or</p>
        </>
      )}
      <Form submit="Sign in" onSubmit={(credentials) => changeSession("/auth/login", credentials)}>
        <Field label="Email" name="email" type="email" autoComplete="username" required autoFocus />
        <Field label="Password" name="password" type="password" autoComplete="current-password" required />
      </Form>
    </Card>
  );
}

/** Where `/sign-in?next=…` leads once there is a session. */
export function Continue(): ReactNode {
  const next = useNext();
  useEffect(() => void (next && location.replace(next)), [next]);
  return next ? null : <Redirect to="/" replace />;
}
