//! The Bot API. Its URLs hold the token, so none may reach an error.

use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use switchboard_engine::ledger::blobs::ATTACHMENT_BYTES;

use crate::{
    notice,
    platform::{Attempt, Failure, http},
};

/// Seconds that Telegram keeps a poll open.
pub(super) const POLL_SECONDS: u64 = 50;

pub(super) struct Api {
    pub(super) http: reqwest::Client,
    pub(super) url: String,
    pub(super) token: String,
}

impl Api {
    pub(super) async fn call(&self, method: &str, arguments: Value) -> Attempt<Value> {
        let mut arguments = http::without_nulls(arguments);
        let mut answer = self.ask(method, &arguments).await?;
        // A group that becomes a supergroup gets a new id.
        if let Some(chat) = answer.body["parameters"].get("migrate_to_chat_id") {
            arguments["chat_id"] = chat.clone();
            answer = self.ask(method, &arguments).await?;
        }
        if answer.body["ok"] == true {
            return Ok(answer.body["result"].take());
        }
        if let Some(seconds) = answer.body["parameters"]["retry_after"].as_u64() {
            return Err(Failure::Throttled { wait: Duration::from_secs(seconds.min(86_400)), is_global: false });
        }
        Err(match answer.status.as_u16() {
            401 | 404 => Failure::Unavailable("Telegram does not know this bot; check TELEGRAM_BOT_TOKEN".into()),
            _ => answer.failure("Telegram", &answer.body["description"]),
        })
    }

    pub(super) async fn download(&self, file_id: &str) -> Attempt<Bytes> {
        let file = self.call("getFile", json!({"file_id": file_id})).await.map_err(|failure| match failure {
            Failure::Refused(cause) if cause.contains("too big") => {
                Failure::Refused(notice::too_large(ATTACHMENT_BYTES))
            }
            failure => failure,
        })?;
        let path = file["file_path"].as_str().unwrap_or_default();
        http::download(self.http.get(format!("{}/file/bot{}/{path}", self.url, self.token))).await
    }

    async fn ask(&self, method: &str, arguments: &Value) -> Attempt<http::Answer> {
        let request = self.http.post(format!("{}/bot{}/{method}", self.url, self.token)).json(arguments);
        let is_poll = arguments.get("timeout").is_some();
        http::call(if is_poll { request.timeout(Duration::from_secs(POLL_SECONDS + 20)) } else { request }).await
    }
}
