//! Apps in other processes: many of them, and with large results.

use axum::{Router, routing::get};
use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::{Office, file};
use crate::{Bench, fakes, seed};

const APPS: usize = 50;
const TOOLS: usize = 2_000;
/// Of about a hundred bytes each.
const ROWS: usize = 100_000;

const GREET: &str = r#"
import { defineAction } from "switchboard-agent/action";
import { z } from "zod";

export default defineAction({
  description: "Greets someone",
  schema: z.object({ name: z.string() }),
  readOnly: READ_ONLY,
  run: async ({ name }) => ({ greeting: `Hello ${name}` }),
});
"#;

pub(crate) async fn run(bench: &Bench) {
    let rows: Vec<_> =
        (0..bench.scaled(ROWS)).map(|id| json!({"id": id, "text": format!("{:80.80}", seed::prose(16, id))})).collect();
    let large = Bytes::from(json!({"rows": rows}).to_string());
    let as_json = |body: Bytes| get(async move || ([("content-type", "application/json")], body));
    let routes = Router::new().route("/large", as_json(large)).route("/{tool}", as_json(r#"{"rows": [1]}"#.into()));
    let service = fakes::serve(routes);

    typescript(bench).await;
    large_result(bench, &service).await;
    many_tools(bench, &service, 1, 1).await;
    many_tools(bench, &service, bench.scaled(APPS), TOOLS / APPS).await;
    many_tools(bench, &service, 1, bench.scaled(TOOLS)).await;
}

fn rest_app(id: &str, service: &str, tools: impl Iterator<Item = String>) -> [(String, String); 2] {
    let operation = |(index, name): (usize, String)| {
        let parameters = json!([{"name": "id", "in": "query", "schema": {"type": "string"}}]);
        let operation =
            json!({"operationId": name, "summary": seed::prose(20, index), "parameters": parameters, "responses": {}});
        (format!("/{name}"), json!({"get": operation}))
    };
    let paths: Map<String, Value> = tools.enumerate().map(operation).collect();
    let description = json!({"openapi": "3.1.0", "info": {"title": id, "version": "1"}, "paths": paths});
    [
        file(&format!("apps/{id}/app.toml"), format!("openapi = \"api.json\"\nbase_url = \"{service}\"")),
        file(&format!("apps/{id}/api.json"), description.to_string()),
    ]
}

async fn typescript(bench: &Bench) {
    let action = |name, read_only| file(&format!("apps/ts/actions/{name}.ts"), GREET.replace("READ_ONLY", read_only));
    let (office, input) =
        (Office::open(bench, [action("read", "true"), action("write", "false")]).await, json!({"name": "Ada"}));
    for name in ["read", "write"] {
        let what = |interface| format!("TypeScript: a {name} by {interface}");
        office.time_action(&what("HTTP"), &format!("ts/{name}"), input.clone(), "/greeting").await;
        office.time_tool(&what("MCP"), &format!("ts__{name}"), input.clone(), "/greeting").await;
        office.time_turn(&what("chat"), "ts", &office.message(Some((name, input.clone())))).await;
    }
    office.close().await;
}

async fn large_result(bench: &Bench, service: &str) {
    let office = Office::open(bench, rest_app("rest", service, ["large".into()].into_iter())).await;
    let (what, last) =
        (format!("A result of {} rows", bench.scaled(ROWS)), format!("/rows/{}", bench.scaled(ROWS) - 1));
    office.time_action(&format!("{what}: HTTP"), "rest/large", json!({}), &last).await;
    office.time_tool(&format!("{what}: MCP"), "rest__large", json!({}), &last).await;
    office.time_turn(&format!("{what}: chat"), "rest", &office.message(Some(("large", json!({}))))).await;
    office.close().await;
}

async fn many_tools(bench: &Bench, service: &str, apps: usize, each: usize) {
    let tool = |index: usize| format!("get-{}", seed::word(index));
    let files =
        (0..apps).flat_map(|app| rest_app(&format!("app{app}"), service, (0..each).map(|it| tool(app * each + it))));
    let mut office = Office::open(bench, files).await;
    let what = |measure| format!("{apps} × {each} tools: {measure}");

    office.time_action(&what("a call by HTTP"), &format!("app0/{}", tool(0)), json!({}), "/rows/0").await;
    office.time_tool(&what("a call by MCP"), &format!("app0__{}", tool(0)), json!({}), "/rows/0").await;
    office.time_mcp(&what("MCP's list"), "tools/list", json!({}), "/tools/0").await;
    let query = json!({"query": format!("{} {}", tool(0), seed::prose(5, 0))});
    office.time_tool(&what("MCP's `tool-search`"), "tool-search", query, "/tools/0").await;
    let message = format!("{} {}{}", tool(0), seed::prose(12, 0), office.message(Some((&tool(0), json!({})))));
    office.time_turn(&what("a turn"), "app0", &message).await;
    let delegation = office.message(Some(("call-agent", json!({"agent": "app0", "message": message}))));
    office.time_turn(&what("a delegation"), "dispatch", &delegation).await;
    office.time_action(&what("the Apps page"), "list-app-cards", json!({}), "").await;
    office.time_start(&what("start to first answer")).await;
    office.close().await;
}
