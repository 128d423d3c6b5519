//! SendGrid.

use std::{ops::Deref, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{AGENT, Mail, as_post, header_block};
use crate::{
    client::{Answer, http},
    platform::{self, Fault, Record, hang_up, has_token, items, now, settings, string, webhook_url},
};

const KEY: &str = "SG.fake-key";
const PASSWORD: &str = "inbound-parse-password";

/// SendGrid, on a loopback port.
pub struct FakeSendGrid {
    url: String,
    record: Arc<Record>,
    _server: AbortOnDropHandle<()>,
}

impl Deref for FakeSendGrid {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl FakeSendGrid {
    /// An account with no mail.
    pub async fn start() -> Self {
        let ((listener, url), record) = (platform::bind().await, Arc::<Record>::default());
        let scopes = async |headers: HeaderMap| match has_token(&headers, KEY) {
            true => Json(json!({"scopes": ["mail.send"]})).into_response(),
            false => error(401, "authorization required"),
        };
        let routes = Router::new().route("/v3/mail/send", post(send)).route("/v3/scopes", get(scopes));
        Self { url, _server: platform::serve(listener, routes.with_state(Arc::clone(&record))), record }
    }

    /// The settings that connect a server here.
    pub fn env(&self) -> Vec<(String, String)> {
        settings([
            ("SENDGRID_API_URL", &self.url),
            ("SENDGRID_API_KEY", KEY),
            ("EMAIL_AGENT_ADDRESS", AGENT),
            ("EMAIL_INBOUND_WEBHOOK_SECRET", PASSWORD),
        ])
    }

    /// Posts a mail, in parts, to the server at `server_url`.
    pub async fn send(&self, server_url: &str, mail: &Mail) -> Answer {
        Answer::to(Self::request(server_url, Self::form(mail, false))).await
    }

    /// The request for a form, with the password.
    pub fn request(server_url: &str, form: Vec<u8>) -> RequestBuilder {
        Self::bare_request(server_url, form).basic_auth("inbound", Some(PASSWORD))
    }

    /// The request for a form, with no proof of its sender.
    pub fn bare_request(server_url: &str, form: Vec<u8>) -> RequestBuilder {
        http()
            .post(webhook_url(server_url, "email"))
            .header("content-type", "multipart/form-data; boundary=xYzZY")
            .body(form)
    }

    /// Inbound Parse's form: the mail as it came, or in parts that keep their character set. It adds no headers.
    pub fn form(mail: &Mail, is_raw: bool) -> Vec<u8> {
        let mut form = Vec::new();
        let mut add = |name: &str, content: &[u8]| {
            form.extend(
                [
                    format!("--xYzZY\r\nContent-Disposition: form-data; name={name}\r\n\r\n").as_bytes(),
                    content,
                    b"\r\n",
                ]
                .concat(),
            );
        };
        add(
            "\"dkim\"",
            mail.signer.as_ref().map_or("none".into(), |domain| format!("{{@{domain} : pass}}")).as_bytes(),
        );
        add("\"SPF\"", b"pass");
        add("\"envelope\"", json!({"to": [AGENT], "from": mail.return_path}).to_string().as_bytes());
        if is_raw {
            add("\"email\"", &mail.mime(&mail.headers));
        } else {
            let body = if mail.is_html { "html" } else { "text" };
            add("\"headers\"", header_block(&mail.headers).as_bytes());
            add("\"charsets\"", json!({"subject": "UTF-8", body: mail.charset}).to_string().as_bytes());
            add(&format!("\"{body}\""), &mail.body);
            for ((name, content), number) in mail.files.iter().zip(1..) {
                add(&format!("\"attachment{number}\"; filename=\"{name}\""), content);
            }
        }
        [form, b"--xYzZY--\r\n".into()].concat()
    }
}

fn error(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).expect("a status"), Json(json!({"errors": [{"message": message}]}))).into_response()
}

async fn send(record: State<Arc<Record>>, headers: HeaderMap, Json(fields): Json<Value>) -> Response {
    record.note_call("send", &fields);
    if !has_token(&headers, KEY) {
        return error(401, "authorization required");
    }
    let (people, content) = (&fields["personalizations"][0], &fields["content"]);
    let (to, cc) =
        (string(&people["to"][0]["email"]), items(&people["cc"]).map(|it| string(&it["email"])).collect::<Vec<_>>());
    let is_valid = content[0]["type"] == "text/plain"
        && people["cc"] != json!([])
        && !cc.contains(&to)
        && fields["from"]["email"].is_string();
    let raw =
        json!({"cc": cc, "subject": fields["subject"], "html": content[1]["value"], "headers": fields["headers"]});
    let post = as_post(string(&fields["headers"]["Message-ID"]), to, string(&content[0]["value"]), raw);
    let taken = match post.and_then(|post| is_valid.then_some(post).ok_or("its people or its parts are not valid")) {
        Ok(post) => record.take(post).await,
        Err(rule) => {
            record.refuse(rule);
            Err(Fault::Reject)
        }
    };
    match taken {
        Ok(()) => StatusCode::ACCEPTED.into_response(),
        Err(Fault::Drop(_)) => hang_up(),
        Err(Fault::Reject) => error(403, "the from address does not match a verified Sender Identity"),
        Err(Fault::RateLimit(seconds)) => {
            ([("x-ratelimit-reset", (now() + seconds + 1).to_string())], error(429, "too many requests"))
                .into_response()
        }
    }
}
