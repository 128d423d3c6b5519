use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use switchboard_engine::{Error, ErrorKind};
use switchboard_protocols::mcp::client::McpClient;

use crate::support::{Caller, endpoint, serve};

/// A server of revision 2025-03-26, with sessions.
#[derive(Default)]
struct Upstream {
    session: u32,
    forgets_with: Option<StatusCode>,
    /// Each call's parameters, and its key.
    calls: Vec<(Value, String)>,
}

async fn answer(
    State(upstream): State<Arc<Mutex<Upstream>>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let reply = |result: Value| Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let (method, params) = (request["method"].as_str().unwrap(), &request["params"]);
    let session = upstream.lock().session.to_string();
    if method == "initialize" {
        let info = json!({"protocolVersion": "2025-03-26", "capabilities": {"tools": {}},
                          "serverInfo": {"name": "test", "version": "1"}});
        return ([("mcp-session-id", session)], reply(info)).into_response();
    }
    if header("mcp-session-id") != session {
        let error = json!({"code": -32000, "message": "Bad Request: No valid session ID provided"});
        let status = upstream.lock().forgets_with.unwrap_or(StatusCode::BAD_REQUEST);
        return (status, Json(json!({"jsonrpc": "2.0", "id": null, "error": error}))).into_response();
    }
    let object = json!({"type": "object"});
    match (method, params["cursor"].as_str()) {
        ("tools/list", None) => reply(json!({"nextCursor": "2", "tools": [
            {"name": "files.read", "inputSchema": object, "annotations": {"readOnlyHint": true}},
            {"name": "broken", "inputSchema": {"type": "object", "properties": {"a": {"type": "text"}}}},
        ]}))
        .into_response(),
        ("tools/list", Some(_)) => {
            reply(json!({"tools": [{"name": "send", "inputSchema": object, "annotations": {"idempotentHint": true}}]}))
                .into_response()
        }
        ("tools/call", _) => {
            upstream.lock().calls.push((params.clone(), header("x-key").into()));
            match params["arguments"]["then"].as_str() {
                Some("hang") => std::future::pending().await,
                Some("502") => StatusCode::BAD_GATEWAY.into_response(),
                Some("403") => StatusCode::FORBIDDEN.into_response(),
                then => reply(json!({"content": [{"type": "text", "text": "said"}], "isError": then.is_some()}))
                    .into_response(),
            }
        }
        _ => StatusCode::ACCEPTED.into_response(),
    }
}

async fn upstream() -> (Arc<Mutex<Upstream>>, String) {
    let upstream = Arc::<Mutex<Upstream>>::default();
    let url = serve(Router::new().route("/mcp", post(answer)).with_state(upstream.clone())).await;
    (upstream, url + "/mcp")
}

async fn caller(client: &McpClient) -> Caller {
    Caller::of(client.catalog("", &client.tools().await.unwrap())).await
}

#[tokio::test]
async fn every_page_is_read_and_a_bad_schema_spoils_only_its_own_tool() {
    let client = McpClient::http(endpoint(&upstream().await.1));
    let catalog = client.catalog("crm__", &client.tools().await.unwrap());
    let actions: Vec<_> = catalog.actions.iter().map(|action| (action.name(), action.is_read())).collect();
    assert_eq!(actions, [("crm__files_read", true), ("crm__send", false)]);
    assert!(catalog.faults[0].starts_with("crm__broken: its schema is bad"), "{:?}", catalog.faults);
}

#[tokio::test]
async fn headers_are_made_for_each_request() {
    let ((upstream, url), key) = (upstream().await, Arc::new(Mutex::new(Some("one"))));
    let source = key.clone();
    let client = McpClient::http(endpoint(&url).with_headers(move || {
        let key = source.lock().ok_or_else(|| Error::other("the vault is down"));
        async move { Ok(HeaderMap::from_iter([("x-key".parse()?, key?.parse()?)])) }
    }));
    let caller = caller(&client).await;
    assert_eq!(caller.call("files_read", json!({})).await.unwrap(), "said");
    *key.lock() = Some("two");
    caller.call("send", json!({})).await.unwrap();
    *key.lock() = None;
    let error = caller.call("send", json!({})).await.unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Unavailable, "the vault is down".into()));

    let calls = &upstream.lock().calls;
    assert_eq!(calls.iter().map(|(_, key)| key).collect::<Vec<_>>(), ["one", "two"]);
    assert_eq!(calls[0].0["name"], "files.read");
    assert!(!calls[0].0.to_string().contains("example.test"), "an outside server is not told who asked");
}

#[tokio::test]
async fn a_forgotten_session_is_made_again_and_the_write_runs_once() {
    for status in [StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST] {
        let (upstream, url) = upstream().await;
        let caller = caller(&McpClient::http(endpoint(&url))).await;
        *upstream.lock() = Upstream { session: 1, forgets_with: Some(status), calls: Vec::new() };
        assert_eq!(caller.call("send", json!({})).await.unwrap(), "said");
        assert_eq!(upstream.lock().calls.len(), 1);
    }
}

#[tokio::test]
async fn a_write_that_may_have_run_is_unknown_and_is_not_sent_again() {
    let (upstream, url) = upstream().await;
    let client = McpClient::http(endpoint(&url));
    let mut catalog = client.catalog("", &client.tools().await.unwrap());
    let patient = Caller::of(catalog.clone()).await;
    for (then, kind) in [("502", ErrorKind::Unknown), ("fail", ErrorKind::Unknown), ("403", ErrorKind::Unavailable)] {
        assert_eq!(patient.call("send", json!({"then": then})).await.unwrap_err().kind(), kind, "{then}");
    }
    catalog.actions = catalog.actions.into_iter().map(|action| action.timeout(Duration::from_millis(500))).collect();
    let error = Caller::of(catalog).await.call("send", json!({"then": "hang"})).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unknown);
    patient.call("send", json!({})).await.unwrap();
    switchboard_testkit::wait::eventually("each call, once", async || (upstream.lock().calls.len() == 5).then_some(()))
        .await;
}
