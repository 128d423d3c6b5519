import { type ReactNode, useState } from "react";
import { type ActionOutput, callAction, useActionMutation, useActionQuery } from "switchboard-agent/client";
import {
  Badge,
  Button,
  ConfirmButton,
  Copyable,
  DialogButton,
  Facts,
  Field,
  Form,
  Loaded,
  Notice,
  Page,
  Section,
  sentence,
  Tabs,
  Time,
  useParam,
} from "../../ui/index.ts";
import { PLATFORMS } from "./platforms.ts";
import { SlackManifest } from "./SlackManifest.tsx";

type Platform = ActionOutput<"list-messaging-platforms">["platforms"][number];
type Setting = Platform["settings"][number];
type Report = ActionOutput<"test-messaging-platform">;

/** Messages and errors come without a write that would refresh the page. */
const REFRESH_MS = 5000;

const STEPS: Record<string, string> = {
  slack: "Create a Slack app from the manifest, install it, and paste its tokens here.",
  email: "Give the agent an address, and one of Resend, SendGrid, or IMAP with SMTP.",
  telegram: "Create a bot with @BotFather and paste its token. With a webhook secret, also press Set up.",
  whatsapp: "Save these first. Then give Meta the webhook URL, and subscribe it to messages.",
};

export function Messaging(): ReactNode {
  const query = useActionQuery("list-messaging-platforms", {}, { refetchInterval: REFRESH_MS });
  const [chosen = "slack"] = useParam("tab");
  return (
    <Page title="Messaging" layout="narrow" screen={{ platform: chosen }}>
      <Tabs tabs={PLATFORMS} />
      <Loaded query={query}>
        {({ platforms }) =>
          platforms.filter(({ name }) => name === chosen).map((it) => <Connection key={it.name} {...it} />)
        }
      </Loaded>
    </Page>
  );
}

function Connection(platform: Platform): ReactNode {
  const { name, title, isConnected, problem, lastMessageAt, lastError, lastErrorAt } = platform;
  const [report, setReport] = useState<Report>();
  const test = async (): Promise<void> => setReport(await callAction("test-messaging-platform", { platform: name }));
  const setUp = async (): Promise<void> => setReport(await callAction("set-up-telegram"));
  const buttons = (
    <div className="row">
      {name === "slack" && (
        <DialogButton button="App manifest" title="The Slack app's manifest" wide>
          <SlackManifest />
        </DialogButton>
      )}
      {name === "telegram" && isConnected && <Button onClick={setUp}>Set up</Button>}
      {isConnected && <Button onClick={test}>Test connection</Button>}
    </div>
  );
  const facts = {
    Status: <Badge tone={isConnected ? "success" : undefined}>{isConnected ? "On" : "Off"}</Badge>,
    "Last message": lastMessageAt ? <Time at={lastMessageAt} /> : "None yet",
    "Last error":
      lastError && lastErrorAt ? (
        <>
          <Time at={lastErrorAt} />: {lastError}
        </>
      ) : (
        "None"
      ),
    "Webhook URL": <Copyable label="Webhook URL" value={platform.webhookUrl} />,
  };
  return (
    <>
      <Section title={title} actions={buttons}>
        {problem && <Notice tone="danger">{sentence(problem)}</Notice>}
        {report && <Notice tone={report.ok ? "success" : "danger"}>{sentence(report.message)}</Notice>}
        <div className="panel">
          <Facts facts={facts} />
        </div>
      </Section>
      <Section title="Settings" description={STEPS[name]}>
        <div className="panel">
          <Settings {...platform} onSaved={(isOn) => (isOn ? test() : setReport(undefined))} />
        </div>
      </Section>
    </>
  );
}

function Settings({ name, title, settings, onSaved }: Platform & { onSaved: (isOn: boolean) => unknown }): ReactNode {
  const save = useActionMutation("save-messaging-settings");
  const change = async (values: [string, string][]): Promise<void> => {
    const { isConnected } = await save.mutateAsync({ platform: name, settings: Object.fromEntries(values) });
    await onSaved(isConnected);
  };
  const own = settings.filter(({ isFixed }) => !isFixed);
  const submit = async (values: Record<string, string>, form: HTMLFormElement): Promise<void> => {
    // A saved secret is not shown, so its empty field keeps it.
    await change(
      own.flatMap(({ name, value }): [string, string][] =>
        values[name] === (value ?? "") ? [] : [[name, values[name] ?? ""]],
      ),
    );
    for (const input of form.querySelectorAll<HTMLInputElement>("input[type=password]")) input.value = "";
  };
  const saved = own.filter(({ isSet }) => isSet);
  const disconnect = saved.length > 0 && (
    <ConfirmButton
      button="Disconnect"
      title={`Disconnect ${title}?`}
      description="Its saved settings are deleted. Threads and linked accounts stay."
      onConfirm={() => change(saved.map(({ name }) => [name, ""]))}
    />
  );
  return (
    <Form submit="Save" done="Settings saved" onSubmit={submit} actions={disconnect}>
      {settings.map((setting) => (
        <SettingField
          key={`${setting.name} ${setting.value}`}
          {...setting}
          onRemove={() => change([[setting.name, ""]])}
        />
      ))}
    </Form>
  );
}

function SettingField({
  name,
  label,
  hint,
  value,
  isSecret,
  isSet,
  isFixed,
  onRemove,
}: Setting & { onRemove: () => Promise<void> }): ReactNode {
  const remove = isSecret && isSet && (
    <Button variant="quiet" onClick={onRemove}>
      Remove<span className="unseen"> {label}</span>
    </Button>
  );
  return (
    <Field
      {...{ name, label }}
      hint={
        isFixed ? (
          `Set by ${name} in the environment`
        ) : (
          <>
            {hint} {remove}
          </>
        )
      }
      type={isSecret ? "password" : "text"}
      defaultValue={value ?? ""}
      placeholder={isSecret && isSet ? "Saved, and not shown" : undefined}
      disabled={isFixed}
      autoComplete={isSecret ? "new-password" : "off"}
    />
  );
}
