import { callAction, useActionQuery } from "switchboard-agent/client";

export async function useMistakes() {
  // @ts-expect-error a write is not a query
  useActionQuery("add-note", { text: "" });
  // @ts-expect-error there is no such action
  await callAction("add-notes", { text: "" });
  // @ts-expect-error the input is missing
  await callAction("add-note");
  // @ts-expect-error the text must be a string
  await callAction("add-note", { text: 1 });
  // @ts-expect-error the result has no such field
  (await callAction("list-notes")).items;
}
