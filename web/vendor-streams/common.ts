import { expect } from "vitest";

export { backend, chatWith, sse } from "../client/test/runtime-chat.ts";

export const TABLE = { type: "data-table", columns: ["plan", "signups"], rows: [["pro", 12]] };
export const INPUT = { week: 7 };

const calls = (turn) => turn.parts.filter((part) => part.type === "call");
export const said = (turn) => turn.parts.flatMap((part) => (part.type === "text" ? part.text.trim() : []));

/** The story that every vendor tells: a call waits for approval, returns a table, and the agent sums up. */
export async function expectApprovedStory(chat, tool = "report") {
  const waiting = await chat.ask("How many signups?", { context: "The user is on the sales page" });
  expect(waiting.status).toBe("waiting");
  expect(waiting.parts.find((part) => part.type === "approval_required")).toMatchObject({
    type: "approval_required",
    tool,
    input: INPUT,
  });
  const turn = await chat.decide("approved");
  expect(turn.status).toBe("done");
  expect(calls(turn)).toMatchObject([{ tool, input: INPUT, outcome: "done", result: TABLE }]);
  expect(said(turn).at(-1)).toBe("Twelve signups.");
  return turn;
}

export async function expectDeniedStory(chat) {
  await chat.ask("How many signups?");
  const turn = await chat.decide("rejected");
  expect(turn.status).toBe("done");
  expect(JSON.stringify(turn.parts)).not.toContain("data-table");
}
