//! A Slack workspace with the app installed: the Web API, the Events API and Socket Mode.

mod api;
mod rules;
mod socket;

use std::{
    collections::{HashMap, HashSet},
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{Post, Record, hmac_sha256, merged, now, settings, webhook_url};
use crate::client::{Answer, http};

/// The workspace's id.
pub const TEAM: &str = "T0TEAM";
/// The app's id.
pub const APP: &str = "A0APP";
/// The id of the app's bot user.
pub const BOT: &str = "U0BOT";
/// The bot's token.
pub const BOT_TOKEN: &str = "xoxb-fake";
/// The token that opens a socket.
pub const APP_TOKEN: &str = "xapp-fake";
/// The key of the webhooks' signatures.
pub const SIGNING_SECRET: &str = "slack-signing-secret";

/// Slack, on a loopback port. Its events are made by one method and sent by another, so that one can be sent twice.
pub struct FakeSlack {
    workspace: Arc<Workspace>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Workspace {
    url: String,
    record: Record,
    users: Mutex<HashMap<String, Value>>,
    channels: Mutex<HashSet<String>>,
    /// What people wrote.
    messages: Mutex<Vec<Value>>,
    files: Mutex<Vec<Vec<u8>>>,
    /// Methods that answer with an error.
    broken: Mutex<HashMap<String, String>>,
    sockets: socket::Sockets,
    clock: AtomicU64,
}

impl Workspace {
    fn next_ts(&self) -> String {
        let now = std::time::UNIX_EPOCH.elapsed().expect("a clock").as_micros() as u64;
        self.clock.fetch_max(now, Ordering::Relaxed);
        let micros = self.clock.fetch_add(1, Ordering::Relaxed);
        format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000)
    }
}

impl Deref for FakeSlack {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.workspace.record
    }
}

impl FakeSlack {
    /// A workspace with nobody in it but the bot.
    pub async fn start() -> Self {
        let (listener, url) = super::bind().await;
        let workspace = Arc::new(Workspace { url, ..Workspace::default() });
        let slack = Self { _server: super::serve(listener, api::routes(Arc::clone(&workspace))), workspace };
        slack.add_user_with(BOT, "", json!({"is_bot": true, "real_name": "Switchboard"}));
        slack
    }

    /// The settings that connect a server here, by the Events API.
    pub fn env(&self) -> Vec<(String, String)> {
        let api = format!("{}/api", self.workspace.url);
        settings([
            ("SLACK_API_URL", &api),
            ("SLACK_BOT_TOKEN", BOT_TOKEN),
            ("SLACK_SIGNING_SECRET", SIGNING_SECRET),
            // This Slack shows a post at once.
            ("SLACK_POST_WAIT", "1"),
        ])
    }

    /// Adds a full member whose address is confirmed.
    pub fn add_user(&self, id: &str, email: &str) {
        self.add_user_with(id, email, json!({}));
    }

    /// The same, with some fields of `users.info` changed, such as `is_restricted` or `team_id`.
    pub fn add_user_with(&self, id: &str, email: &str, fields: Value) {
        let user = json!({
            "id": id, "team_id": TEAM, "name": id.to_lowercase(), "real_name": format!("User {id}"), "deleted": false,
            "is_bot": false, "is_restricted": false, "is_email_confirmed": true, "profile": {"email": email},
        });
        self.workspace.users.lock().insert(id.into(), merged(user, fields));
        self.add_channel(&Self::direct_channel(id));
    }

    /// Lets the bot post in a channel.
    pub fn add_channel(&self, id: &str) {
        self.workspace.channels.lock().insert(id.into());
    }

    /// Stores a file, and returns it as a message's `files` lists it.
    pub fn add_file(&self, name: &str, content: impl Into<Vec<u8>>) -> Value {
        let (mut files, content) = (self.workspace.files.lock(), content.into());
        let file = json!({"name": name, "size": content.len(), "url_private": format!("{}/files/{}", self.workspace.url, files.len())});
        files.push(content);
        file
    }

    /// Makes a method answer with this error, or work again.
    pub fn break_method(&self, method: &str, error: Option<&str>) {
        match error {
            Some(error) => self.workspace.broken.lock().insert(method.into(), error.into()),
            None => self.workspace.broken.lock().remove(method),
        };
    }

