import { type ReactNode, useState } from "react";
import { ChangePreview, useActionMutation } from "switchboard-agent/client";
import { useLocation } from "wouter";
import { Button, Checkbox, ConfirmButton, Field, Form, Notice, Select, TextArea } from "../../ui/index.ts";
import { useAppOptions } from "./apps.ts";
import { type Address, hrefOf } from "./scopes.tsx";

interface Stored {
  content: string;
  /** 0 for a file that is not there yet. */
  version: number;
  apps: string[] | null;
}

const PATHS =
  "AGENTS.md, instructions/NAME.md, context/NAME.md, skills/NAME/SKILL.md, agents/NAME.md, mcp-servers/NAME.json or jobs/NAME.md";

export function Editor({ scope, path, app, stored }: Address & { stored: Stored }): ReactNode {
  const [, navigate] = useLocation();
  const options = useAppOptions();
  const [create, update] = [
    useActionMutation("create-workspace-resource"),
    useActionMutation("update-workspace-resource"),
  ];
  const [write, remove] = [useActionMutation("resource-write", { app }), useActionMutation("resource-delete", { app })];
  const removeEverywhere = useActionMutation("delete-workspace-resource");
  // A draft keeps the version that it began from, so that another's edit becomes a conflict and is not overwritten.
  const [draft, setDraft] = useState<Stored & { saved?: boolean }>();
  const isCurrent = !draft || (draft.saved && draft.version <= stored.version);
  const shown = isCurrent ? stored : draft;
  const { content, version, apps } = shown;
  const change = (fields: Partial<Stored>): void => setDraft({ ...shown, ...fields, saved: false });

  const save = async (typed: { path?: string }): Promise<void> => {
    const file = { path: typed.path ?? path, content, version };
    const saved = await (scope === "workspace"
      ? (version ? update : create).mutateAsync({ ...file, apps, scope: apps ? "selected" : "all" })
      : write.mutateAsync({ ...file, scope }));
    setDraft((now = shown) => ({ ...now, version: saved.version, saved: now.content === content }));
    if (!path) navigate(hrefOf({ scope, app, path: saved.path }), { replace: true });
  };
  const deletion = path && (
    <ConfirmButton
      button="Delete"
      title={`Delete ${path}?`}
      description="Its versions are kept, and can be restored."
      done="File deleted"
      onConfirm={() =>
        scope === "workspace"
          ? removeEverywhere.mutateAsync({ path, version })
          : remove.mutateAsync({ path, scope, version })
      }
    />
  );
  const toggle = (id: string): void =>
    change({ apps: apps?.includes(id) ? apps.filter((other) => other !== id) : [...(apps ?? []), id] });

  return (
    <Form<"path"> submit="Save" done="File saved" actions={deletion} onSubmit={save}>
      {!path && (
        <Field label="Path" name="path" required className="mono" placeholder="context/pricing.md" hint={PATHS} />
      )}
      <TextArea
        label="Text"
        rows={14}
        className="mono"
        spellCheck={false}
        value={content}
        onChange={({ target }) => change({ content: target.value })}
      />
      {scope === "workspace" && (
        <div className="row wrap receivers">
          <Select
            label="Given to"
            value={apps ? "selected" : "all"}
            options={[
              ["all", "All apps"],
              ["selected", "Selected apps"],
            ]}
            onChange={({ target }) => change({ apps: target.value === "all" ? null : [] })}
          />
          {apps &&
            options.map(([id, name]) => (
              <Checkbox key={id} label={name} checked={apps.includes(id)} onChange={() => toggle(id)} />
            ))}
        </div>
      )}
      {version < stored.version && (
        <>
          <Notice
            tone="warning"
            action={
              <>
                <Button onClick={() => setDraft(undefined)}>Take theirs</Button>
                <Button onClick={() => change({ version: stored.version })}>Keep mine</Button>
              </>
            }
          >
            This file was changed while you edited it. Your text differs from the new version like this:
          </Notice>
          <ChangePreview before={stored.content} after={content} />
        </>
      )}
    </Form>
  );
}
