//! WhatsApp's Cloud API.

use std::{collections::HashSet, ops::Deref, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::StatusCode,
    middleware::Next,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{Fault, Post, Record, hang_up, has_token, hmac_sha256, items, merged, now, settings, string, webhook_url};
use crate::client::{Answer, http};

/// The id of the business's number.
pub const PHONE_NUMBER_ID: &str = "1055";
/// The token of its handshake.
pub const VERIFY_TOKEN: &str = "whatsapp-verify-token";
const ACCESS_TOKEN: &str = "whatsapp-access-token";
const APP_SECRET: &str = "whatsapp-app-secret";

/// The Cloud API, on a loopback port. A user is a phone number, or an id such as `US.1` if they hide theirs.
pub struct FakeWhatsApp {
    account: Arc<Account>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Account {
    url: String,
    record: Record,
    files: Mutex<Vec<Vec<u8>>>,
    /// Users who have written in the last 24 hours.
    windows: Mutex<HashSet<String>>,
}

type Shared = State<Arc<Account>>;

impl Deref for FakeWhatsApp {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.account.record
    }
}

impl FakeWhatsApp {
    /// A number to which nobody has written.
    pub async fn start() -> Self {
        let (listener, url) = super::bind().await;
        let account = Arc::new(Account { url, ..Account::default() });
        let object = async |account: Shared, Path(id): Path<String>| match &*id {
            PHONE_NUMBER_ID => Json(json!({"id": id, "display_phone_number": "+1 555-0100"})),
            _ => Json(json!({"id": id, "url": format!("{}/media/{id}", account.url)})),
        };
        let media = async |account: Shared, Path(index): Path<usize>| account.files.lock()[index].clone();
        let authenticate = async |request: Request, next: Next| match has_token(request.headers(), ACCESS_TOKEN) {
            true => next.run(request).await,
            false => (StatusCode::UNAUTHORIZED, error(190, "Invalid OAuth access token")).into_response(),
        };
        let routes =
            Router::new().route(&format!("/{PHONE_NUMBER_ID}/messages"), post(send)).route("/{id}", get(object));
        let routes = routes.route("/media/{index}", get(media)).layer(axum::middleware::from_fn(authenticate));
        Self { _server: super::serve(listener, routes.with_state(Arc::clone(&account))), account }
    }

    /// The settings that connect a server here.
    pub fn env(&self) -> Vec<(String, String)> {
        settings([
            ("WHATSAPP_API_URL", &self.account.url),
            ("WHATSAPP_ACCESS_TOKEN", ACCESS_TOKEN),
            ("WHATSAPP_PHONE_NUMBER_ID", PHONE_NUMBER_ID),
            ("WHATSAPP_APP_SECRET", APP_SECRET),
            ("WHATSAPP_VERIFY_TOKEN", VERIFY_TOKEN),
        ])
    }

    /// Stores a file, and returns it as a message's `document`, `image` or `audio` has it.
    pub fn add_file(&self, name: &str, content: impl Into<Vec<u8>>) -> Value {
        let mut files = self.account.files.lock();
        files.push(content.into());
        json!({"id": (files.len() - 1).to_string(), "filename": name})
    }

    /// Lets 24 hours pass since a user wrote.
    pub fn close_window(&self, user: &str) {
        self.account.windows.lock().remove(user);
    }

    /// The webhook of a text message.
    pub fn text(&self, user: &str, text: &str) -> Value {
        self.message(user, "text", json!({"body": text}))
    }

    /// The webhook of a message of any type.
    pub fn message(&self, user: &str, kind: &str, content: Value) -> Value {
        self.account.windows.lock().insert(user.into());
        let (phone, id) =
            if user.contains('.') { (None, user.to_owned()) } else { (Some(user), format!("US.9{user}")) };
        let message =
            json!({"id": new_id(), "from_user_id": id, "timestamp": now().to_string(), "type": kind, kind: content});
        let message = merged(message, phone.map_or(json!({}), |phone| json!({"from": phone})));
        batch(json!({"contacts": [{"profile": {"name": "Ada"}, "wa_id": phone, "user_id": id}], "messages": [message]}))
    }

    /// The webhook of a press on one of a post's buttons.
    pub fn click(&self, user: &str, post: &Post, label: &str) -> Value {
        self.message(
            user,
            "interactive",
            json!({"type": "button_reply", "button_reply": {"id": post.button(label), "title": label}}),
        )
    }

    /// The webhook that says that a post was delivered, or failed with this code.
    pub fn receipt(post: &Post, error: Option<u32>) -> Value {
        let status = json!({"id": post.id, "status": "delivered", "biz_opaque_callback_data": post.raw["biz_opaque_callback_data"]});
        let failure = |code| json!({"status": "failed", "errors": [{"code": code, "title": "Message undeliverable"}]});
        batch(json!({"statuses": [merged(status, error.map_or(json!({}), failure))]}))
    }

    /// Sends a webhook to the server at `server_url`.
    pub async fn send(&self, server_url: &str, payload: &Value) -> Answer {
        Answer::to(Self::request(server_url, payload)).await
    }

    /// The signed request for a webhook.
    pub fn request(server_url: &str, payload: &Value) -> RequestBuilder {
        let signature = hex::encode(hmac_sha256(APP_SECRET.as_bytes(), payload.to_string().as_bytes()));
        http()
            .post(webhook_url(server_url, "whatsapp"))
            .header("x-hub-signature-256", format!("sha256={signature}"))
            .json(payload)
    }
}

fn new_id() -> String {
    format!("wamid.{:X}", fastrand::u64(..))
}

fn batch(value: Value) -> Value {
    let value =
        merged(json!({"messaging_product": "whatsapp", "metadata": {"phone_number_id": PHONE_NUMBER_ID}}), value);
    json!({"object": "whatsapp_business_account", "entry": [{"id": "1", "changes": [{"field": "messages", "value": value}]}]})
}

fn error(code: u32, message: &str) -> Json<Value> {
    Json(json!({"error": {"code": code, "message": message, "type": "OAuthException"}}))
}

async fn send(account: Shared, Json(fields): Json<Value>) -> Response {
    let refuse = |code, message| (StatusCode::BAD_REQUEST, error(code, message)).into_response();
    if fields["status"] == "read" {
        account.record.note_call("typing", &fields);
        return Json(json!({"success": true})).into_response();
    }
    account.record.note_call("messages", &fields);
    let variable = &fields["template"]["components"][0]["parameters"][0]["text"];
    let text = [&fields["text"]["body"], &fields["interactive"]["body"]["text"], variable]
        .into_iter()
        .find(|it| it.is_string());
    let buttons = items(&fields["interactive"]["action"]["buttons"])
        .map(|it| (string(&it["reply"]["title"]), string(&it["reply"]["id"])));
    let chat = string(fields.get("to").unwrap_or(&fields["recipient"])).replace('+', "");
    let post = Post {
        id: new_id(),
        chat,
        text: text.map(string).unwrap_or_default(),
        buttons: buttons.collect(),
        raw: fields.clone(),
        ..Post::default()
    };
    if let Err(rule) = check(&post) {
        account.record.refuse(rule);
        return refuse(100, rule);
    }
    if fields["type"] != "template" && !account.windows.lock().contains(&post.chat) {
        return refuse(131_047, "Re-engagement message");
    }
    match account.record.take(post.clone()).await {
        Ok(()) => Json(json!({"messaging_product": "whatsapp", "messages": [{"id": post.id}]})).into_response(),
        Err(Fault::Drop(_)) => hang_up(),
        Err(Fault::Reject) => refuse(131_026, "Message undeliverable"),
        Err(Fault::RateLimit(_)) => refuse(130_429, "Rate limit hit"),
    }
}

fn check(post: &Post) -> Result<(), &'static str> {
    let (fields, length) = (&post.raw, post.text.chars().count());
    let fits =
        |(title, id): &(String, String)| (1..=20).contains(&title.chars().count()) && (1..=256).contains(&id.len());
    let rules = [
        (fields["messaging_product"] == "whatsapp" && !post.chat.is_empty(), "a parameter is missing"),
        (!string(&fields["to"]).contains('.'), "a message with a user's id in `to` vanishes"),
        ((1..=if fields["type"] == "text" { 4_096 } else { 1_024 }).contains(&length), "the body is empty or too long"),
        (post.buttons.len() <= 3 && post.buttons.iter().all(fits), "the buttons are not valid"),
        (fields["type"] != "template" || !post.text.contains(['\n', '\t']), "a template's variable has a line break"),
        (string(&fields["biz_opaque_callback_data"]).len() <= 512, "the callback data is too long"),
        (fields["text"]["preview_url"] != true, "its links have previews"),
    ];
    rules.into_iter().find(|(is_kept, _)| !is_kept).map_or(Ok(()), |(_, rule)| Err(rule))
}
