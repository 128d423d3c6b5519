//! Telegram's Bot API, with webhooks and long polling.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{Fault, Post, Record, hang_up, items, merged, now, settings, string, webhook_url};
use crate::client::{Answer, http};

/// The bot's token, which begins with its id.
pub const BOT_TOKEN: &str = "4242:very-secret-token";
/// The bot's id.
pub const BOT: i64 = 4242;
/// The bot's username.
pub const USERNAME: &str = "Switch_bot";
/// The webhook's secret.
pub const WEBHOOK_SECRET: &str = "telegram-webhook-secret";

/// Telegram, on a loopback port. A private chat has its user's id, and a group a negative one.
pub struct FakeTelegram {
    bot: Arc<Bot>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Bot {
    url: String,
    record: Record,
    counter: AtomicI64,
    files: Mutex<Vec<Vec<u8>>>,
    webhook: Mutex<String>,
    unconfirmed: watch::Sender<Vec<Value>>,
    /// Each new poll ends the one before it.
    polls: watch::Sender<()>,
}

/// A status, a description and parameters.
type Failure = (u16, String, Value);

impl Deref for FakeTelegram {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.bot.record
    }
}

impl FakeTelegram {
    /// A bot with no webhook.
    pub async fn start() -> Self {
        let (listener, url) = super::bind().await;
        let bot = Arc::new(Bot { url, ..Bot::default() });
        let file = async |bot: State<Arc<Bot>>, Path(index): Path<usize>| bot.files.lock()[index].clone();
        let routes = Router::new()
            .route("/{bot}/{method}", post(call))
            .route(&format!("/file/bot{BOT_TOKEN}/{{index}}"), get(file));
        Self { _server: super::serve(listener, routes.with_state(Arc::clone(&bot))), bot }
    }

    /// The settings that connect a server here, by webhook. Without the last, it polls.
    pub fn env(&self) -> Vec<(String, String)> {
        settings([
            ("TELEGRAM_API_URL", &self.bot.url),
            ("TELEGRAM_BOT_TOKEN", BOT_TOKEN),
            ("TELEGRAM_WEBHOOK_SECRET", WEBHOOK_SECRET),
        ])
    }

    /// Stores a file, and returns it as a message's `document` or `voice` has it.
    pub fn add_file(&self, name: &str, content: impl Into<Vec<u8>>) -> Value {
        let mut files = self.bot.files.lock();
        files.push(content.into());
        json!({"file_id": (files.len() - 1).to_string(), "file_name": name})
    }

    /// The update of a message with these `fields`, such as `text`.
    pub fn message(&self, user: i64, chat: i64, fields: Value) -> Value {
        let message =
            json!({"message_id": self.bot.next(), "date": now(), "from": user_of(user), "chat": chat_of(chat)});
        json!({"update_id": self.bot.next(), "message": merged(message, fields)})
    }

    /// The update of a press on one of a post's buttons.
    pub fn click(&self, user: i64, post: &Post, label: &str) -> Value {
        let click = json!({"id": self.bot.next().to_string(), "from": user_of(user), "message": Self::as_message(post), "data": post.button(label)});
        json!({"update_id": self.bot.next(), "callback_query": click})
    }

    /// A post, as `reply_to_message` has it.
    pub fn as_message(post: &Post) -> Value {
        let number = |text: &str| text.parse::<i64>().unwrap_or(-100);
        let message = json!({"message_id": number(&post.id), "chat": chat_of(number(&post.chat)), "from": {"id": BOT, "is_bot": true}, "text": post.text});
        let topic = |topic: &String| json!({"message_thread_id": number(topic), "is_topic_message": true});
        merged(message, post.thread.as_ref().map_or(json!({}), topic))
    }

    /// Sends an update to the webhook of the server at `server_url`.
    pub async fn send(&self, server_url: &str, update: &Value) -> Answer {
        Answer::to(Self::request(server_url, update)).await
    }

    /// The webhook request for an update.
    pub fn request(server_url: &str, update: &Value) -> RequestBuilder {
        http()
            .post(webhook_url(server_url, "telegram"))
            .header("x-telegram-bot-api-secret-token", WEBHOOK_SECRET)
            .json(update)
    }

    /// Keeps an update for `getUpdates`, until a later offset confirms it.
    pub fn queue(&self, update: Value) {
        self.bot.unconfirmed.send_modify(|updates| updates.push(update));
    }
}

fn user_of(id: i64) -> Value {
    json!({"id": id, "is_bot": false, "first_name": format!("User {id}")})
}

fn chat_of(id: i64) -> Value {
    json!({"id": id, "type": if id < 0 { "supergroup" } else { "private" }})
}

async fn call(
    bot: State<Arc<Bot>>,
    Path((path, method)): Path<(String, String)>,
    Json(arguments): Json<Value>,
) -> Response {
    bot.record.note_call(&method, &arguments);
    let result = match path.strip_prefix("bot") {
        Some(BOT_TOKEN) => bot.run(&method, &arguments).await,
        _ => Err((401, "Unauthorized".into(), Value::Null)),
    };
    match result {
        Ok(Some(result)) => Json(json!({"ok": true, "result": result})).into_response(),
        Ok(None) => hang_up(),
        Err((code, description, parameters)) => {
            let error = json!({"ok": false, "error_code": code, "description": description, "parameters": parameters});
            (StatusCode::from_u16(code).expect("a status"), Json(error)).into_response()
        }
    }
}

