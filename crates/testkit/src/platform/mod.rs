//! Fakes of chat and mail platforms. Each refuses what the real one refuses, and derefs to the [`Record`] of what it took.
//!
//! ```no_run
//! # use switchboard_testkit::{platform::slack::FakeSlack, server::{OWNER, Server}};
//! # async fn example() {
//! let slack = FakeSlack::start().await;
//! slack.add_user("U1", OWNER);
//! let server = Server::built("notes").with_env(slack.env()).started().await;
//! server.owner().await;
//! slack.send(server.url(), &slack.direct_message("U1", "hello")).await.ok();
//! let replies = slack.wait_for_posts(1).await;
//! # }
//! ```

pub mod mail;
mod record;
pub mod slack;
pub mod telegram;
pub mod whatsapp;

use axum::{
    Router,
    body::Body,
    http::HeaderMap,
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use hmac::{Hmac, KeyInit, Mac};
pub use record::{Fault, Hold, Moment, Post, Record};
use serde_json::Value;
use sha2::Sha256;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::bind;

/// Where a server takes a platform's webhooks.
pub fn webhook_url(server_url: &str, platform: &str) -> String {
    format!("{server_url}/_agent-native/integrations/{platform}/webhook")
}

/// Seconds since 1970.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().expect("a clock after 1970").as_secs()
}

fn hmac_sha256(key: &[u8], message: &[u8]) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("any key");
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

fn settings<const N: usize>(pairs: [(&str, &str); N]) -> Vec<(String, String)> {
    pairs.map(|(name, value)| (name.into(), value.into())).into()
}

fn has_token(headers: &HeaderMap, token: &str) -> bool {
    headers.get("authorization").is_some_and(|header| *header == format!("Bearer {token}"))
}

fn merged(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().expect("an object").extend(fields.as_object().expect("an object").clone());
    object
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Like a real service, it finishes a request whose caller has died.
fn serve(listener: TcpListener, routes: Router) -> AbortOnDropHandle<()> {
    let detach = async |request, next: axum::middleware::Next| tokio::spawn(next.run(request)).await.expect("no panic");
    let routes = routes.layer(axum::middleware::from_fn(detach));
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, routes).await.expect("a listener") }))
}

/// Closes the connection with no answer.
fn hang_up() -> Response {
    let failure = futures::stream::iter([Err::<Vec<u8>, _>(std::io::Error::other("dropped"))]);
    Body::from_stream(failure).into_response()
}
