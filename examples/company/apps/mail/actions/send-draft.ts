import { defineAction, Refusal } from "switchboard-agent/action";
import { z } from "zod";
import { changeOnce, find } from "../mailbox.ts";

export default defineAction({
  description: "Sends a draft",
  // The recipient is part of the input, so that whoever approves the call sees it.
  schema: z.object({ id: z.number(), to: z.string() }),
  idempotent: true,
  needsApproval: true,
  run: ({ id, to }, ctx) =>
    changeOnce(ctx, (mails) => {
      const draft = find(mails, id);
      if (draft.folder !== "drafts") throw new Refusal(`mail ${id} is not a draft`, "conflict");
      if (draft.to !== to) throw new Refusal(`draft ${id} is to ${draft.to}`, "conflict");
      return Object.assign(draft, { folder: "sent", date: new Date().toISOString() } as const);
    }),
});
