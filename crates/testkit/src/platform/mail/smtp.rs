//! An SMTP server that can fail at the final dot.

use std::{io, ops::Deref, sync::Arc};

use mail_parser::MessageParser;
use serde_json::{Map, Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use tokio_util::task::AbortOnDropHandle;

use super::as_post;
use crate::platform::{self, Fault, Post, Record, settings, string};

/// `agent@switchboard.test` and `p/w`, as `AUTH PLAIN` sends them.
const LOGIN: &str = "AGFnZW50QHN3aXRjaGJvYXJkLnRlc3QAcC93";

/// An SMTP server on a loopback port. It knows no mailbox whose name begins with `nobody`.
pub struct FakeSmtp {
    url: String,
    record: Arc<Record>,
    _server: AbortOnDropHandle<()>,
}

impl Deref for FakeSmtp {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl FakeSmtp {
    /// A server that wants a login.
    pub async fn start() -> Self {
        let ((listener, url), record) = (platform::bind().await, Arc::<Record>::default());
        let shared = Arc::clone(&record);
        let server = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(converse(stream, Arc::clone(&shared)));
            }
        });
        Self {
            url: url.replace("http://", "smtp://agent@switchboard.test:p%2Fw@"),
            record,
            _server: AbortOnDropHandle::new(server),
        }
    }

    /// The setting that makes a server send here.
    pub fn env(&self) -> Vec<(String, String)> {
        settings([("SMTP_URL", &self.url)])
    }
}

async fn converse(stream: TcpStream, record: Arc<Record>) -> io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let (mut lines, mut is_known, mut recipients) = (BufReader::new(reader).lines(), false, Vec::new());
    writer.write_all(b"220 ready\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        let reply = match line.split([' ', ':']).next().unwrap_or_default() {
            "EHLO" => "250-hello\r\n250 AUTH PLAIN",
            "AUTH" if line.ends_with(LOGIN) => {
                is_known = true;
                "235 welcome"
            }
            "QUIT" => "221 bye",
            _ if !is_known => "535 sign in first",
            "MAIL" => "250 ok",
            "RCPT" if line.contains("<nobody") => "550 no such user",
            "RCPT" => {
                recipients.extend(line.split(['<', '>']).nth(1).map(String::from));
                "250 ok"
            }
            "DATA" => {
                writer.write_all(b"354 go on\r\n").await?;
                let mut data = String::new();
                loop {
                    match lines.next_line().await?.as_deref() {
                        None => return Ok(()),
                        Some(".") => break,
                        Some(line) => data.extend([line.strip_prefix('.').unwrap_or(line), "\r\n"]),
                    }
                }
                let post = read(&data, &recipients).map_err(|rule| record.refuse(rule));
                match record.take(post.map_err(|()| io::ErrorKind::InvalidData)?).await {
                    Ok(()) => "250 queued",
                    Err(Fault::Drop(_)) => return Ok(()),
                    Err(Fault::Reject) => "554 refused as spam",
                    Err(Fault::RateLimit(_)) => "451 slow down",
                }
            }
            _ => "502 unknown command",
        };
        writer.write_all(format!("{reply}\r\n").as_bytes()).await?;
    }
    Ok(())
}

fn read(data: &str, recipients: &[String]) -> Result<Post, &'static str> {
    let is_valid = data.is_ascii() && data.lines().all(|line| line.len() <= 998);
    let mail =
        MessageParser::default().parse(data).filter(|_| is_valid).ok_or("it is not 7-bit text in short lines")?;
    let unfold = |value: &str| Value::from(value.split_whitespace().collect::<Vec<_>>().join(" "));
    let headers: Map<_, _> = mail.headers_raw().map(|(name, value)| (name.into(), unfold(value))).collect();
    let (to, cc) = recipients.split_first().ok_or("it has no recipient")?;
    let raw = json!({"cc": cc, "subject": mail.subject(), "html": mail.body_html(0), "headers": headers});
    as_post(
        string(&raw["headers"]["Message-ID"]),
        to.clone(),
        mail.body_text(0).unwrap_or_default().replace("\r\n", "\n"),
        raw,
    )
}
