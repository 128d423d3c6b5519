import { type ReactNode, useState } from "react";
import {
  type ActionInput,
  type ActionOutput,
  callAction,
  useActionMutation,
  useActionQuery,
} from "switchboard-agent/client";
import { Link, Redirect, useLocation } from "wouter";
import {
  Button,
  Card,
  duration,
  Field,
  Form,
  Loaded,
  Loading,
  Notice,
  Page,
  Problem,
  Section,
  Select,
  toast,
} from "../ui/index.ts";

type Settings = ActionOutput<"get-model-settings">;
type Choice = ActionInput<"test-model">;
type Provider = Choice["provider"];

const PROVIDERS: [Provider, string][] = [
  ["anthropic", "Anthropic"],
  ["openai", "OpenAI"],
  ["gemini", "Gemini"],
  ["ollama", "Ollama"],
];

const providerOf = (model: string | null): Provider | undefined =>
  PROVIDERS.find(([id]) => model?.startsWith(`${id}/`))?.[0];

/** Makes a test call, and says how it went. */
async function test(choice: Choice): Promise<string> {
  const { model, milliseconds } = await callAction("test-model", choice);
  return `${model} answered in ${duration(milliseconds)}`;
}

export function Model(): ReactNode {
  const settings = useActionQuery("get-model-settings");
  return (
    <Page title="Model" layout="narrow" screen={{ model: settings.data?.model }}>
      <Loaded query={settings}>
        {(current) => (
          <>
            <InUse {...current} />
            <Section
              title={current.model ? "Change the model" : "Connect a model"}
              description="It is saved only if a test call succeeds, and every agent uses it from its next step."
            >
              <div className="panel stack">
                <Connect settings={current} />
              </div>
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function InUse({ model, problem }: Settings): ReactNode {
  const provider = providerOf(model);
  if (!model || !provider) return <Notice tone="warning">{problem}</Notice>;
  return (
    <Notice tone="success" action={<Button onClick={async () => toast(await test({ provider, model }))}>Test</Button>}>
      Agents use <strong>{model}</strong>.
    </Notice>
  );
}

/** The second step of the first run. A workspace that has a model already passes over it. */
export function FirstModel(): ReactNode {
  const [, navigate] = useLocation();
  const settings = useActionQuery("get-model-settings");
  if (settings.isPending) return null;
  if (settings.data?.model) return <Redirect to="/" replace />;
  return (
    <Card
      title="Connect a model"
      description="Paste a key, or pick a model in Ollama. One test call checks it."
      footer={<Link href="/">Do this later</Link>}
    >
      <Loaded query={settings}>
        {(current) => <Connect settings={current} onDone={() => navigate("/", { replace: true })} />}
      </Loaded>
    </Card>
  );
}

function Connect({ settings, onDone }: { settings: Settings; onDone?: () => void }): ReactNode {
  const [provider, setProvider] = useState(providerOf(settings.model ?? settings.fixedModel) ?? "anthropic");
  const connect = useActionMutation("connect-model");
  const submit = async (values: Record<string, string>, form: HTMLFormElement): Promise<void> => {
    const choice = { ...values, provider };
    const outcome = await test(choice);
    await connect.mutateAsync(choice);
    form.reset();
    toast(outcome);
    onDone?.();
  };
  return (
    <>
      <div className="tabs fill">
        {PROVIDERS.map(([id, name]) => (
          <button key={id} type="button" aria-pressed={id === provider} onClick={() => setProvider(id)}>
            {name}
          </button>
        ))}
      </div>
      {settings.fixedModel && <Notice>AGENT_MODEL in the environment fixes the model as {settings.fixedModel}.</Notice>}
      {provider === "ollama" ? (
        <Ollama onSubmit={submit} />
      ) : (
        <Form key={provider} submit="Test and connect" onSubmit={submit}>
          <Hosted saved={settings.keys.find((key) => key.provider === provider)} />
        </Form>
      )}
    </>
  );
}

function Hosted({ saved }: { saved?: Settings["keys"][number] }): ReactNode {
  const model = <Field label="Model" name="model" placeholder="The provider's default" autoComplete="off" />;
  if (saved?.isFromEnvironment)
    return (
      <>
        <Notice>This provider's key is set in the environment.</Notice>
        {model}
      </>
    );
  return (
    <>
      <Field
        label="API key"
        name="apiKey"
        type="password"
        autoComplete="off"
        placeholder={saved && "Leave empty to keep the saved key"}
        hint="It is stored encrypted, and never shown again."
      />
      {model}
      <details>
        <summary className="muted">Use a gateway or a compatible server</summary>
        <Field label="Base URL" name="baseUrl" type="url" hint="A saved key is never sent to a new address." />
      </details>
    </>
  );
}

function Ollama(props: {
  onSubmit: (values: Record<string, string>, form: HTMLFormElement) => Promise<void>;
}): ReactNode {
  const { data, error, refetch } = useActionQuery("list-ollama-models");
  if (error) return <Problem error={error} onRetry={refetch} />;
  if (!data) return <Loading />;
  if (!data.models.length)
    return (
      <Notice action={<Button onClick={refetch}>Look again</Button>}>
        Ollama has no model that can call tools. Run <code>ollama pull qwen3:4b-instruct</code>.
      </Notice>
    );
  return (
    <Form submit="Test and connect" onSubmit={props.onSubmit}>
      <Select
        label="Model"
        name="model"
        options={data.models}
        hint="The first call can take a minute, while it loads."
      />
    </Form>
  );
}
