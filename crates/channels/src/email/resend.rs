//! Resend.

use base64::prelude::*;
use bytes::Bytes;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use switchboard_engine::{Error, Result, secret::hmac_sha256, text};

use super::{
    WEBHOOK_SECRET,
    compose::Composed,
    mail::{self, Mail},
};
use crate::platform::{Attempt, Failure, File, Source, Webhook, http};

/// Bytes in a whole mail.
const RAW_BYTES: usize = 40 << 20;

pub(super) struct Resend {
    pub(super) http: reqwest::Client,
    pub(super) url: String,
    pub(super) key: String,
}

/// Checks a webhook's Svix signature. Returns the id and the sender of the mail that it announces, if it does.
pub(super) fn announced(webhook: &Webhook, secret: &str) -> Result<Option<(String, String)>> {
    let key = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_"));
    let key =
        key.map_err(|_| Error::forbidden(format!("{WEBHOOK_SECRET} must be Resend's signing secret, whsec_…")))?;
    let signed = format!("{}.{}.", webhook.header("svix-id"), webhook.fresh_timestamp("svix-timestamp")?);
    let signature = format!("v1,{}", BASE64_STANDARD.encode(hmac_sha256(&key, &[signed.as_bytes(), &webhook.body])));
    Webhook::verify(webhook.header("svix-signature").split(' '), &signature, WEBHOOK_SECRET)?;

    let event: Value = Webhook::parse(&webhook.body)?;
    let id = event["data"]["email_id"].as_str().filter(|_| event["type"] == "email.received");
    Ok(id.map(|id| (id.into(), event["data"]["from"].as_str().unwrap_or_default().into())))
}

impl Resend {
    /// The mail as it came, if Resend offers that: its JSON does not keep the order of headers.
    pub(super) async fn fetch(&self, id: &str) -> Attempt<Mail> {
        let fields = self.get(&format!("emails/receiving/{id}")).await?;
        let mut mail = Mail::parse(header_block(&fields).as_bytes());
        if let Some(url) = fields["raw"]["download_url"].as_str() {
            match http::download_up_to(self.http.get(url), RAW_BYTES).await {
                Ok(raw) => return Ok(Mail::parse(&raw)),
                Err(failure) if mail.headers("authentication-results").next().is_none() => return Err(failure),
                Err(failure) => tracing::warn!(%failure, "cannot download a mail, so it is read from its parts"),
            }
        }
        mail.set_body(fields["text"].as_str(), fields["html"].as_str());
        let file = |file: &Value| {
            let (media_type, bytes) =
                (file["content_type"].as_str().unwrap_or_default(), file["size"].as_u64().unwrap_or(u64::MAX));
            let source = Source::Remote(format!("emails/receiving/{id}/attachments/{}", file["id"].as_str()?));
            let name = file["filename"].as_str().unwrap_or("an attachment").into();
            mail::is_meant(media_type, file["content_disposition"] == "inline", bytes as usize).then_some(File {
                name,
                source,
                is_speech: false,
            })
        };
        mail.files = fields["attachments"].as_array().into_iter().flatten().filter_map(file).collect();
        Ok(mail)
    }

    pub(super) async fn download(&self, path: &str) -> Attempt<Bytes> {
        http::download(self.http.get(self.get(path).await?["download_url"].as_str().unwrap_or_default())).await
    }

    /// Returns the mail's `Message-ID`, which Resend chooses.
    pub(super) async fn send(&self, mail: &Composed<'_>, key: &str) -> Attempt<String> {
        let (address, name) = (&mail.mailbox.from_address, mail.mailbox.from_name.as_ref());
        let from = name.map_or_else(
            || address.clone(),
            |name| match name.contains(|it: char| it.is_ascii_punctuation()) {
                true => format!("\"{name}\" <{address}>"),
                false => format!("{name} <{address}>"),
            },
        );
        let fields = http::without_nulls(json!({
            "from": from, "to": [mail.to], "cc": mail.cc.first().map(|_| &mail.cc), "reply_to": mail.mailbox.address,
            "subject": mail.subject, "text": mail.text, "html": mail.html, "headers": mail.headers(),
        }));
        let sent = self
            .call(self.http.post(format!("{}/emails", self.url)).header("idempotency-key", key).json(&fields))
            .await?;
        // Without it, a reply is still threaded by its References.
        let stored = self.get(&format!("emails/{}", sent["id"].as_str().unwrap_or_default())).await.unwrap_or_default();
        Ok(stored["message_id"].as_str().unwrap_or(&mail.id).trim_matches(['<', '>']).into())
    }

    pub(super) async fn get(&self, path: &str) -> Attempt<Value> {
        self.call(self.http.get(format!("{}/{path}", self.url))).await
    }

    async fn call(&self, request: RequestBuilder) -> Attempt<Value> {
        let answer = http::call(request.bearer_auth(&self.key)).await?;
        match answer.body["name"].as_str() {
            _ if answer.status.is_success() => Ok(answer.body),
            Some("concurrent_idempotent_requests") => {
                Err(Failure::Unknown("Resend is still at work on an earlier try".into()))
            }
            Some("invalid_api_key") => Err(Failure::Unavailable("Resend refused the key; check RESEND_API_KEY".into())),
            _ => Err(answer.failure("Resend", &answer.body["message"])),
        }
    }
}

/// Headers from Resend's JSON, where a repeated one is a list, or a list written as a string.
fn header_block(fields: &Value) -> String {
    let mut headers = fields["headers"].as_object().cloned().unwrap_or_default();
    for (name, field) in
        [("from", "from"), ("to", "to"), ("cc", "cc"), ("subject", "subject"), ("message-id", "message_id")]
    {
        if !headers.keys().any(|its| its.eq_ignore_ascii_case(name)) {
            let list = fields[field].as_array().map(|list| list.iter().map(text::plain).collect::<Vec<_>>().join(", "));
            headers.insert(name.into(), list.map_or_else(|| fields[field].clone(), Into::into));
        }
    }
    let mut block = String::new();
    for (name, value) in &headers {
        let list = value.as_array().cloned().or_else(|| serde_json::from_str(value.as_str()?).ok());
        for value in list.unwrap_or_else(|| vec![value.clone()]).iter().filter_map(Value::as_str) {
            block.extend([&text::one_line(name, 100), ": ", &text::one_line(value, 50_000), "\r\n"]);
        }
    }
    block + "\r\n"
}
