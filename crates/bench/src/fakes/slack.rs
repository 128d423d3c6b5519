//! Slack's Web API, which remembers only the replies that are still awaited.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant, UNIX_EPOCH},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::any,
};
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use switchboard_testkit::{
    platform::slack::{APP, BOT, BOT_TOKEN, FakeSlack, SIGNING_SECRET, TEAM},
    server::OWNER,
};
use tokio::sync::oneshot;

use super::{MESSAGE, STANDARD_ANSWER};
use crate::calls::{self, Caller, PATIENCE};

const USER: &str = "U0OWNER";

/// By channel.
type Awaited = Arc<Mutex<HashMap<String, oneshot::Sender<()>>>>;

pub(crate) struct Slack {
    url: String,
    awaited: Awaited,
}

impl Slack {
    pub(crate) fn start() -> Self {
        let awaited = Awaited::default();
        Self {
            url: super::serve(Router::new().route("/api/{method}", any(answer)).with_state(awaited.clone())),
            awaited,
        }
    }

    pub(crate) fn env(&self) -> Vec<(String, String)> {
        let api = format!("{}/api", self.url);
        let settings =
            [("SLACK_API_URL", &*api), ("SLACK_BOT_TOKEN", BOT_TOKEN), ("SLACK_SIGNING_SECRET", SIGNING_SECRET)];
        settings.map(|(name, value)| (name.into(), value.into())).into()
    }

    /// The standard turn, from a mention in a new channel to the whole reply. Returns how long the event's
    /// acknowledgement took.
    pub(crate) async fn standard_turn(&self, server: &Caller) -> Duration {
        self.ask(server, MESSAGE).await
    }

    /// The same, for any message that gets the standard answer.
    pub(crate) async fn ask(&self, server: &Caller, message: &str) -> Duration {
        let (channel, ts, (replied, reply)) = (format!("C{:X}", fastrand::u64(..)), timestamp(), oneshot::channel());
        self.awaited.lock().insert(channel.clone(), replied);
        let event = FakeSlack::event(json!({
            "type": "app_mention", "user": USER, "team": TEAM, "channel": channel, "ts": ts, "event_ts": ts,
            "text": format!("<@{BOT}> {message}"),
        }));
        let signed = FakeSlack::request(&server.url, &event).build().expect("a request");
        let began = Instant::now();
        calls::body(RequestBuilder::from_parts(server.http.clone(), signed), 200).await;
        let acknowledged = began.elapsed();
        assert!(tokio::time::timeout(PATIENCE, reply).await.is_ok(), "no whole reply came in Slack");
        acknowledged
    }
}

fn timestamp() -> String {
    format!("{:.6}", UNIX_EPOCH.elapsed().expect("a clock").as_secs_f64())
}

async fn answer(State(awaited): State<Awaited>, Path(method): Path<String>, body: Bytes) -> Json<Value> {
    Json(match &*method {
        "auth.test" => json!({"ok": true, "team": "Example", "team_id": TEAM, "user_id": BOT, "bot_id": "B0BOT"}),
        "bots.info" => json!({"ok": true, "bot": {"id": "B0BOT", "app_id": APP, "user_id": BOT}}),
        "users.info" => json!({"ok": true, "user": {
            "id": USER, "team_id": TEAM, "name": "owner", "real_name": "Owner", "deleted": false, "is_bot": false,
            "is_restricted": false, "is_email_confirmed": true, "profile": {"email": OWNER},
        }}),
        "conversations.history" | "conversations.replies" => json!({"ok": true, "messages": [], "has_more": false}),
        "chat.postMessage" | "chat.update" | "chat.startStream" | "chat.appendStream" | "chat.stopStream" => {
            let text = str::from_utf8(&body).expect("text");
            let post: Value = serde_json::from_str(text).expect("JSON");
            let is_final = !matches!(&*method, "chat.startStream" | "chat.appendStream");
            if is_final
                && text.contains(STANDARD_ANSWER.trim_end())
                && let Some(replied) = awaited.lock().remove(post["channel"].as_str().expect("a channel"))
            {
                let _ = replied.send(());
            }
            json!({"ok": true, "channel": post["channel"], "ts": post["ts"].as_str().map_or_else(timestamp, Into::into)})
        }
        _ => json!({"ok": true}),
    })
}
