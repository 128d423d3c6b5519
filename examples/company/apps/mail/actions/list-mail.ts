import { defineAction } from "switchboard-agent/action";
import { z } from "zod";
import { read } from "../mailbox.ts";

export default defineAction({
  description: "Lists mail, the latest first",
  schema: z.object({ folder: z.enum(["inbox", "drafts", "sent"]).default("inbox") }),
  readOnly: true,
  run: ({ folder }, ctx) => ({
    mails: read(ctx)
      .filter((mail) => mail.folder === folder)
      .sort((one, other) => other.date.localeCompare(one.date))
      .map(({ id, from, to, subject, body }) => ({
        id,
        with: folder === "inbox" ? from : to,
        subject,
        preview: body.slice(0, 80),
      })),
  }),
});
