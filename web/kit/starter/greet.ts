import { defineAction } from "switchboard-agent/action";
import { z } from "zod";

// Each file here is one action, named after the file: an agent's tool, an HTTP route, an MCP tool and a command.
export default defineAction({
  description: "Greets someone",
  schema: z.object({ name: z.string().describe("Who to greet") }),
  readOnly: true,
  run: ({ name }, ctx) => ({ greeting: `Hello ${name}, from ${ctx.requester.email}` }),
});
