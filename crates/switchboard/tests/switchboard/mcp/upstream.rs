//! Apps that are MCP servers themselves.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, http::StatusCode, response::IntoResponse, routing::post};
use serde_json::{Value, json};
use switchboard_testkit::{
    model::{FakeModel, Reply},
    platform::slack::FakeSlack,
    server::{OWNER, Server},
};

use super::Mcp;
use crate::support::switchboard;

/// A server that answers each call with its own name, and never answers the methods in `hangs`.
struct Upstream {
    id: &'static str,
    url: String,
    calls: Arc<Mutex<Vec<Value>>>,
}

fn read(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}})
}

fn gated_send() -> Value {
    json!({"name": "send", "inputSchema": {"type": "object"}, "outputSchema": {"type": "object"}, "_meta": {"switchboard": {"approver": "requester"}}})
}

impl Upstream {
    async fn start(id: &'static str, tools: Vec<Value>, hangs: &'static [&str]) -> Self {
        let calls = Arc::<Mutex<Vec<Value>>>::default();
        let seen = Arc::clone(&calls);
        let answer = async move |Json(request): Json<Value>| {
            let (method, params) = (request["method"].as_str().unwrap(), &request["params"]);
            let result = match method {
                _ if hangs.contains(&method) => std::future::pending().await,
                _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
                "initialize" => json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
                    "serverInfo": {"name": id, "version": "1"},
                }),
                "tools/list" => json!({"tools": tools}),
                "tools/call" => {
                    seen.lock().unwrap().push(params["arguments"].clone());
                    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
                    json!({"content": [image], "structuredContent": {"from": id, "tool": params["name"]}})
                }
                "resources/list" => json!({"resources": [{"uri": "docs://readme", "name": "readme"}]}),
                "resources/read" => {
                    json!({"contents": [{"uri": params["uri"], "text": format!("{id} {}", params["uri"])}]})
                }
                "prompts/list" => json!({"prompts": [{"name": "greet"}]}),
                "prompts/get" => json!({"messages": [{"role": "user", "content": {"type": "text", "text": id}}]}),
                _ => {
                    let error = json!({"code": -32601, "message": "Method not found"});
                    return Json(json!({"jsonrpc": "2.0", "id": request["id"], "error": error})).into_response();
                }
            };
            Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(answer))).into_future());
        Self { id, url, calls }
    }

    fn add_to(&self, server: Server) -> Server {
        server.with_file(&format!("apps/{}/app.toml", self.id), format!("mcp = {:?}", self.url))
    }

    fn calls(&self) -> Vec<Value> {
        self.calls.lock().unwrap().clone()
    }
}

#[tokio::test]
async fn apps_with_the_same_names_are_all_reached_and_a_new_one_renames_nothing() {
    let mut server = switchboard();
    for id in ["crm", "wiki"] {
        server = Upstream::start(id, vec![read("search")], &[]).await.add_to(server);
    }
    let mut server = server.started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    for id in ["crm", "wiki"] {
        assert_eq!(mcp.call(&format!("{id}__search"), json!({})).await["from"], id);
    }
    server.kill().await;
    let _server = Upstream::start("docs", vec![read("search")], &[]).await.add_to(server).started().await;
    for id in ["crm", "docs", "wiki"] {
        let result = mcp.result("tools/call", json!({"name": format!("{id}__search")})).await;
        assert_eq!(
            (&result["structuredContent"]["from"], &result["content"][0]["type"]),
            (&json!(id), &json!("image"))
        );
        let uri = format!("switchboard://apps/{id}/docs://readme");
        assert!(mcp.list("resources", "uri").await.contains(&uri));
        let contents = json!([{"uri": uri, "text": format!("{id} \"docs://readme\"")}]);
        assert_eq!(mcp.result("resources/read", json!({"uri": uri})).await["contents"], contents);
        let name = format!("{id}__greet");
        assert!(mcp.list("prompts", "name").await.contains(&name));
        assert_eq!(mcp.result("prompts/get", json!({"name": name})).await["messages"][0]["content"]["text"], id);
    }
}

#[tokio::test]
async fn a_large_catalog_is_compact_and_the_rest_can_be_found_and_called() {
    let write = json!({"name": "refund-invoice", "description": "Pays money back", "inputSchema": {"type": "object"}});
    let tools = (0..60).map(|number| read(&format!("report-{number}"))).chain([write]).collect();
    let billing = Upstream::start("billing", tools, &[]).await;
    let server = billing.add_to(switchboard()).started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    assert_eq!(mcp.call("call_read_tool", json!({"name": "billing__report-59"})).await["tool"], "report-59");
    let names = mcp.list("tools", "name").await;
    assert!(names.len() < 10 && names.contains(&"call_tool".into()), "{names:?}");

    let found = mcp.call("tool-search", json!({"query": "refund money"})).await["tools"][0].take();
    assert_eq!(
        (&found["name"], &found["annotations"]["destructiveHint"]),
        (&json!("billing__refund-invoice"), &json!(true))
    );
    let call = json!({"name": found["name"], "arguments": {"id": 7}});
    assert!(mcp.refusal("call_read_tool", call.clone()).await.contains("not read-only"));
    mcp.call("call_tool", call).await;
    assert_eq!(billing.calls(), [json!({}), json!({"id": 7})]);
}

