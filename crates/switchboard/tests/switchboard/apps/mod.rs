//! Every kind of app, and delegation between servers.

mod a2a_client;
mod a2a_server;
mod description;
mod folders;
mod openapi;
mod partners;
mod peers;
mod scaffold;
mod sql;
mod typescript;

use serde_json::{Value, json};
use switchboard_testkit::{
    client::Client,
    model::{FakeModel, Reply, Request},
    server::Server,
    wait::eventually,
};

use crate::support::switchboard;

fn workspace(files: &[(&str, impl AsRef<[u8]>)]) -> Server {
    files.iter().fold(switchboard(), |server, (path, content)| server.with_file(path, content))
}

/// Starts it, and signs its owner in.
async fn start(server: Server) -> (Server, Client) {
    let server = server.started().await;
    let owner = server.owner().await;
    (server, owner)
}

/// Changes a file of a running server in one step.
fn save(server: &Server, path: &str, content: &str) {
    let (draft, path) = (server.dir().join("draft"), server.dir().join(path));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&draft, content).and_then(|()| std::fs::rename(draft, path)).unwrap();
}

async fn listed(owner: &Client, id: &str) -> Option<Value> {
    let apps = owner.action("list-workspace-apps", json!({})).await.ok();
    apps["apps"].as_array().unwrap().iter().find(|app| app["id"] == id).cloned()
}

async fn until_healthy(owner: &Client, id: &str) -> Value {
    eventually("a healthy app", async || listed(owner, id).await.filter(|app| app["health"] == "healthy")).await
}

/// Waits until the app is unhealthy, for a cause that holds `words`.
async fn until_problem(owner: &Client, id: &str, words: &str) {
    let fits = |app: &Value| app["problem"].as_str().is_some_and(|problem| problem.contains(words));
    assert_eq!(eventually(words, async || listed(owner, id).await.filter(fits)).await["health"], "unhealthy");
}

/// Dispatch passes the message to `agent` and repeats the result; any other agent does as `others` says.
async fn router(agent: &'static str, others: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> FakeModel {
    FakeModel::start(move |request| match request.results().last() {
        _ if !request.has_tool("call-agent") => others(request),
        None => Reply::call("call-agent", json!({"agent": agent, "message": request.last_user_text()})),
        Some(result) => Reply::text(&result.content),
    })
    .await
}

/// Serves `router` on loopback, and returns its address.
async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}
