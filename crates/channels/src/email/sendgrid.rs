//! SendGrid: Inbound Parse, and the Mail Send API.

use std::{collections::HashMap, convert::Infallible};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use base64::prelude::*;
use bytes::Bytes;
use mail_parser::decoders::charsets::map::charset_decoder;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use switchboard_engine::{Error, Result};

use super::{
    SENDGRID_PUBLIC_KEY, WEBHOOK_SECRET,
    compose::Composed,
    mail::{self, Mail, Proof},
};
use crate::platform::{Attempt, File, Source, Webhook, http};

pub(super) struct SendGrid {
    pub(super) http: reqwest::Client,
    pub(super) url: String,
    pub(super) key: String,
}

/// The secret is the password in the webhook's URL, or a header that a proxy adds.
pub(super) fn verify_secret(webhook: &Webhook, secret: &str) -> Result<()> {
    let basic = webhook.header("authorization").strip_prefix("Basic ").and_then(|it| BASE64_STANDARD.decode(it).ok());
    let basic = String::from_utf8(basic.unwrap_or_default()).unwrap_or_default();
    let password = basic.split_once(':').map(|(_, password)| password);
    Webhook::verify(password.into_iter().chain([webhook.header("x-webhook-secret")]), secret, WEBHOOK_SECRET)
}

/// SendGrid retries for three days, so the timestamp may be old. A copy is dropped by its `Message-ID`.
pub(super) fn verify_signature(webhook: &Webhook, public_key: &[u8]) -> Result<()> {
    let signature =
        BASE64_STANDARD.decode(webhook.header("x-twilio-email-event-webhook-signature")).unwrap_or_default();
    let signed = [webhook.header("x-twilio-email-event-webhook-timestamp").as_bytes(), &webhook.body].concat();
    let verified = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, public_key).verify(&signed, &signature);
    verified.map_err(|_| Error::unauthenticated(format!("the signature is wrong; check {SENDGRID_PUBLIC_KEY}")))
}

/// Reads Inbound Parse's form, which holds either the mail as it came or its parts.
pub(super) async fn parse(content_type: &str, body: Bytes) -> Result<Mail, multer::Error> {
    let mut form = multer::Multipart::new(
        futures::stream::iter([Ok::<_, Infallible>(body)]),
        multer::parse_boundary(content_type)?,
    );
    let (mut fields, mut uploads) = (HashMap::new(), Vec::new());
    while let Some(field) = form.next_field().await? {
        let name = field.name().unwrap_or_default().to_owned();
        match field.file_name().map(String::from).filter(|_| name != "email") {
            Some(file_name) => uploads.push((name, file_name, field.bytes().await?)),
            None => drop(fields.insert(name, field.bytes().await?)),
        }
    }
    let json =
        |name: &str| fields.get(name).and_then(|it| serde_json::from_slice::<Value>(it).ok()).unwrap_or_default();
    let (charsets, attachments) = (json("charsets"), json("attachment-info"));
    let text = |name: &str| {
        let decoder = charsets[name].as_str().and_then(|charset| charset_decoder(charset.as_bytes()));
        fields
            .get(name)
            .map(|bytes| decoder.map_or_else(|| String::from_utf8_lossy(bytes).into(), |decode| decode(bytes)))
    };
    let mut mail = match fields.get("email") {
        Some(raw) => Mail::parse(raw),
        None => {
            let mut mail =
                Mail::parse(format!("{}\r\n\r\n", text("headers").unwrap_or_default().trim_end()).as_bytes());
            mail.set_body(text("text").as_deref(), text("html").as_deref());
            let file = |(field, name, content): (String, String, Bytes)| {
                let (media_type, id) = (
                    attachments[&field]["type"].as_str().unwrap_or_default(),
                    attachments[&field]["content-id"].as_str(),
                );
                let is_inline = id.zip(text("html")).is_some_and(|(id, html)| html.contains(&format!("cid:{id}")));
                mail::is_meant(media_type, is_inline, content.len()).then(|| File {
                    name,
                    source: Source::Here(content),
                    is_speech: false,
                })
            };
            mail.files = uploads.into_iter().filter_map(file).collect();
            mail
        }
    };
    mail.is_bounce |= json("envelope")["from"].as_str().is_some_and(|from| matches!(from, "" | "<>"));
    Ok(mail.with_proof(Proof::SendGrid(text("dkim").unwrap_or_default())))
}

impl SendGrid {
    pub(super) async fn send(&self, mail: &Composed<'_>) -> Attempt<()> {
        let cc: Vec<_> = mail.cc.iter().map(|address| json!({"email": address})).collect();
        let fields = json!({
            "personalizations": [http::without_nulls(json!({"to": [{"email": mail.to}], "cc": cc.first().map(|_| &cc)}))],
            "from": http::without_nulls(json!({"email": mail.mailbox.from_address, "name": mail.mailbox.from_name})),
            "reply_to": {"email": mail.mailbox.address},
            "subject": mail.subject,
            "content": [{"type": "text/plain", "value": mail.text}, {"type": "text/html", "value": mail.html}],
            "headers": mail.headers(),
            "tracking_settings": {"click_tracking": {"enable": false}, "open_tracking": {"enable": false}},
        });
        self.call(self.http.post(format!("{}/v3/mail/send", self.url)).json(&fields)).await
    }

    pub(super) async fn check(&self) -> Attempt<()> {
        self.call(self.http.get(format!("{}/v3/scopes", self.url))).await
    }

    async fn call(&self, request: RequestBuilder) -> Attempt<()> {
        let answer = http::call(request.bearer_auth(&self.key)).await?;
        if answer.status.is_success() {
            Ok(())
        } else {
            Err(answer.failure("SendGrid", &answer.body["errors"][0]["message"]))
        }
    }
}
