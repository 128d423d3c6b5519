//! WhatsApp, by Meta's Cloud API.

mod errors;
mod events;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use events::{Heard, Target};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use switchboard_engine::{Error, Result, secret::hmac_sha256, text};

use crate::{
    connections::Values,
    markdown::{self, Dialect, Mark},
    platform::{
        Address, Attempt, Connected, Failure, Field, Kind, Meaning, Outgoing, Platform, Receipt, Received, Webhook,
        http,
    },
};

const ACCESS_TOKEN: &str = "WHATSAPP_ACCESS_TOKEN";
const PHONE_NUMBER_ID: &str = "WHATSAPP_PHONE_NUMBER_ID";
const APP_SECRET: &str = "WHATSAPP_APP_SECRET";
const VERIFY_TOKEN: &str = "WHATSAPP_VERIFY_TOKEN";
const TEMPLATE: &str = "WHATSAPP_TEMPLATE";
const API_URL: &str = "WHATSAPP_API_URL";

/// UTF-16 units in a message that has buttons. A longer question is answered by its words.
const BUTTON_BODY: usize = 1_024;
/// Bytes of a message that go into a template, which has room for 1,024 characters in all.
const TEMPLATE_BYTES: usize = 800;

/// WhatsApp has no escapes, and no labels for links.
pub(crate) const DIALECT: Dialect = Dialect {
    wrap: |mark, text| {
        if let Mark::Link(_) = mark { markdown::wrap_plainly(mark, text) } else { markdown::wrap_in_signs(mark) }
    },
    escape: |text, is_code| if is_code { markdown::unfence(text) } else { text.into() },
    limit: 4_096,
};

pub(crate) static KIND: Kind = Kind {
    name: "whatsapp",
    title: "WhatsApp",
    fields: &[
        Field::secret(ACCESS_TOKEN, "Access token", "A system user's permanent token"),
        Field::plain(PHONE_NUMBER_ID, "Phone number ID", "Under WhatsApp → API Setup. It is not the number itself"),
        Field::secret(APP_SECRET, "App secret", "Under App settings → Basic"),
        Field::secret(VERIFY_TOKEN, "Verify token", "Any text. Give Meta the same with the webhook URL"),
        Field::plain(
            TEMPLATE,
            "Template",
            "Optional: NAME:LANGUAGE of a template with one variable, for after the 24-hour window",
        ),
    ],
    operator_settings: &[API_URL],
    connect,
    render: |markdown| DIALECT.render(markdown),
    destination,
    sender_budget: None,
};

struct WhatsApp {
    http: reqwest::Client,
    url: String,
    token: String,
    own_id: String,
    app_secret: Option<String>,
    verify_token: Option<String>,
    template: Option<String>,
}

fn connect(values: &Values, http: &reqwest::Client) -> Result<Connected> {
    let Some(token) = values.get(ACCESS_TOKEN) else { return Ok(None) };
    Ok(Some(Arc::new(WhatsApp {
        http: http.clone(),
        url: values.url(API_URL, "https://graph.facebook.com/v25.0")?,
        token,
        own_id: values
            .get(PHONE_NUMBER_ID)
            .ok_or_else(|| Error::invalid(format!("WhatsApp also needs {PHONE_NUMBER_ID}")))?,
        app_secret: values.get(APP_SECRET),
        verify_token: values.get(VERIFY_TOKEN),
        template: values.get(TEMPLATE),
    })))
}

fn destination(text: &str) -> Result<Address> {
    let number = text.replace([' ', '-', '(', ')', '+'], "");
    if (7..=15).contains(&number.len()) && !number.starts_with('0') && number.bytes().all(|it| it.is_ascii_digit()) {
        // Without the plus, Meta may put the sender's own country code in front.
        return Ok(Address::new(&KIND, &number, Target { phone: Some(format!("+{number}")), ..Target::default() }));
    }
    if text
        .split_once('.')
        .is_some_and(|(country, _)| country.len() == 2 && country.bytes().all(|it| it.is_ascii_uppercase()))
    {
        return Ok(Address::new(&KIND, text, Target { user_id: Some(text.into()), ..Target::default() }));
    }
    Err(Error::invalid("a WhatsApp destination is a number with its country code, or a user's id such as US.1349"))
}

impl WhatsApp {
    async fn get(&self, id: &str) -> Attempt<Value> {
        Self::result(self.call(self.http.get(format!("{}/{id}", self.url))).await?)
    }

    async fn post(&self, mut fields: Value) -> Attempt<http::Answer> {
        fields["messaging_product"] = "whatsapp".into();
        self.call(self.http.post(format!("{}/{}/messages", self.url, self.own_id)).json(&http::without_nulls(fields)))
            .await
    }

    async fn call(&self, request: RequestBuilder) -> Attempt<http::Answer> {
        http::call(request.bearer_auth(&self.token)).await
    }

    fn result(answer: http::Answer) -> Attempt<Value> {
        if answer.status.is_success() && answer.body["error"].is_null() {
            Ok(answer.body)
        } else {
            Err(errors::failure(&answer))
        }
    }

