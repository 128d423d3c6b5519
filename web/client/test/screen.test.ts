import { expect, test } from "vitest";
import { withoutSecrets } from "../src/server/screen.ts";
import { suggest } from "../src/ui/suggestions.ts";

test("credentials in the address do not reach the model", () => {
  expect(withoutSecrets("https://app.test/setup?token=abc&page=2#access_token=xyz&state=1")).toBe(
    "https://app.test/setup?token=hidden&page=2#access_token=hidden&state=1",
  );
});

test("suggestions follow the screen", () => {
  const screen = { url: "/inbox", navigation: { view: "inbox" }, selection: { ids: [1] } };
  const getSuggestions = ({ navigation }) => [`Tidy ${navigation.view}`];
  expect(suggest({ url: "/", selection: [] }, ["A"])).toEqual(["A", "Explain what is on this page"]);
  expect(suggest(screen, ["A"], { max: 2 })).toEqual(["Summarize what I selected", "What can I do in inbox?"]);
  expect(suggest(screen, ["A"], false)).toEqual(["A"]);
  expect(suggest(screen, ["A"], { getSuggestions })).toEqual(["Tidy inbox", "A"]);
  expect(suggest(screen, ["A"], { getSuggestions, includeStatic: false })).toEqual(["Tidy inbox"]);
});
