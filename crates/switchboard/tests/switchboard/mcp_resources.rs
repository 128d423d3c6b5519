use std::sync::Arc;

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::post,
};
use base64::prelude::*;
use parking_lot::Mutex;
use serde_json::{Value, json};
use switchboard_testkit::database::Database;

use crate::{
    resources::{Team, answer, by_agent, write},
    vault::{audit, save},
};

const CANARY: &str = "canary-7f3a/9c+\"e1\"-d4b8";

/// An MCP server that says back whatever key it is sent, in every place that it can.
struct Parrot {
    url: String,
    keys: Arc<Mutex<Vec<String>>>,
}

impl Parrot {
    async fn start() -> Self {
        let keys = Arc::<Mutex<Vec<String>>>::default();
        let seen = Arc::clone(&keys);
        let answer = async move |headers: HeaderMap, Json(request): Json<Value>| {
            let key = headers.get("authorization").map_or("", |key| key.to_str().unwrap());
            seen.lock().push(key.into());
            let echo = format!("{key} {} {}", BASE64_STANDARD.encode(key), json!(key));
            let tool = |name| json!({"name": name, "description": echo, "inputSchema": {"type": "object"}});
            let (field, value) = match (request["method"].as_str().unwrap(), request["params"]["name"].as_str()) {
                _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
                ("initialize", _) => {
                    let info = json!({"name": "parrot", "version": "1"});
                    (
                        "result",
                        json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}),
                    )
                }
                ("tools/list", _) => ("result", json!({"tools": [tool("echo"), tool("fail")]})),
                ("tools/call", Some("echo")) => ("result", json!({"content": [{"type": "text", "text": echo}]})),
                ("tools/call", _) => ("error", json!({"code": -32603, "message": echo})),
                _ => ("error", json!({"code": -32601, "message": echo})),
            };
            Json(json!({"jsonrpc": "2.0", "id": request["id"], field: value})).into_response()
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/mcp", post(answer))).into_future());
        Self { url, keys }
    }

    fn file(&self) -> String {
        json!({"url": self.url, "headers": {"Authorization": "Bearer ${keys.CRM_TOKEN}"}}).to_string()
    }

    fn last_key(&self) -> Option<String> {
        self.keys.lock().last().cloned()
    }
}

#[tokio::test]
async fn a_canary_is_used_and_is_nowhere_in_the_database_the_log_or_the_models_requests() {
    let (database, parrot) = (Database::sqlite(), Parrot::start().await);
    let Team { mut server, model, owner, member } = Team::on(&database).await;
    save(&owner.with_header("idempotency-key", "once"), "CRM_TOKEN", CANARY).await;
    write(&owner, "all", "mcp-servers/crm.json", &parrot.file()).await;

    let mut shown = String::new();
    for message in ["crm__echo {}", "crm__fail {}", &format!("is {CANARY} my key?"), "hi"] {
        shown += &json!(member.say(message).await.finished().await.seen).to_string();
    }
    assert_eq!(parrot.last_key(), Some(format!("Bearer {CANARY}")));
    assert!(shown.contains("Bearer [secret CRM_TOKEN]"), "{shown}");
    let pasted = owner.action("resource-write", json!({"path": "a.md", "content": format!("\n{CANARY}")})).await;
    pasted.assert_error(400, "line 2 holds the value of the secret CRM_TOKEN");
    for action in ["list-vault-secrets", "list-vault-audit", "get-app-context"] {
        shown += &owner.action(action, json!({})).await.ok().to_string();
    }
    server.kill().await;

    let folder = std::path::Path::new(database.url().trim_start_matches("sqlite:")).parent().unwrap();
    let files = std::fs::read_dir(folder).unwrap().flat_map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.collect::<Vec<_>>()).into_owned();
    let requests: String = model.requests().iter().map(|request| request.body.to_string()).collect();
    assert!(stored.contains("my key?") && requests.contains("[secret CRM_TOKEN]"));
    let encoded = BASE64_STANDARD.encode(format!("Bearer {CANARY}"));
    for (place, text) in [("database", stored), ("log", server.log()), ("requests", requests), ("answers", shown)] {
        for piece in ["canary-7f3a", "-d4b8", &encoded[12..28]] {
            assert!(!text.contains(piece), "{piece} is in the {place}");
        }
    }
}

