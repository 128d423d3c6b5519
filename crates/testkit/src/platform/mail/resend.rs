//! Resend.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::prelude::*;
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{AGENT, Mail, as_post};
use crate::{
    client::{Answer, http},
    platform::{self, Fault, Record, hang_up, has_token, hmac_sha256, now, settings, string, webhook_url},
};

const KEY: &str = "re_fake_key";
const SIGNING_KEY: &[u8] = b"resend signing key";

/// Resend, on a loopback port.
pub struct FakeResend {
    account: Arc<Account>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Account {
    url: String,
    record: Record,
    /// Each with whether it can be downloaded as it came.
    received: Mutex<Vec<(Mail, bool)>>,
    refuses_downloads: AtomicBool,
    /// By idempotency key: the mail's id and fields.
    keys: Mutex<HashMap<String, (String, Value)>>,
}

type Shared = State<Arc<Account>>;

impl Deref for FakeResend {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.account.record
    }
}

impl FakeResend {
    /// An account with no mail.
    pub async fn start() -> Self {
        let (listener, url) = platform::bind().await;
        let account = Arc::new(Account { url, ..Account::default() });
        let authenticate = async |request: Request, next: Next| match request.headers() {
            headers if !headers.contains_key("user-agent") => StatusCode::FORBIDDEN.into_response(),
            headers if !has_token(headers, KEY) => error(403, "invalid_api_key"),
            _ => next.run(request).await,
        };
        let attachment = async |account: Shared, Path((mail, file)): Path<(usize, usize)>| {
            Json(json!({"download_url": format!("{}/files/{mail}/{file}", account.url)}))
        };
        let api = Router::new()
            .route("/emails", post(send))
            .route(
                "/emails/{id}",
                get(async |Path(id): Path<String>| Json(json!({"message_id": format!("<{id}@resend.test>")}))),
            )
            .route("/emails/receiving", get(async || Json(json!({"object": "list", "data": []}))))
            .route("/emails/receiving/{mail}", get(received))
            .route("/emails/receiving/{mail}/attachments/{file}", get(attachment))
            .layer(axum::middleware::from_fn(authenticate));
        let raw =
            async |account: Shared, Path(mail): Path<usize>| match account.refuses_downloads.load(Ordering::Relaxed) {
                true => Err(StatusCode::FORBIDDEN),
                false => Ok(account.received.lock()[mail].0.delivered()),
            };
        let file = async |account: Shared, Path((mail, file)): Path<(usize, usize)>| {
            account.received.lock()[mail].0.files[file].1.clone()
        };
        let routes = api.route("/raw/{mail}", get(raw)).route("/files/{mail}/{file}", get(file));
        Self { _server: platform::serve(listener, routes.with_state(Arc::clone(&account))), account }
    }

    /// The settings that connect a server here.
    pub fn env(&self) -> Vec<(String, String)> {
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(SIGNING_KEY));
        settings([
            ("RESEND_API_URL", &self.account.url),
            ("RESEND_API_KEY", KEY),
            ("EMAIL_AGENT_ADDRESS", AGENT),
            ("EMAIL_INBOUND_WEBHOOK_SECRET", &secret),
        ])
    }

    /// Receives a mail, and returns the webhook that announces it. Without `is_raw`, the API gives only its parts.
    pub fn receive(&self, mail: Mail, is_raw: bool) -> Value {
        let mut received = self.account.received.lock();
        let event = json!({"type": "email.received", "data": {"email_id": received.len().to_string(), "from": mail.from, "to": [AGENT]}});
        received.push((mail, is_raw));
        event
    }

    /// From now on, the link to a whole mail does not work.
    pub fn refuse_downloads(&self) {
        self.account.refuses_downloads.store(true, Ordering::Relaxed);
    }

    /// Receives a mail, and announces it to the server at `server_url`.
    pub async fn send(&self, server_url: &str, mail: Mail) -> Answer {
        Answer::to(Self::request(server_url, &self.receive(mail, true), now())).await
    }

    /// The request for a webhook, signed at the second `time` with an old key and the current one.
    pub fn request(server_url: &str, event: &Value, time: u64) -> RequestBuilder {
        let signature = BASE64_STANDARD.encode(hmac_sha256(SIGNING_KEY, format!("msg_1.{time}.{event}").as_bytes()));
        let request =
            http().post(webhook_url(server_url, "email")).header("svix-id", "msg_1").header("svix-timestamp", time);
        request.header("svix-signature", format!("v1,b2xk v1,{signature}")).json(event)
    }
}

fn error(status: u16, name: &str) -> Response {
    (
        StatusCode::from_u16(status).expect("a status"),
        Json(json!({"statusCode": status, "name": name, "message": name})),
    )
        .into_response()
}

async fn received(account: Shared, Path(index): Path<usize>) -> Response {
    let Some((mail, is_raw)) = account.received.lock().get(index).cloned() else { return error(404, "not_found") };
    let mut headers = json!({});
    for (name, value) in mail.delivered_headers() {
        let slot = &mut headers[name.to_lowercase()];
        *slot = if slot.is_null() { value.into() } else { json!([slot, value]).to_string().into() };
    }
    let file = |(index, (name, content)): (usize, &(String, Vec<u8>))| json!({"id": index.to_string(), "filename": name, "size": content.len()});
    Json(json!({
        "object": "email", "from": mail.from, "headers": headers,
        (if mail.is_html { "html" } else { "text" }): String::from_utf8_lossy(&mail.body),
        "attachments": mail.files.iter().enumerate().map(file).collect::<Vec<_>>(),
        "raw": is_raw.then(|| json!({"download_url": format!("{}/raw/{index}", account.url)})),
    }))
    .into_response()
}

/// It replaces the sender's `Message-ID` with its own.
async fn send(account: Shared, headers: HeaderMap, Json(fields): Json<Value>) -> Response {
    account.record.note_call("send", &fields);
    let new_id = format!("{:x}", fastrand::u64(..));
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok()).unwrap_or(&new_id);
    let (id, first) = account.keys.lock().entry(key.into()).or_insert((new_id.clone(), fields.clone())).clone();
    let (message_id, done) = (format!("{id}@resend.test"), Json(json!({"id": id})).into_response());
    if first != fields || key.len() > 256 {
        account.record.refuse("an idempotency key was used for another mail");
        return error(409, "invalid_idempotent_request");
    }
    if id != new_id {
        return if account.record.post(&message_id).is_some() {
            done
        } else {
            error(409, "concurrent_idempotent_requests")
        };
    }
    let taken = match as_post(message_id.clone(), string(&fields["to"][0]), string(&fields["text"]), fields) {
        Ok(post) => account.record.take(post).await,
        Err(rule) => {
            account.record.refuse(rule);
            Err(Fault::Reject)
        }
    };
    if account.record.post(&message_id).is_none() {
        account.keys.lock().remove(key);
    }
    match taken {
        Ok(()) => done,
        Err(Fault::Drop(_)) => hang_up(),
        Err(Fault::Reject) => error(422, "validation_error"),
        Err(Fault::RateLimit(seconds)) => {
            ([("retry-after", seconds.to_string())], error(429, "rate_limit_exceeded")).into_response()
        }
    }
}
