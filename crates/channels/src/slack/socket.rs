//! Socket Mode: Slack's events over a WebSocket that this server opens, so that it needs no public URL.

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use reqwest::{StatusCode, Upgraded};
use serde_json::{Value, json};
use switchboard_engine::web;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, handshake::client::generate_key, protocol::Role},
};

use super::{
    api::Api,
    events::{self, Allowed},
};
use crate::{
    inbox::Intake,
    platform::{Attempt, Failure},
};

/// Slack pings every few seconds, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(60);

/// Listens until a connection fails. `api` has the app-level token.
pub(super) async fn listen(api: &Api, allowed: &Allowed, intake: &Intake) -> Attempt<()> {
    // A WebSocket begins as HTTP/1.1, which the shared client would not offer alone.
    let http = web::client().http1_only().build()?;
    loop {
        let (mut socket, next_allowed) = (open(api, &http).await?, Instant::now() + Duration::from_secs(1));
        while let Some(envelope) = next_envelope(&mut socket).await? {
            let payload = &envelope["payload"];
            intake.accept(events::pick(payload).filter(|_| allowed.admits(payload)).into_iter().collect()).await?;
            if let Some(id) = envelope.get("envelope_id") {
                socket.send(Message::text(json!({"envelope_id": id}).to_string())).await.map_err(broken)?;
            }
        }
        sleep_until(next_allowed).await;
    }
}

pub(super) async fn address(api: &Api) -> Attempt<String> {
    let opened = api.read("apps.connections.open", &[]).await?;
    Ok(opened["url"].as_str().unwrap_or_default().replacen("ws", "http", 1))
}

async fn open(api: &Api, http: &reqwest::Client) -> Attempt<WebSocketStream<Upgraded>> {
    let request = http.get(address(api).await?).header("connection", "Upgrade").header("upgrade", "websocket");
    let request = request.header("sec-websocket-version", "13").header("sec-websocket-key", generate_key());
    let response = timeout(SILENCE, request.send()).await.map_err(|_| silent())??;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(Failure::Unavailable(format!("Slack refused the socket with {}", response.status())));
    }
    Ok(WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, None).await)
}

/// `None` when Slack asks for a new connection.
async fn next_envelope(socket: &mut WebSocketStream<Upgraded>) -> Attempt<Option<Value>> {
    while let Some(message) = timeout(SILENCE, socket.next()).await.map_err(|_| silent())? {
        if let Message::Text(text) = message.map_err(broken)? {
            let envelope: Value = serde_json::from_str(&text)?;
            return Ok((envelope["type"] != "disconnect").then_some(envelope));
        }
    }
    Ok(None)
}

fn broken(error: tungstenite::Error) -> Failure {
    Failure::Unavailable(format!("the socket to Slack broke: {error}"))
}

fn silent() -> Failure {
    Failure::Unavailable("the socket to Slack went silent".into())
}