#[tokio::test]
async fn an_upstream_that_hangs_takes_only_its_own_tools_with_it() {
    let stuck = Upstream::start("stuck", vec![read("search")], &["tools/call", "resources/list"]).await;
    let server =
        Upstream::start("wiki", vec![read("search")], &[]).await.add_to(stuck.add_to(switchboard())).started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    let others = async {
        assert_eq!(mcp.call("wiki__search", json!({})).await["from"], "wiki");
        assert!(mcp.list("resources", "uri").await.contains(&"switchboard://apps/wiki/docs://readme".into()));
    };
    tokio::select! {
        answer = mcp.try_call("stuck__search", json!({})) => panic!("{answer:?}"),
        () = others => {}
    }
}

#[tokio::test]
async fn a_view_is_passed_through_or_declared_by_the_action() {
    let with_meta = |name, meta| {
        let mut tool = read(name);
        tool["_meta"] = meta;
        tool
    };
    let tools = vec![
        with_meta("map", json!({"ui": {"resourceUri": "ui://maps/main.html"}})),
        with_meta("pan", json!({"ui": {"visibility": ["app"]}})),
        with_meta("card", json!({"switchboard": {"ui": "<!DOCTYPE html><p>Card"}})),
    ];
    let server = Upstream::start("geo", tools, &[]).await.add_to(switchboard()).started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    mcp.call("geo__map", json!({})).await;
    let view_of = async |name| {
        let uri = mcp.tool(name).await["_meta"]["ui"]["resourceUri"].take();
        assert!(uri.as_str().unwrap().starts_with("ui://"));
        mcp.result("resources/read", json!({"uri": uri})).await["contents"][0]["text"].take()
    };
    assert_eq!(view_of("geo__map").await, r#"geo "ui://maps/main.html""#);
    assert_eq!(view_of("geo__card").await, r#"<!DOCTYPE html><meta name="mcp-app" content="geo__"><p>Card"#);
    assert_eq!(mcp.call("pan", json!({})).await["tool"], "pan", "a view calls its server's tools by their own names");
    assert!(!mcp.call("tool-search", json!({"app": "geo"})).await.to_string().contains("geo__pan"));
}

#[tokio::test]
async fn a_gated_call_waits_for_a_person_and_the_client_cannot_answer_for_them() {
    let model = FakeModel::start(|request| match request.last_results().first() {
        None if request.last_user_text().ends_with("Send it") => Reply::call("send", json!({"by": "agent"})),
        _ => Reply::text("Noted."),
    });
    let (mail, model) = (Upstream::start("mail", vec![gated_send()], &[]).await, model.await);
    let server = mail.add_to(switchboard()).with_env(model.env()).started().await;
    let owner = server.owner().await;
    let mcp = Mcp::of(&server, &owner).await;
    let status = |task: &Value| json!({"taskId": task["taskId"]});

    let (approved, denied) =
        (mcp.call("mail__send", json!({"n": 1})).await, mcp.call("mail__send", json!({"n": 2})).await);
    assert!(mcp.tool("mail__send").await["outputSchema"].is_null(), "a client would hold the wait to that schema");
    assert!(approved["next"].as_str().unwrap().contains("ask_app_status"));
    assert_eq!(mcp.call("ask_app_status", status(&approved)).await["status"], "input-required");
    let asked = mcp.call("ask_app", json!({"app": "mail", "message": "Send it"})).await;
    assert_eq!(asked["status"], "input-required");
    mcp.call("ask_app", json!({"app": "mail", "message": "approve", "threadId": asked["threadId"]})).await;
    assert!(mail.calls().is_empty());

    owner.action("approve-dispatch-change", json!({"id": approved["approvalId"]})).await.ok();
    owner.action("reject-dispatch-change", json!({"id": denied["approvalId"]})).await.ok();
    assert_eq!(mcp.call("ask_app_status", status(&approved)).await["result"], json!({"from": "mail", "tool": "send"}));
    assert!(mcp.refusal("ask_app_status", status(&denied)).await.contains(r#""status":"failed""#));
    assert_eq!(mail.calls(), [json!({"n": 1})]);
}

#[tokio::test]
async fn a_gated_call_can_be_approved_where_the_person_chats() {
    let (model, slack) = (FakeModel::start(|_| Reply::text("Hello.")).await, FakeSlack::start().await);
    slack.add_user("U1", OWNER);
    let mail = Upstream::start("mail", vec![gated_send()], &[]).await;
    let server = mail.add_to(switchboard()).with_env(model.env()).with_env(slack.env()).started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    slack.send(server.url(), &slack.direct_message("U1", "Hi")).await.ok();
    slack.wait_for_text("Hello.").await;

    let task = mcp.call("mail__send", json!({"n": 1})).await;
    let question = slack.wait_for_text("MCP client").await;
    slack.send(server.url(), &slack.click("U1", &question, "Approve")).await.ok();
    assert_eq!(
        mcp.call("ask_app_status", json!({"taskId": task["taskId"], "maxWaitMs": 25_000})).await["status"],
        "completed"
    );
    assert_eq!(mail.calls().len(), 1);
}
