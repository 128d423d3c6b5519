import { type ReactNode, useState } from "react";
import { useActionQuery } from "switchboard-agent/client";
import { Checkbox, Code, Copyable, Loaded } from "../../ui/index.ts";

export function SlackManifest(): ReactNode {
  const [socketMode, setSocketMode] = useState(location.protocol !== "https:");
  const manifest = useActionQuery("get-slack-manifest", { socketMode });
  return (
    <div className="stack">
      <p className="muted">
        At{" "}
        <a href="https://api.slack.com/apps" target="_blank" rel="noreferrer">
          api.slack.com/apps
        </a>
        , choose Create New App, then From a manifest, and paste this.
      </p>
      <Checkbox
        label="Socket Mode"
        hint="It needs an app-level token, and no public URL."
        checked={socketMode}
        onChange={({ target }) => setSocketMode(target.checked)}
      />
      <Loaded query={manifest}>
        {(json) => (
          <>
            <Copyable label="Manifest" value={JSON.stringify(json)} />
            <Code value={json} />
          </>
        )}
      </Loaded>
    </div>
  );
}
