//! Telegram: by webhook if it has a secret for one, and otherwise by long polling.

mod api;
pub(crate) mod html;
mod updates;

use std::{sync::Arc, time::Duration};

use api::Api;
use async_trait::async_trait;
use bytes::Bytes;
use serde_json::{Value, json};
use switchboard_engine::{Error, Result};
use tokio::{sync::OnceCell, time::Instant};
use updates::{Own, Target};

use crate::{
    connections::Values,
    inbox::Intake,
    platform::{Address, Attempt, Connected, Failure, Field, Kind, Meaning, Outgoing, Platform, Received, Webhook},
};

const BOT_TOKEN: &str = "TELEGRAM_BOT_TOKEN";
const WEBHOOK_SECRET: &str = "TELEGRAM_WEBHOOK_SECRET";
const API_URL: &str = "TELEGRAM_API_URL";

const UPDATE_KINDS: [&str; 2] = ["message", "callback_query"];

pub(crate) static KIND: Kind = Kind {
    name: "telegram",
    title: "Telegram",
    fields: &[
        Field::secret(BOT_TOKEN, "Bot token", "From @BotFather"),
        Field::secret(
            WEBHOOK_SECRET,
            "Webhook secret",
            "Any letters and digits. Without one, the server polls and needs no public URL",
        ),
    ],
    operator_settings: &[API_URL],
    connect,
    render: |markdown| html::DIALECT.render(markdown),
    destination,
    sender_budget: None,
};

struct Telegram {
    api: Api,
    own_id: String,
    username: OnceCell<String>,
    webhook_secret: Option<String>,
}

fn connect(values: &Values, http: &reqwest::Client) -> Result<Connected> {
    let Some(token) = values.get(BOT_TOKEN) else { return Ok(None) };
    let is_plain = |text: &str| text.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    if !token.split(':').all(is_plain) {
        return Err(Error::invalid(format!("{BOT_TOKEN} must look like 123456:ABC-def")));
    }
    let webhook_secret = values.get(WEBHOOK_SECRET);
    if webhook_secret.as_ref().is_some_and(|secret| secret.len() > 256 || !is_plain(secret)) {
        return Err(Error::invalid(format!("{WEBHOOK_SECRET} must be 1 to 256 of A-Z a-z 0-9 _ -")));
    }
    let own_id = token.split_once(':').map_or("bot", |(id, _)| id).into();
    let api = Api { http: http.clone(), url: values.url(API_URL, "https://api.telegram.org")?, token };
    Ok(Some(Arc::new(Telegram { api, own_id, username: OnceCell::new(), webhook_secret })))
}

fn destination(text: &str) -> Result<Address> {
    let invalid =
        || Error::invalid("a Telegram destination is a chat's id or a channel's @name, then :TOPIC if it has one");
    let (chat, topic) = text.split_once(':').map_or((text, None), |(chat, topic)| (chat, Some(topic)));
    let chat = chat
        .parse::<i64>()
        .map(Value::from)
        .or_else(|_| chat.starts_with('@').then(|| chat.into()).ok_or_else(invalid))?;
    let topic = topic.map(str::parse).transpose().map_err(|_| invalid())?;
    Ok(Address::new(&KIND, text, Target { chat, topic, quote: None }))
}

impl Telegram {
    async fn username(&self) -> Attempt<&str> {
        let fetch = async || {
            Ok::<_, Failure>(self.api.call("getMe", json!({})).await?["username"].as_str().unwrap_or_default().into())
        };
        Ok(self.username.get_or_try_init(fetch).await?)
    }
}

#[async_trait]
impl Platform for Telegram {
    async fn receive(&self, webhook: &Webhook) -> Result<Received> {
        let secret = self.webhook_secret.as_ref().ok_or_else(|| Webhook::needs(WEBHOOK_SECRET))?;
        Webhook::verify([webhook.header("x-telegram-bot-api-secret-token")], secret, WEBHOOK_SECRET)?;
        Ok(Received::Events(updates::pick(&self.own_id, &Webhook::parse(&webhook.body)?).into_iter().collect()))
    }

    fn listens(&self) -> bool {
        self.webhook_secret.is_none()
    }