    /// An id in `to` is accepted and never delivered.
    async fn send_as(&self, message: &Outgoing, (kind, content): (&str, Value)) -> Attempt<http::Answer> {
        let Target { phone, user_id, .. } = message.address.target()?;
        self.post(json!({
            "recipient_type": "individual", "to": phone, "recipient": user_id.filter(|_| phone.is_none()),
            "type": kind, kind: content, "biz_opaque_callback_data": message.mark,
        }))
        .await
    }

    /// Only a template can reach someone who has not written for 24 hours. Its variable takes one line.
    fn as_template(&self, message: &Outgoing) -> Option<(&'static str, Value)> {
        let template = self.template.as_deref()?;
        let (name, language) = template.split_once(':').unwrap_or((template, "en_US"));
        let body = json!({"type": "body", "parameters": [{"type": "text", "text": text::one_line(&message.body, TEMPLATE_BYTES)}]});
        Some(("template", json!({"name": name, "language": {"code": language}, "components": [body]})))
    }
}

fn as_usual(message: &Outgoing) -> (&'static str, Value) {
    if message.question.is_none() || message.body.encode_utf16().count() > BUTTON_BODY {
        return ("text", json!({"body": message.body, "preview_url": false}));
    }
    let buttons =
        message.buttons().into_iter().map(|it| json!({"type": "reply", "reply": {"id": it.value, "title": it.label}}));
    (
        "interactive",
        json!({"type": "button", "body": {"text": message.body}, "action": {"buttons": buttons.collect::<Vec<_>>()}}),
    )
}

#[async_trait]
impl Platform for WhatsApp {
    async fn receive(&self, webhook: &Webhook) -> Result<Received> {
        if let Some(query) = &webhook.handshake {
            let field =
                |name| url::form_urlencoded::parse(query.as_bytes()).find(|(its, _)| its == name).unwrap_or_default().1;
            let token = self.verify_token.as_ref().ok_or_else(|| Webhook::needs(VERIFY_TOKEN))?;
            Webhook::verify([&*field("hub.verify_token")], token, VERIFY_TOKEN).map_err(Error::forbidden)?;
            if field("hub.mode") != "subscribe" {
                return Err(Error::invalid("hub.mode must be subscribe"));
            }
            return Ok(Received::Challenge(field("hub.challenge").into()));
        }
        let secret = self.app_secret.as_ref().ok_or_else(|| Webhook::needs(APP_SECRET))?;
        let signature = format!("sha256={}", hex::encode(hmac_sha256(secret.as_bytes(), &[&webhook.body])));
        Webhook::verify([webhook.header("x-hub-signature-256")], &signature, APP_SECRET)?;
        Ok(Received::Events(events::pick(&self.own_id, &Webhook::parse(&webhook.body)?)))
    }

    async fn read(&self, payload: Bytes) -> Attempt<Meaning> {
        Ok(match serde_json::from_slice(&payload)? {
            Heard::Message { sender, name, message } => {
                Some(events::understand(&self.own_id, sender, name, &message)).into()
            }
            Heard::Receipt { mark, error: None } => Meaning::Receipt(mark, Receipt::Arrived),
            Heard::Receipt { mark, error: Some(error) } => {
                let has_fallback = errors::is_window_closed(&error) && self.template.is_some();
                Meaning::Receipt(mark, Receipt::Failed { cause: errors::describe(&error), has_fallback })
            }
        })
    }

    async fn download(&self, locator: &str) -> Attempt<Bytes> {
        let media = self.get(locator).await?;
        http::download(self.http.get(media["url"].as_str().unwrap_or_default()).bearer_auth(&self.token)).await
    }

    async fn send(&self, message: &Outgoing) -> Attempt<String> {
        let first = message.is_fallback.then(|| self.as_template(message)).flatten();
        let mut answer = self.send_as(message, first.unwrap_or_else(|| as_usual(message))).await?;
        if errors::is_window_closed(&answer.body["error"])
            && let Some(template) = self.as_template(message)
        {
            answer = self.send_as(message, template).await?;
        }
        let id = Self::result(answer)?["messages"][0]["id"].as_str().map(Into::into);
        id.ok_or_else(|| Failure::Unknown("WhatsApp answered with no message id".into()))
    }

    /// The sign lasts 25 seconds, or until a message is sent. It also marks theirs as read.
    async fn show_thinking(&self, address: &Address, is_on: bool) -> Attempt<Option<Duration>> {
        if is_on {
            let fields = json!({"status": "read", "message_id": address.target["message_id"], "typing_indicator": {"type": "text"}});
            Self::result(self.post(fields).await?)?;
        }
        Ok(Some(Duration::from_secs(23)))
    }

    async fn check(&self) -> Attempt<String> {
        let number = self.get(&self.own_id).await?;
        let number = number["display_phone_number"].as_str().unwrap_or(&self.own_id);
        match (&self.app_secret, &self.verify_token) {
            (Some(_), Some(_)) => Ok(format!("Connected as {number}.")),
            _ => Err(Failure::Refused(format!(
                "{number} can send, but needs {APP_SECRET} and {VERIFY_TOKEN} to receive"
            ))),
        }
    }
}