impl Bot {
    fn next(&self) -> i64 {
        self.counter.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// `None` drops the connection.
    async fn run(&self, method: &str, arguments: &Value) -> Result<Option<Value>, Failure> {
        let plain = |code, description: &str| (code, description.to_owned(), Value::Null);
        Ok(Some(match method {
            "getMe" => json!({"id": BOT, "is_bot": true, "username": USERNAME}),
            "getWebhookInfo" => json!({"url": *self.webhook.lock(), "pending_update_count": 0}),
            "setWebhook" if !string(&arguments["url"]).starts_with("https://") => {
                return Err(plain(400, "Bad Request: bad webhook: An HTTPS URL must be provided for webhook"));
            }
            "setWebhook" | "deleteWebhook" => {
                *self.webhook.lock() = string(&arguments["url"]);
                json!(true)
            }
            "answerCallbackQuery" | "sendChatAction" => json!(true),
            "getFile" => match string(&arguments["file_id"]).parse::<usize>() {
                Ok(index) if self.files.lock()[index].len() <= 20 << 20 => json!({"file_path": index.to_string()}),
                _ => return Err(plain(400, "Bad Request: file is too big")),
            },
            "getUpdates" if !self.webhook.lock().is_empty() => return Err(plain(409, "Conflict: a webhook is active")),
            "getUpdates" => self
                .poll(arguments)
                .await
                .ok_or_else(|| plain(409, "Conflict: terminated by other getUpdates request"))?,
            "sendMessage" => return self.send_message(arguments).await,
            _ => return Err(plain(404, "Not Found")),
        }))
    }

    async fn poll(&self, arguments: &Value) -> Option<Value> {
        self.polls.send_replace(());
        let (mut later_polls, mut updates) = (self.polls.subscribe(), self.unconfirmed.subscribe());
        self.unconfirmed
            .send_modify(|all| all.retain(|update| update["update_id"].as_i64() >= arguments["offset"].as_i64()));
        tokio::select! {
            _ = later_polls.changed() => return None,
            () = tokio::time::sleep(Duration::from_secs(arguments["timeout"].as_u64().unwrap_or(0))) => {}
            () = async { drop(updates.wait_for(|all| !all.is_empty()).await) } => {}
        }
        Some(json!(*self.unconfirmed.borrow()))
    }

    async fn send_message(&self, arguments: &Value) -> Result<Option<Value>, Failure> {
        let rows = items(&arguments["reply_markup"]["inline_keyboard"]).flat_map(items);
        let post = Post {
            id: self.next().to_string(),
            chat: arguments["chat_id"].to_string().replace('"', ""),
            thread: arguments.get("message_thread_id").map(Value::to_string),
            text: string(&arguments["text"]),
            buttons: rows.map(|button| (string(&button["text"]), string(&button["callback_data"]))).collect(),
            is_draft: false,
            raw: arguments.clone(),
        };
        if let Err(rule) = check(&post) {
            self.record.refuse(format!("sendMessage: {rule}"));
            return Err((400, format!("Bad Request: {rule}"), Value::Null));
        }
        match self.record.take(post.clone()).await {
            Ok(()) => Ok(Some(FakeTelegram::as_message(&post))),
            Err(Fault::Drop(_)) => Ok(None),
            Err(Fault::Reject) => Err((403, "Forbidden: bot was blocked by the user".into(), Value::Null)),
            Err(Fault::RateLimit(seconds)) => Err((429, "Too Many Requests".into(), json!({"retry_after": seconds}))),
        }
    }
}

fn check(post: &Post) -> Result<(), &'static str> {
    let shown = if post.raw["parse_mode"] == "HTML" {
        parse_html(&post.text).ok_or("can't parse entities")?
    } else {
        post.text.clone()
    };
    let rules = [
        (!shown.trim().is_empty(), "message text is empty"),
        (shown.chars().count() <= 4_096, "message is too long"),
        (post.buttons.iter().all(|(_, data)| (1..=64).contains(&data.len())), "BUTTON_DATA_INVALID"),
        (
            post.raw["link_preview_options"]["is_disabled"] == true || !post.text.contains("http"),
            "its links have previews",
        ),
    ];
    rules.into_iter().find(|(is_kept, _)| !is_kept).map_or(Ok(()), |(_, rule)| Err(rule))
}

/// The text without its tags, if they are all known and closed in order.
fn parse_html(html: &str) -> Option<String> {
    let mut pieces = html.split('<');
    let (mut text, mut open) = (pieces.next()?.to_owned(), Vec::new());
    for piece in pieces {
        let (tag, rest) = piece.split_once('>')?;
        match tag.split(' ').next()? {
            name @ ("b" | "i" | "u" | "s" | "a" | "code" | "pre" | "blockquote") => open.push(name),
            name => drop(open.pop().filter(|last| name.strip_prefix('/') == Some(last))?),
        }
        text.push_str(rest);
    }
    open.is_empty().then(|| text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
}
