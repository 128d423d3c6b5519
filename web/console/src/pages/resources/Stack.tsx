import { type ReactNode, useState } from "react";
import { useActionQuery } from "switchboard-agent/client";
import { useMe } from "../../auth/session.ts";
import { Badge, Code, Empty, Field, Loaded, Section, Select } from "../../ui/index.ts";
import { useAppOptions } from "./apps.ts";
import { type Address, ScopeBadge } from "./scopes.tsx";

/** Each scope's version of a path for one app and one person, and which of them apply. */
export function Stack({ path, app }: Address): ReactNode {
  const me = useMe();
  const [appId, setApp] = useState(app);
  const [person, setPerson] = useState(me.email);
  const choose = (input: HTMLInputElement): void => setPerson(input.value.trim() || me.email);
  return (
    <Section
      title="Effective stack"
      description="What an agent receives at this path, from the widest scope to the narrowest."
    >
      <div className="row wrap">
        <Select
          label="In app"
          value={appId}
          options={useAppOptions()}
          onChange={({ target }) => setApp(target.value)}
        />
        {me.isAdmin && (
          <Field
            label="For person"
            type="email"
            size={28}
            defaultValue={me.email}
            onBlur={({ target }) => choose(target)}
            onKeyDown={({ key, currentTarget }) => key === "Enter" && choose(currentTarget)}
          />
        )}
      </div>
      <Loaded query={useActionQuery("resource-effective", { path, appId, person })}>
        {({ layers }) =>
          layers.length ? (
            <ol className="layers">
              {layers.map(({ scope, applies, content }) => (
                <li key={scope} className="stack tight">
                  <div className="row">
                    <ScopeBadge scope={scope} />
                    {applies ? <strong>Applies</strong> : <Badge>Overridden</Badge>}
                  </div>
                  {typeof content === "string" ? (
                    <Code value={content} />
                  ) : (
                    <p className="muted">Its text is private.</p>
                  )}
                </li>
              ))}
            </ol>
          ) : (
            <Empty title="This app receives nothing at this path" />
          )
        }
      </Loaded>
    </Section>
  );
}