    /// An offset confirms the updates before it, so it moves only after they are committed.
    async fn listen(&self, intake: &Intake) -> Attempt<()> {
        let mut offset = None;
        loop {
            let next_allowed = Instant::now() + Duration::from_millis(500);
            let arguments = json!({"offset": offset, "timeout": api::POLL_SECONDS, "allowed_updates": UPDATE_KINDS});
            let news: Vec<Value> = serde_json::from_value(self.api.call("getUpdates", arguments).await?)?;
            intake.accept(news.iter().filter_map(|update| updates::pick(&self.own_id, update)).collect()).await?;
            offset = news.last().and_then(|last| last["update_id"].as_i64()).map(|last| last + 1);
            if news.is_empty() {
                tokio::time::sleep_until(next_allowed).await;
            }
        }
    }

    async fn read(&self, payload: Bytes) -> Attempt<Meaning> {
        let update: Value = serde_json::from_slice(&payload)?;
        if let Some(id) = update["callback_query"].get("id") {
            // This only stops the button's spinner, and fails once the click is old.
            let _ = self.api.call("answerCallbackQuery", json!({"callback_query_id": id})).await;
        }
        let username = if updates::is_private(&update) { None } else { Some(self.username().await?) };
        Ok(updates::understand(&update, &Own { id: &self.own_id, username }).into())
    }

    async fn download(&self, locator: &str) -> Attempt<Bytes> {
        self.api.download(locator).await
    }

    async fn send(&self, message: &Outgoing) -> Attempt<String> {
        let Target { chat, topic, quote } = message.address.target()?;
        let buttons = message.buttons().into_iter().map(|it| json!({"text": it.label, "callback_data": it.value}));
        let mut arguments = json!({
            "chat_id": chat, "message_thread_id": topic, "text": message.body, "parse_mode": "HTML",
            "link_preview_options": {"is_disabled": true},
            "reply_parameters": quote.map(|id| json!({"message_id": id, "allow_sending_without_reply": true})),
            "reply_markup": message.question.map(|_| json!({"inline_keyboard": [buttons.collect::<Vec<_>>()]})),
        });
        let sent = match self.api.call("sendMessage", arguments.clone()).await {
            Err(Failure::Refused(cause)) if cause.to_lowercase().contains("entit") => {
                (arguments["text"], arguments["parse_mode"]) = (html::strip(&message.body).into(), Value::Null);
                self.api.call("sendMessage", arguments).await?
            }
            sent => sent?,
        };
        Ok(updates::id_of(sent["chat"].get("id").unwrap_or(&chat), &sent))
    }

    /// The sign lasts five seconds, or until a message is sent.
    async fn show_thinking(&self, address: &Address, is_on: bool) -> Attempt<Option<Duration>> {
        let Target { chat, topic, .. } = address.target()?;
        if is_on {
            self.api
                .call("sendChatAction", json!({"chat_id": chat, "message_thread_id": topic, "action": "typing"}))
                .await?;
        }
        Ok(Some(Duration::from_millis(4_500)))
    }

    async fn register(&self, webhook_url: &str) -> Attempt<String> {
        let Some(secret) = &self.webhook_secret else {
            self.api.call("deleteWebhook", json!({})).await?;
            return Ok(format!("There is no {WEBHOOK_SECRET}, so any webhook was removed and the server polls."));
        };
        let arguments = json!({"url": webhook_url, "secret_token": secret, "allowed_updates": UPDATE_KINDS});
        self.api.call("setWebhook", arguments).await?;
        Ok(format!("Telegram now posts to {webhook_url}."))
    }

    async fn check(&self) -> Attempt<String> {
        let (me, webhook) =
            (self.api.call("getMe", json!({})).await?, self.api.call("getWebhookInfo", json!({})).await?);
        let (name, url) = (me["username"].as_str().unwrap_or_default(), webhook["url"].as_str().unwrap_or_default());
        let is_stuck = webhook["pending_update_count"].as_u64() > Some(0);
        let problem =
            match (self.listens(), url.is_empty(), webhook["last_error_message"].as_str().filter(|_| is_stuck)) {
                (true, true, _) => return Ok(format!("Connected as @{name}, by polling.")),
                (false, false, None) => return Ok(format!("Connected as @{name}. Telegram posts to {url}.")),
                (false, false, Some(error)) => format!("Telegram cannot post to {url}: {error}"),
                (true, false, _) => "a webhook is set, which stops polling; run the set-up to remove it".into(),
                (false, true, _) => "Telegram has no webhook yet; run the set-up to register it".into(),
            };
        Err(Failure::Refused(format!("the token of @{name} works, but {problem}")))
    }
}
