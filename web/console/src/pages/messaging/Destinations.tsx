import { Send } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type ActionOutput, useActionMutation, useActionQuery } from "switchboard-agent/client";
import {
  ConfirmButton,
  DialogButton,
  Empty,
  Field,
  Form,
  Loaded,
  Page,
  Select,
  Table,
  TextArea,
} from "../../ui/index.ts";
import { PLATFORMS, titleOf } from "./platforms.ts";

type Destination = ActionOutput<"list-destinations">["destinations"][number];

const HINTS: Record<string, string> = {
  slack: "The channel's id, such as C0123ABC. Invite the bot to it.",
  email: "One mail address.",
  telegram: "A chat's id or a channel's @name, then :TOPIC for a topic.",
  whatsapp: "A number with its country code.",
};

export function Destinations(): ReactNode {
  const query = useActionQuery("list-destinations");
  const add = (
    <DialogButton button="Add destination" variant="primary" title="Add a destination">
      <Edit />
    </DialogButton>
  );
  return (
    <Page
      title="Destinations"
      actions={add}
      description="The only places where an agent or a job can send a message unasked."
    >
      <Loaded query={query}>
        {({ destinations }) => (
          <Table
            label="Destinations"
            rows={destinations}
            empty={
              <Empty icon={Send} title="No destinations">
                Save a channel or an address, and a job can post a morning digest there.
              </Empty>
            }
            columns={[
              { title: "Name", kind: "main", cell: ({ name }) => name },
              { title: "Platform", cell: ({ platform }) => titleOf(platform) },
              { title: "Destination", cell: ({ destination }) => destination },
              { title: "Actions", kind: "actions", cell: (destination) => <Actions {...destination} /> },
            ]}
          />
        )}
      </Loaded>
    </Page>
  );
}

function Actions(destination: Destination): ReactNode {
  const { id, name } = destination;
  const [send, remove] = [useActionMutation("send-platform-message"), useActionMutation("delete-destination")];
  return (
    <div className="row end">
      <DialogButton button="Send" variant="quiet" title={`Send to ${name}`}>
        <Form<"text">
          submit="Send"
          done="Message queued"
          onSubmit={({ text }) => send.mutateAsync({ destinationId: id, text })}
        >
          <TextArea label="Message" name="text" hint="Markdown." required />
        </Form>
      </DialogButton>
      <DialogButton button="Edit" variant="quiet" title={`Edit ${name}`}>
        <Edit saved={destination} />
      </DialogButton>
      <ConfirmButton
        button="Delete"
        variant="quiet"
        title={`Delete ${name}?`}
        description="Jobs that send there will fail to."
        done="Destination deleted"
        onConfirm={() => remove.mutateAsync({ id })}
      />
    </div>
  );
}

function Edit({ saved }: { saved?: Destination }): ReactNode {
  const save = useActionMutation("upsert-destination");
  const [platform, setPlatform] = useState(saved?.platform ?? "slack");
  return (
    <Form<"name" | "platform" | "destination">
      submit="Save"
      done="Destination saved"
      onSubmit={(values) => save.mutateAsync(values)}
    >
      <Field
        label="Name"
        name="name"
        defaultValue={saved?.name}
        readOnly={!!saved}
        maxLength={100}
        autoComplete="off"
        required
      />
      <Select
        label="Platform"
        name="platform"
        options={PLATFORMS}
        value={platform}
        onChange={({ target }) => setPlatform(target.value)}
      />
      <Field
        label="Destination"
        name="destination"
        defaultValue={saved?.destination}
        hint={HINTS[platform]}
        autoComplete="off"
        required
      />
    </Form>
  );
}
