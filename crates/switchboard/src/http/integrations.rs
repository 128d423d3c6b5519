//! Webhooks from chat platforms. Each proves itself by its signature, and is committed before it is answered.

use axum::{
    extract::{DefaultBodyLimit, RawQuery, rejection::BytesRejection},
    http::{HeaderMap, Method},
    response::Response,
    routing::{get, post},
};
use bytes::Bytes;
use switchboard_channels::Webhook;

use super::{
    HttpResult, Routes, State, actions,
    caller::Caller,
    extract::{Id, within},
};

/// SendGrid posts whole mails of up to 30 MB.
const WEBHOOK_BYTES: usize = 32 << 20;

pub(super) fn routes() -> Routes {
    let webhook = get(webhook).post(webhook).layer(DefaultBodyLimit::max(WEBHOOK_BYTES));
    Routes::new()
        .route("/integrations/{id}/webhook", webhook)
        .route("/integrations/telegram/setup", post(set_up_telegram))
}

async fn set_up_telegram(server: State, caller: Caller) -> HttpResult<Response> {
    let root = server.engine.app(&server.root_app)?;
    actions::call(&server, caller, &root, "set-up-telegram", serde_json::json!({}), None).await
}

async fn webhook(
    server: State,
    Id { id: platform }: Id,
    method: Method,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> HttpResult<String> {
    let body = within("body", WEBHOOK_BYTES, body)?;
    let handshake = (method != Method::POST).then(|| query.unwrap_or_default());
    Ok(server.channels.webhook(&platform, &Webhook { handshake, headers, body }).await?)
}
