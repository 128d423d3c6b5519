import { defineAction } from "switchboard-agent/action";
import { z } from "zod";
import { find, read } from "../mailbox.ts";

export default defineAction({
  description: "Reads one mail",
  schema: z.object({ id: z.number() }),
  readOnly: true,
  run: ({ id }, ctx) => find(read(ctx), id),
});
