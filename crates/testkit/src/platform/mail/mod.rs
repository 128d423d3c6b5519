//! Mail: Resend, SendGrid, and an SMTP server. A [`Post`](super::Post) is a sent mail: its `chat` is the recipient, its `id`
//! its `Message-ID`, and its `thread` the id in `In-Reply-To`. Its `raw` has `cc`, `subject`, `html` and `headers`.

mod resend;
mod sendgrid;
mod smtp;

use base64::prelude::*;
pub use resend::FakeResend;
pub use sendgrid::FakeSendGrid;
use serde_json::Value;
pub use smtp::FakeSmtp;

use super::{Post, string};

/// The agent's address.
pub const AGENT: &str = "agent@switchboard.test";

/// A mail that someone sends the agent.
#[derive(Debug, Clone)]
#[must_use]
pub struct Mail {
    /// Its `Message-ID`, without brackets.
    pub id: String,
    /// The address in `From`.
    pub from: String,
    /// The domain whose DKIM signature the receiver finds good.
    pub signer: Option<String>,
    /// The envelope's sender.
    pub return_path: String,
    /// What the sender wrote, from the top down.
    pub headers: Vec<(String, String)>,
    /// Its body, in `charset`.
    pub body: Vec<u8>,
    /// Its body's character set.
    pub charset: &'static str,
    /// Whether its body is HTML.
    pub is_html: bool,
    /// The name and the content of each attachment.
    pub files: Vec<(String, Vec<u8>)>,
}

impl Mail {
    /// Plain text to the agent alone, signed by the sender's domain.
    pub fn new(from: &str, text: &str) -> Self {
        let id = format!("{:x}@client.test", fastrand::u64(..));
        let headers = [
            ("From", format!("Someone <{from}>")),
            ("To", AGENT.into()),
            ("Subject", "Question".into()),
            ("Message-ID", format!("<{id}>")),
        ];
        Self {
            id,
            from: from.into(),
            signer: from.rsplit('@').next().map(Into::into),
            return_path: from.into(),
            headers: headers.map(|(name, value)| (name.into(), value)).into(),
            body: text.into(),
            charset: "utf-8",
            is_html: false,
            files: Vec::new(),
        }
    }

    /// Sets a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(its, _)| its != name);
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Makes it a reply, from a program that sends no `References`.
    pub fn replying_to(self, id: &str) -> Self {
        self.header("In-Reply-To", format!("<{id}>"))
    }

    /// Adds an attachment.
    pub fn attach(mut self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.into(), content.into()));
        self
    }

    /// The mail as it lies in a mailbox, under the receiver's verdict.
    pub fn delivered(&self) -> Vec<u8> {
        self.mime(&self.delivered_headers())
    }

    fn delivered_headers(&self) -> Vec<(String, String)> {
        let dkim = self.signer.as_ref().map_or("none".into(), |domain| format!("pass header.i=@{domain}"));
        let results = format!("mx.test; spf=pass (allowed) smtp.mailfrom={}; dkim={dkim}", self.return_path);
        let added =
            [("Return-Path".into(), format!("<{}>", self.return_path)), ("Authentication-Results".into(), results)];
        [&added[..], &self.headers].concat()
    }

    fn mime(&self, headers: &[(String, String)]) -> Vec<u8> {
        let part = |head: String, content: &[u8]| {
            let lines: Vec<_> = content.chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect();
            format!("--part\r\n{head}\r\nContent-Transfer-Encoding: base64\r\n\r\n{}\r\n", lines.join("\r\n"))
        };
        let body = part(
            format!("Content-Type: text/{}; charset={}", if self.is_html { "html" } else { "plain" }, self.charset),
            &self.body,
        );
        let head = |name| {
            format!("Content-Type: application/octet-stream\r\nContent-Disposition: attachment; filename=\"{name}\"")
        };
        let files: String = self.files.iter().map(|(name, content)| part(head(name), content)).collect();
        format!(
            "{}MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=part\r\n\r\n{body}{files}--part--\r\n",
            header_block(headers)
        )
        .into()
    }
}

fn header_block(headers: &[(String, String)]) -> String {
    headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect()
}

/// A sent mail, or the rule that it breaks.
fn as_post(id: String, to: String, text: String, raw: Value) -> Result<Post, &'static str> {
    let headers = raw["headers"].as_object().into_iter().flat_map(|headers| headers.values());
    let is_one_line = |line: &Value| line.as_str().is_some_and(|line| !line.contains(['\r', '\n']));
    let rules = [
        (to.contains('@'), "it has no recipient"),
        (!string(&raw["subject"]).is_empty() && !text.is_empty(), "it has no subject or no text"),
        (headers.chain([&raw["subject"]]).all(is_one_line), "a header is not one line of text"),
        (string(&raw["headers"]["Auto-Submitted"]).starts_with("auto-"), "another program might answer it"),
    ];
    rules.into_iter().find(|(is_kept, _)| !is_kept).map_or(Ok(()), |(_, rule)| Err(rule))?;
    let thread = raw["headers"]["In-Reply-To"].as_str().map(|id| id.trim_matches(['<', '>']).into());
    Ok(Post { id: id.trim_matches(['<', '>']).into(), chat: to, thread, text, raw, ..Post::default() })
}
