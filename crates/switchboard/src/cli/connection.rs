//! How a command reaches its workspace. It always speaks the HTTP API: to the server that has the SQLite file, or else
//! to one that it starts for itself. Being able to write to the database is what signs it in.

use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use switchboard_engine::{Error, Node, Result};
use switchboard_store::Store;
use switchboard_workspace::people::{
    self,
    tokens::{self, TokenKind},
};
use tracing::level_filters::LevelFilter;

use super::Target;
use crate::{
    Switchboard,
    http::PREFIX,
    server::{self, Purpose},
};

pub(super) struct Connection {
    http: reqwest::Client,
    api: String,
    token: String,
}

impl Target {
    /// Runs `command` with a connection, and closes that however the command ends.
    pub(super) async fn connect<T>(
        &self,
        program: Switchboard,
        command: impl AsyncFnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let settings = self.workspace.settings()?;
        crate::monitoring::logs::start(&settings, LevelFilter::ERROR)?;
        let store = server::open_store(&settings, &program.schemas).await?;
        let mut tx = store.begin().await?;
        let person = people::acting_as(&mut tx, self.person.as_deref()).await?;
        let token = tokens::issue(&mut tx, &person, TokenKind::Cli, "").await?;
        tx.commit().await?;

        let (url, own_server) = match running_server(&store).await? {
            Some(url) => (url, None),
            None => {
                let running = server::start(program, settings, store.clone(), Purpose::Command).await?;
                (running.local_url.clone(), Some(running))
            }
        };
        let api = format!("{url}{}{PREFIX}", self.app.as_ref().map(|app| format!("/{app}")).unwrap_or_default());
        let connection = Connection { http: reqwest::Client::builder().no_proxy().build()?, api, token };
        let outcome = command(&connection).await;
        let revoked = tokens::revoke(&store, &connection.token).await;
        drop(connection);
        if let Some(running) = own_server {
            running.shut_down().await;
        }
        outcome.and_then(|value| revoked.map(|()| value))
    }
}

async fn running_server(store: &Store) -> Result<Option<String>> {
    if store.is_shared() || !matches!(store.announce(0).await, Err(switchboard_store::Error::InUse(_))) {
        return Ok(None);
    }
    let url = Node::urls(store).await?.into_iter().next();
    url.map(Some).ok_or_else(|| Error::unavailable("the server is starting or stopping; try again"))
}

impl Connection {
    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.api)).bearer_auth(&self.token)
    }

    pub(super) async fn get(&self, path: &str) -> Result<Response> {
        send(self.request(Method::GET, path)).await
    }

    pub(super) async fn post(&self, path: &str, body: &Value) -> Result<Response> {
        send(self.request(Method::POST, path).json(body)).await
    }
}

/// Sends a request, and turns an error status into the server's own message.
pub(super) async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await.map_err(|error| Error::from(error).context("cannot reach the server"))?;
    if response.status().is_success() {
        return Ok(response);
    }
    let is_refusal = response.status().is_client_error();
    let body: Value = response.json().await?;
    let message = body["error"].as_str().unwrap_or("the server refused the request");
    Err(if is_refusal { Error::invalid(message) } else { Error::other(message) })
}
