import type { ReactNode } from "react";
import { Card, Field, Form } from "../ui/index.ts";
import { changeSession } from "./session.ts";

/** Tokens travel in the fragment, which no server or proxy logs. */
const fromLink = (name: string): string => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

export function NewPassword({ label = "Password", autoFocus }: { label?: string; autoFocus?: boolean }): ReactNode {
  return (
    <Field
      label={label}
      hint="At least 8 characters."
      name="password"
      type="password"
      autoComplete="new-password"
      minLength={8}
      autoFocus={autoFocus}
      required
    />
  );
}

function LinkForm(props: { route: string; submit: string; landing: string; tokenHint: string }): ReactNode {
  const [email, token] = [fromLink("email"), fromLink("token")];
  // The server prints `$SETUP_TOKEN` in place of a token that the operator chose.
  const hasToken = token !== "" && !token.startsWith("$");
  return (
    <Form submit={props.submit} onSubmit={(values) => changeSession(props.route, { token, ...values }, props.landing)}>
      <Field
        label="Email"
        name="email"
        type="email"
        autoComplete="username"
        defaultValue={email}
        readOnly={!!email}
        autoFocus={!email}
        required
      />
      <NewPassword autoFocus={!!email} />
      {!hasToken && (
        <Field label="Token" hint={props.tokenHint} name="token" type="password" autoComplete="off" required />
      )}
    </Form>
  );
}

export function Setup(): ReactNode {
  return (
    <Card title="Welcome to Switchboard" description="Create the owner's account. You can invite your team afterwards.">
      <LinkForm
        route="/auth/register"
        submit="Create account"
        landing="/setup"
        tokenHint="SETUP_TOKEN, or else the end of the link that the server prints when it starts."
      />
    </Card>
  );
}

export function Join(): ReactNode {
  return (
    <Card title="Join your team" description="You were invited to this workspace. Choose a password to begin.">
      <LinkForm
        route="/auth/register"
        submit="Create account"
        landing="/chat"
        tokenHint="The end of the link that you were sent."
      />
    </Card>
  );
}

export function Reset(): ReactNode {
  return (
    <Card title="Choose a new password" description="Every browser that is signed in to this account is signed out.">
      <LinkForm
        route="/auth/reset-password"
        submit="Set password"
        landing="/"
        tokenHint="The end of the link that you were sent."
      />
    </Card>
  );
}