    /// The channel of a user's direct messages with the bot.
    pub fn direct_channel(user: &str) -> String {
        format!("D{user}")
    }

    /// The event of a top-level direct message.
    pub fn direct_message(&self, user: &str, text: &str) -> Value {
        self.message(user, &Self::direct_channel(user), text, json!({}))
    }

    /// The `app_mention` event of a message in a channel, in the thread `thread_ts` if there is one.
    pub fn mention(&self, user: &str, channel: &str, thread_ts: Option<&str>, text: &str) -> Value {
        let fields = thread_ts.map_or(json!({}), |ts| json!({"thread_ts": ts}));
        Self::as_mention(&self.message(user, channel, &format!("<@{BOT}> {text}"), fields))
    }

    /// The `message` event of a message, with more `fields` such as `thread_ts` or `files`. Its `ts` is in `event.ts`.
    pub fn message(&self, user: &str, channel: &str, text: &str, fields: Value) -> Value {
        let (ts, kind) = (self.workspace.next_ts(), if channel.starts_with('D') { "im" } else { "channel" });
        let message = json!({
            "type": "message", "user": user, "channel": channel, "channel_type": kind, "text": text, "ts": ts, "event_ts": ts,
        });
        let message = merged(message, fields);
        self.add_channel(channel);
        self.workspace.messages.lock().push(message.clone());
        Self::event(message)
    }

    /// The `app_mention` that Slack sends beside a `message` event.
    pub fn as_mention(payload: &Value) -> Value {
        let mut event = merged(payload["event"].clone(), json!({"type": "app_mention"}));
        event.as_object_mut().expect("an event").remove("channel_type");
        Self::event(event)
    }

    /// Any event, in its envelope.
    pub fn event(event: Value) -> Value {
        json!({
            "type": "event_callback", "team_id": TEAM, "api_app_id": APP, "event": event, "event_time": now(),
            "event_id": format!("Ev{:X}", fastrand::u64(..)),
            "authorizations": [{"enterprise_id": null, "team_id": TEAM, "user_id": BOT, "is_bot": true}],
        })
    }

    /// The payload of a press on one of a post's buttons.
    pub fn click(&self, user: &str, post: &Post, label: &str) -> Value {
        json!({
            "type": "block_actions", "api_app_id": APP, "team": {"id": TEAM}, "user": {"id": user, "team_id": TEAM},
            "channel": {"id": post.chat}, "message": api::as_message(post),
            "actions": [{"type": "button", "value": post.button(label), "action_ts": self.workspace.next_ts()}],
        })
    }

    /// Sends an event or a click to the webhook of the server at `server_url`.
    pub async fn send(&self, server_url: &str, payload: &Value) -> Answer {
        Answer::to(Self::request(server_url, payload)).await
    }

    /// The same, to a server that may die. Returns whether it was acknowledged; if not, Slack would send it again.
    pub async fn try_send(&self, server_url: &str, payload: &Value) -> bool {
        Self::request(server_url, payload).send().await.is_ok_and(|response| response.status().is_success())
    }

    /// The signed request for a payload.
    pub fn request(server_url: &str, payload: &Value) -> RequestBuilder {
        if payload["type"] != "block_actions" {
            return Self::signed(server_url, payload.to_string(), now()).header("content-type", "application/json");
        }
        let mut form = reqwest::Url::parse("form:").expect("a URL");
        form.query_pairs_mut().append_pair("payload", &payload.to_string());
        let request = Self::signed(server_url, form.query().expect("a query").into(), now());
        request.header("content-type", "application/x-www-form-urlencoded")
    }

    /// A request with any body, signed at the second `time`.
    pub fn signed(server_url: &str, body: String, time: u64) -> RequestBuilder {
        let signature = hex::encode(hmac_sha256(SIGNING_SECRET.as_bytes(), format!("v0:{time}:{body}").as_bytes()));
        let request = http().post(webhook_url(server_url, "slack")).header("x-slack-request-timestamp", time);
        request.header("x-slack-signature", format!("v0={signature}")).body(body)
    }

    /// Sends a payload over Socket Mode, and again on each new socket until it is acknowledged.
    pub async fn send_by_socket(&self, payload: &Value) {
        self.workspace.sockets.deliver(payload).await;
    }

    /// Tells the server to open a new socket, as Slack does every few hours.
    pub fn refresh_socket(&self) {
        self.workspace.sockets.refresh();
    }
}
