import { Settings2 } from "lucide-react";
import type { ReactNode } from "react";
import { useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Checkbox, DialogButton, Field, Form, Loaded, Time } from "../../ui/index.ts";

type Name = "days" | "maxCandidates" | "tokenBudget" | "schedule" | "timezone" | "enabled";

export function Settings(): ReactNode {
  return (
    <DialogButton button="Settings" icon={Settings2} title="Dream settings">
      <SettingsForm />
    </DialogButton>
  );
}

function SettingsForm(): ReactNode {
  const query = useActionQuery("get-dream-settings");
  const set = useActionMutation("set-dream-settings");
  const ensure = useActionMutation("ensure-dream-job");
  const save = async ({ days, maxCandidates, tokenBudget, enabled, ...job }: Record<Name, string>): Promise<void> => {
    const bounds = { days: Number(days), maxCandidates: Number(maxCandidates), tokenBudget: Number(tokenBudget) };
    await set.mutateAsync({ ...bounds, ...job, enabled: !!enabled });
    if (enabled || query.data?.nextRunAt) await ensure.mutateAsync({});
  };
  return (
    <Loaded query={query}>
      {({ days, maxCandidates, tokenBudget, schedule, timezone, nextRunAt }) => (
        <Form<Name> submit="Save" onSubmit={save} done="Settings saved">
          <Field label="Days to look back" name="days" type="number" min={1} max={365} defaultValue={days} required />
          <Field
            label="Candidates in a pass"
            name="maxCandidates"
            type="number"
            min={1}
            max={100}
            defaultValue={maxCandidates}
            required
          />
          <Field
            label="Token budget"
            hint="For one pass, with its replays."
            name="tokenBudget"
            type="number"
            min={2000}
            max={2_000_000}
            defaultValue={tokenBudget}
            required
          />
          <Checkbox
            label="Run on a schedule"
            hint={
              nextRunAt ? (
                <>
                  Next: <Time at={nextRunAt} full />
                </>
              ) : (
                "A scheduled pass only proposes."
              )
            }
            name="enabled"
            defaultChecked={!!nextRunAt}
          />
          <Field label="Schedule" hint="Five cron fields." name="schedule" defaultValue={schedule} required />
          <Field label="Time zone" name="timezone" defaultValue={timezone} required />
        </Form>
      )}
    </Loaded>
  );
}
