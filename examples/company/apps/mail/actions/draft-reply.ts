import { defineAction } from "switchboard-agent/action";
import { z } from "zod";
import { changeOnce, find, type Mail } from "../mailbox.ts";

export default defineAction({
  description: "Saves a draft that replies to a mail",
  schema: z.object({ id: z.number(), body: z.string().min(1).max(20_000) }),
  idempotent: true,
  run: ({ id, body }, ctx) =>
    changeOnce(ctx, (mails) => {
      const original = find(mails, id);
      const draft: Mail = {
        id: mails.length + 1,
        folder: "drafts",
        from: ctx.requester.email,
        to: original.folder === "inbox" ? original.from : original.to,
        subject: `Re: ${original.subject.replace(/^Re: /, "")}`,
        body,
        date: new Date().toISOString(),
      };
      mails.push(draft);
      return draft;
    }),
});