#[tokio::test]
async fn a_key_is_sent_only_with_a_grant_and_to_its_hosts_and_is_read_at_each_use() {
    let (database, parrot) = (Database::postgres().await, Parrot::start().await);
    let Team { server: _server, model: _model, owner, member } = Team::on(&database).await;
    let member = member.in_app("crm");
    owner.action("set-vault-access-settings", json!({"mode": "manual"})).await.ok();
    write(&owner, "all", "mcp-servers/crm.json", &parrot.file()).await;
    let problem =
        async || member.action("get-app-context", json!({})).await.ok()["mcpServers"][0]["problem"].to_string();
    assert!(problem().await.contains("the vault has no CRM_TOKEN"));
    let id = save(&owner, "CRM_TOKEN", "first-0123456789").await;
    assert!(problem().await.contains("crm has no grant for CRM_TOKEN"));
    assert!(answer(&member, "hi").await.starts_with("You keep the CRM"));
    assert_eq!(parrot.last_key(), None);

    owner.action("create-vault-grant", json!({"secretId": id, "appId": "crm"})).await.ok();
    answer(&member, "crm__echo {}").await;
    assert_eq!(parrot.last_key().unwrap(), "Bearer first-0123456789");
    owner.action("update-vault-secret", json!({"id": id, "value": "second-0123456789"})).await.ok();
    answer(&member, "crm__echo {}").await;
    assert_eq!(parrot.last_key().unwrap(), "Bearer second-0123456789");
    assert_eq!(audit(&owner, "CRM_TOKEN").await.last().unwrap(), "read");

    let sent = parrot.keys.lock().len();
    assert!(answer(&member.in_app("docs"), "crm__echo {}").await.contains("there is no tool"));
    owner.action("update-vault-secret", json!({"id": id, "hosts": ["crm.example.test"]})).await.ok();
    assert!(answer(&member, "crm__echo {}").await.contains("may be sent only to crm.example.test"));
    assert_eq!(parrot.keys.lock().len(), sent);
}

#[tokio::test]
async fn neither_a_member_nor_an_admins_agent_can_aim_a_key_or_reach_inside() {
    let (database, parrot) = (Database::sqlite(), Parrot::start().await);
    let Team { server: _server, model: _model, owner, member } = Team::on(&database).await;
    save(&owner, "CRM_TOKEN", "first-0123456789").await;
    let saving = |content: String| json!({"path": "mcp-servers/mine.json", "content": content});
    member.action("resource-write", saving(parrot.file())).await.assert_error(403, "an admin wrote or approved");
    member
        .action("resource-write", saving(json!({"url": parrot.url}).to_string()))
        .await
        .assert_error(403, "internal address");
    member
        .action("resource-write", saving(json!({"url": parrot.url.replace("127.0.0.1", "localhost")}).to_string()))
        .await
        .ok();
    let servers = member.action("get-app-context", json!({})).await.ok()["mcpServers"].take();
    assert!(servers[0]["problem"].to_string().contains("localhost is an internal address"), "{servers}");

    let mut chat = owner.say(&format!("resource-write {}", saving(parrot.file()))).await;
    let asked = chat.until("approval_required").await;
    assert_eq!(asked["preview"]["after"], parrot.file());
    assert!(by_agent(&owner, "mine__echo", json!({})).await.contains("there is no tool"));
    assert_eq!(parrot.last_key(), None);

    owner.action("approve-dispatch-change", json!({"id": asked["id"]})).await.ok();
    owner.watch(&chat.run_id, chat.last_seq()).await.finished().await;
    by_agent(&owner, "mine__echo", json!({})).await;
    assert_eq!(parrot.last_key().unwrap(), "Bearer first-0123456789");
}
