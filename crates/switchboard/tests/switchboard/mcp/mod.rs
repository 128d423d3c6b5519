//! The MCP endpoints and their OAuth server, over plain HTTP. The official clients are in web/e2e and web/mcp-suites.

mod gateway;
mod oauth;
mod tasks;
mod upstream;

use serde_json::{Value, json};
use switchboard_store::{Location, Query, Store};
use switchboard_testkit::{
    client::{Answer, Client, http},
    database::Database,
    server::Server,
};

use crate::support::switchboard;

/// An MCP client with one token, at one endpoint.
#[derive(Clone)]
struct Mcp {
    url: String,
    token: String,
}

/// Dispatch, and two apps with a database each.
fn workspace() -> Server {
    ["sales", "stock"].into_iter().fold(switchboard(), |server, id| {
        let script = format!("CREATE TABLE t (app TEXT, n INTEGER); INSERT INTO t VALUES ('{id}', 1), ('other', 2);");
        let server = server.with_file(&format!("apps/{id}/data.sql"), script);
        server.with_file(&format!("apps/{id}/app.toml"), "sql = \"sqlite:data.sql\"")
    })
}

/// Changes the server's database behind its back, which is how these tests make time pass.
async fn alter(database: &Database, query: Query<'_>) {
    let store = Store::open(&Location::parse(database.url(), "".as_ref()).unwrap()).await.unwrap();
    let mut tx = store.begin().await.unwrap();
    assert!(query.execute(&mut tx).await.unwrap() > 0);
    tx.commit().await.unwrap();
}

async fn select_apps(admin: &Client, ids: &[&str]) {
    admin.action("set-mcp-app-access", json!({"mode": "selected-apps", "selectedAppIds": ids})).await.ok();
}

impl Mcp {
    fn new(server: &Server, token: &Value) -> Self {
        Self { url: format!("{}/_agent-native/mcp", server.url()), token: token.as_str().unwrap().into() }
    }

    async fn of(server: &Server, person: &Client) -> Self {
        Self::new(server, &person.action("create-access-token", json!({"name": "mcp"})).await.ok()["token"])
    }

    fn in_app(&self, id: &str) -> Self {
        Self { url: self.url.replace("/_agent-native", &format!("/{id}/_agent-native")), ..self.clone() }
    }

    fn request(&self, method: &str, params: Value) -> reqwest::RequestBuilder {
        let request =
            http().post(&self.url).bearer_auth(&self.token).header("accept", "application/json, text/event-stream");
        request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    }

    async fn send(&self, method: &str, params: Value) -> Answer {
        Answer::to(self.request(method, params)).await
    }

    async fn result(&self, method: &str, params: Value) -> Value {
        let mut answer = self.send(method, params).await.ok();
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    async fn try_call(&self, name: &str, arguments: Value) -> Answer {
        self.send("tools/call", json!({"name": name, "arguments": arguments})).await
    }

    /// The structured result of a call that must succeed.
    async fn call(&self, name: &str, arguments: Value) -> Value {
        let mut result = self.result("tools/call", json!({"name": name, "arguments": arguments})).await;
        assert_ne!(result["isError"], true, "{name}: {result}");
        result["structuredContent"].take()
    }

    /// What a call that must fail says, whether as a result or as the protocol's error.
    async fn refusal(&self, name: &str, arguments: Value) -> String {
        let answer = self.try_call(name, arguments).await.ok();
        let words = if answer["result"]["isError"] == true {
            &answer["result"]["content"][0]["text"]
        } else {
            &answer["error"]["message"]
        };
        words.as_str().unwrap_or_else(|| panic!("{name} was not refused: {answer}")).into()
    }

    /// One field of each item of a list.
    async fn list(&self, kind: &str, field: &str) -> Vec<String> {
        let listed = self.result(&format!("{kind}/list"), json!({})).await;
        listed[kind].as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect()
    }

    async fn has_tool(&self, name: &str) -> bool {
        self.list("tools", "name").await.iter().any(|listed| listed == name)
    }

    async fn tool(&self, name: &str) -> Value {
        let listed = self.result("tools/list", json!({})).await;
        listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).expect(name).clone()
    }
}
