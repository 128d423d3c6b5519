import { test } from "vitest";
import { axeViolations, launchBrowser } from "../e2e/harness/browser.ts";
import { setup } from "../e2e/harness/build-app.ts";
import { listen } from "../e2e/harness/listen.ts";
import { startSite } from "../e2e/harness/site.ts";

const days = [...Array(7)].map((_, i) => [`2027-01-0${i + 1}`, 20 + ((i * 37) % 23), 5 + ((i * 11) % 9)]);
const data = {
  type: "data-chart",
  columns: ["day", "free", "pro"],
  rows: days,
  chart: { kind: "bar", x: "day", y: ["free", "pro"] },
};
const ev = (a) => a.map((e, i) => ({ ...e, seq: i + 1 }));
const done = { type: "done", status: "done" };
const T = {
  a: [
    {
      id: "r1",
      status: "done",
      message: "Summarize last week's signups",
      events: ev([
        { type: "tool_start", id: "c", tool: "call-agent", input: { agent: "analytics", message: "x" } },
        { type: "child_tool_start", parentId: "c", id: "d", tool: "describe-schema", input: {} },
        { type: "child_tool_done", parentId: "c", id: "d", result: {} },
        { type: "child_tool_start", parentId: "c", id: "e", tool: "run-query", input: { sql: "select 1" } },
        { type: "child_tool_done", parentId: "c", id: "e", result: {} },
        { type: "tool_done", id: "c", result: { answer: "", data } },
        {
          type: "text",
          text: "There were **268 signups** last week, up 12% on the week before.\n\n- Monday was the slowest day\n- The `pro` plan grew fastest, see [the report](https://example.com)",
        },
        done,
      ]),
    },
  ],
  b: [
    {
      id: "r2",
      status: "done",
      message: "Show me the query, and a table",
      events: ev([
        {
          type: "text",
          text: "## The query\n```sql\nselect plan, count(*) from signups where created_at > date('now','-7 days')\ngroup by 1;\n```\n| Plan | Signups |\n|---|--:|\n| Free | 204 |\n| Pro | 64 |",
        },
        done,
      ]),
    },
    {
      id: "r3",
      status: "waiting",
      message: "Mail it to the team",
      events: ev([
        { type: "tool_start", id: "c", tool: "send-email", input: { to: "team@example.com" } },
        { type: "tool_done", id: "c", unknown: true, isError: true, result: "timeout" },
        {
          type: "approval_required",
          id: "q",
          tool: "send-email",
          input: { to: "team@example.com", body: "268 signups last week." },
          decider: "requester",
          expiresAt: Date.now() + 1e7,
        },
      ]),
    },
  ],
};
const titles = { a: "Last week's signups", b: "Query and mail" };
test("shots", { timeout: 200000 }, async () => {
  await setup();
  const api = await listen((q, r) => {
    const j = (v) => r.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(v));
    const u = q.url;
    if (u.includes("/events")) {
      r.writeHead(200, { "content-type": "text/event-stream" });
      r.write(u.includes("runs") ? ":\n\n" : 'data: {"type":"ready","personId":"p","isAdmin":true}\n\n');
      return;
    }
    const m = u.match(/threads\/(\w+)/);
    if (m) return j({ title: titles[m[1]], runs: T[m[1]] });
    if (u.includes("search-threads"))
      return j({ threads: Object.entries(titles).map(([id, title]) => ({ id, title, updatedAt: Date.now() })) });
    j({ notes: [{ id: 1, text: "Buy milk" }] });
  });
  const site = await startSite("e2e/app/dist", () => api.url);
  const b = await launchBrowser();
  for (const [n, w, h, colorScheme, view, active] of [
    ["1", 1100, 800, "light", "sidebar", "a"],
    ["2", 1100, 800, "dark", "page", "b"],
    ["3", 390, 800, "light", "sidebar", ""],
    ["4", 390, 800, "dark", "sidebar", "b"],
  ]) {
    const p = await (
      await b.newContext({ viewport: { width: w, height: h }, colorScheme, hasTouch: w < 500, isMobile: w < 500 })
    ).newPage();
    p.on("console", (m) => console.log(m.text()));
    p.on("pageerror", (e) => console.log(e));
    await p.addInitScript(
      ([view, active]) => {
        window.setup = { view, props: { suggestions: ["Summarize last week's signups", "Add a note"] } };
        localStorage["switchboard:sidebar"] = '{"open":true}';
        if (active)
          localStorage["switchboard:chat:/_agent-native:default:tabs"] = JSON.stringify({ open: ["a", "b"], active });
      },
      [view, active],
    );
    await p.goto(site.url);
    await p.waitForTimeout(1200);
    await p.screenshot({ path: `/tmp/sb-web/${n}.png` });
    console.log(await axeViolations(p));
  }
  await b.close();
  site.close();
  api.close();
});
