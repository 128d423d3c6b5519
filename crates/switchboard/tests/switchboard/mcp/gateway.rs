//! The protocol, the catalog, and who reaches what.

use serde_json::{Value, json};
use switchboard_store::{Location, Store, sql};
use switchboard_testkit::{
    client::{Answer, http},
    database::Database,
};

use super::{Mcp, select_apps, workspace};
use crate::support::notes;

fn first_row() -> Value {
    json!({"sql": "SELECT app FROM t WHERE n = 1"})
}

#[tokio::test]
async fn every_revision_is_answered_with_no_session() {
    let server = notes().started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    let call = json!({"name": "list-notes"});
    for revision in ["2025-03-26", "2025-06-18", "2025-11-25"] {
        let hello =
            json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let answer = mcp.send("initialize", hello).await;
        assert!(!answer.headers.contains_key("mcp-session-id"));
        assert_eq!(answer.ok()["result"]["protocolVersion"], revision);
        let answer = Answer::to(mcp.request("tools/call", call.clone()).header("mcp-protocol-version", revision)).await;
        assert_eq!(answer.ok()["result"]["content"][0]["text"], r#"{"notes":[]}"#);
    }
    let mut call = call;
    call["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let named = |name| {
        let request = mcp.request("tools/call", call.clone()).header("mcp-protocol-version", "2026-07-28");
        Answer::to(request.header("mcp-method", "tools/call").header("mcp-name", name))
    };
    assert_eq!(named("list-notes").await.ok()["result"]["resultType"], "complete");
    let mismatch = named("add-note").await;
    assert_eq!((mismatch.status, &mismatch.body["error"]["code"]), (400, &json!(-32020)));
}

#[tokio::test]
async fn a_foreign_or_malformed_request_gets_the_answer_that_the_specification_names() {
    let server = notes().with_env([("ALLOWED_ORIGINS", "https://listed.example.test")]).started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    let ping = || mcp.request("ping", json!({}));
    let rebound = ping().header("origin", "http://evil.example.test").header("host", "evil.example.test");
    for (request, status, code) in [
        (rebound, 403, None),
        (ping().header("origin", server.url()), 200, None),
        (ping().header("origin", "https://listed.example.test"), 200, None),
        (ping().header("mcp-protocol-version", "1999-01-01"), 400, None),
        (ping().body("{"), 400, Some(-32700)),
        (ping().body(r#"{"jsonrpc": "2.0", "id": 1}"#), 400, Some(-32600)),
        (ping().body(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#), 202, None),
        (mcp.request("no/such", json!({})), 200, Some(-32601)),
        (mcp.request("tools/call", json!({"name": "nothing"})), 200, Some(-32602)),
        (mcp.request("tools/call", json!({"arguments": 1})), 200, Some(-32602)),
        (mcp.request("tools/list", json!({"cursor": "made up"})), 200, Some(-32602)),
        (mcp.request("resources/read", json!({"uri": "test://nothing"})), 200, Some(-32002)),
        (mcp.request("prompts/get", json!({"name": "nothing"})), 200, Some(-32602)),
        (http().get(&mcp.url).bearer_auth(&mcp.token), 405, None),
    ] {
        let answer = Answer::to(request).await;
        assert_eq!((answer.status, answer.body["error"]["code"].as_i64()), (status, code), "{}", answer.body);
    }
    assert!(mcp.refusal("add-note", json!({"text": 1})).await.contains("\"text\""));
}

#[tokio::test]
async fn the_gateway_offers_each_apps_actions_and_nothing_hidden() {
    let server = workspace().started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    let names = mcp.list("tools", "name").await;
    for name in
        ["list_apps", "ask_app", "ask_app_status", "open_app", "tool-search", "sales__run-query", "stock__run-query"]
    {
        assert!(names.iter().any(|listed| listed == name), "{name} is not in {names:?}");
    }
    for app in ["sales", "stock"] {
        assert_eq!(mcp.call(&format!("{app}__run-query"), first_row()).await["rows"], json!([[app]]));
        assert_eq!(mcp.in_app(app).call("run-query", first_row()).await["rows"], json!([[app]]));
    }
    let found = mcp.call("tool-search", json!({"query": "resource read", "limit": 50})).await.to_string();
    assert!(found.contains("dispatch__resource-read") && !found.contains("sales__resource-read"), "{found}");
    let own = mcp.in_app("sales").list("tools", "name").await;
    assert_eq!(own, ["ask_app", "ask_app_status", "describe-schema", "run-query"]);
    let tool = mcp.tool("sales__run-query").await;
    assert_eq!((&tool["annotations"]["readOnlyHint"], &tool["outputSchema"]["type"]), (&json!(true), &json!("object")));
    assert_eq!(tool["_meta"]["ui"]["resourceUri"], "ui://switchboard/view");
    assert_eq!(mcp.tool("ask_app").await["annotations"]["destructiveHint"], true);

    for action in [
        "create-access-token",
        "approve-dispatch-change",
        "resolve-outcome",
        "set-mcp-app-access",
        "decide-mcp-authorization",
        "view-screen",
        "call-agent",
    ] {
        let name = format!("dispatch__{action}");
        assert!(!mcp.call("tool-search", json!({"query": action, "limit": 50})).await.to_string().contains(&name));
        assert!(mcp.refusal(&name, json!({})).await.contains("no tool"));
        assert!(mcp.refusal("call_tool", json!({"name": name})).await.contains("no tool"));
        assert!(mcp.in_app("dispatch").refusal(action, json!({})).await.contains("no tool"));
    }
}

#[tokio::test]
async fn taking_an_app_away_holds_from_the_next_call_on_another_node() {
    let database = Database::postgres().await;
    let node = || {
        workspace().with_env([("DATABASE_URL", database.url()), ("SECRETS_ENCRYPTION_KEY", &"ab".repeat(32))]).started()
    };
    let (one, two) = (node().await, node().await);
    let owner = one.owner().await;
    let mcp = Mcp::of(&two, &owner).await;
    mcp.call("stock__run-query", first_row()).await;

    select_apps(&owner, &["sales"]).await;
    assert_eq!(
        mcp.call("list_apps", json!({})).await["apps"],
        json!([{"id": "sales", "name": "sales", "description": ""}])
    );
    assert!(!mcp.has_tool("stock__run-query").await);
    assert!(!mcp.call("tool-search", json!({"query": "query"})).await.to_string().contains("stock"));
    for (name, input) in [
        ("stock__run-query", first_row()),
        ("call_read_tool", json!({"name": "stock__run-query", "arguments": first_row()})),
        ("ask_app", json!({"app": "stock", "message": "Hello"})),
        ("open_app", json!({"app": "stock"})),
    ] {
        assert!(mcp.refusal(name, input).await.contains("may not reach stock"));
    }
    mcp.in_app("stock").try_call("run-query", first_row()).await.assert_error(403, "may not reach stock");
    mcp.call("sales__run-query", first_row()).await;
    owner
        .action("set-mcp-app-access", json!({"mode": "selected-apps", "selectedAppIds": ["typo"]}))
        .await
        .assert_error(400, "typo");
}

#[tokio::test]
async fn every_call_is_audited_once() {
    let database = Database::sqlite();
    let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    mcp.call("add-note", json!({"text": "milk"})).await;
    mcp.call("list-notes", json!({})).await;
    mcp.refusal("add-note", json!({})).await;
    mcp.refusal("send-email", json!({"to": "a", "body": "b"})).await;
    mcp.refusal("create-vault-secret", json!({"value": "hunter2"})).await;

    let store = Store::open(&Location::parse(database.url(), "".as_ref()).unwrap()).await.unwrap();
    let query = "SELECT action || ' ' || outcome || ' ' || input FROM audit WHERE surface = 'mcp' ORDER BY id";
    let expected = [
        r#"add-note succeeded {"text":"milk"}"#,
        "list-notes succeeded {}",
        "add-note failed {}",
        r#"send-email failed {"to":"a","body":"b"}"#,
        r#"tools/call failed {"name":"create-vault-secret"}"#,
    ];
    assert_eq!(sql!(query).all::<String>(&store).await.unwrap(), expected);
}

#[tokio::test]
async fn context_and_skills_are_offered_and_memories_are_not() {
    let server = workspace().started().await;
    let owner = server.owner().await;
    let skill = "---\nname: voice\ndescription: How we write\n---\nBe brief.";
    for (path, content) in [("context/año 1.md", "Founded."), ("skills/voice/SKILL.md", skill)] {
        owner.action("create-workspace-resource", json!({"path": path, "content": content, "scope": "all"})).await.ok();
    }
    owner
        .action("resource-write", json!({"path": "memory/MEMORY.md", "content": "Private.", "scope": "personal"}))
        .await
        .ok();
    let mcp = Mcp::of(&server, &owner).await;

    let uris = mcp.list("resources", "uri").await;
    let uri = uris.iter().find(|uri| uri.ends_with("context/a%C3%B1o%201.md")).expect("the context");
    assert_eq!(mcp.result("resources/read", json!({"uri": uri})).await["contents"][0]["text"], "Founded.");
    assert!(uris.iter().all(|uri| !uri.contains("MEMORY")));
    for path in ["memory/MEMORY.md", "context/../memory/MEMORY.md"] {
        let answer = mcp.send("resources/read", json!({"uri": format!("switchboard://workspace/{path}")})).await.ok();
        assert_eq!(answer["error"]["code"], -32002);
    }
    assert!(mcp.list("prompts", "description").await.contains(&"How we write".into()));
    assert_eq!(mcp.result("prompts/get", json!({"name": "voice"})).await["messages"][0]["content"]["text"], skill);
}
