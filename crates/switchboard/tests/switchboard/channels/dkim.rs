//! Mail from a mailbox whose server adds no verdict. The mailbox and DNS are both on loopback.

use std::{collections::HashMap, sync::Arc};

use base64::prelude::*;
use mail_auth::{
    common::{crypto::Ed25519Key, headers::HeaderWriter},
    dkim::DkimSigner,
    hickory_resolver::proto::{
        op::{Message, ResponseCode},
        rr::{RData, Record, rdata::TXT},
    },
};
use parking_lot::Mutex;
use switchboard_testkit::{
    model::FakeModel,
    platform::mail::{AGENT, FakeSmtp, Mail},
    server::{OWNER, Server},
    wait::eventually,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, UdpSocket},
};

use super::{echo, said};
use crate::support::notes;

const HEADERS: [&str; 4] = ["From", "To", "Subject", "Message-ID"];

/// A resolver that knows one key, under every domain that it is published for.
pub(super) struct Dns {
    pub(super) address: String,
    key: Vec<u8>,
    /// By name. `None` is a server that fails.
    records: Arc<Mutex<HashMap<String, Option<String>>>>,
}

impl Dns {
    pub(super) async fn start() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let (address, key) = (socket.local_addr().unwrap().to_string(), Ed25519Key::generate_pkcs8().unwrap());
        let dns = Self { address, key, records: Arc::default() };
        let (records, mut packet) = (Arc::clone(&dns.records), [0; 1_500]);
        tokio::spawn(async move {
            while let Ok((length, from)) = socket.recv_from(&mut packet).await {
                let mut answer = Message::from_vec(&packet[..length]).unwrap().into_response();
                let name = answer.queries[0].name().clone();
                let known = records.lock().get(name.to_ascii().trim_end_matches('.')).cloned();
                match known {
                    Some(Some(text)) => {
                        answer.answers.push(Record::from_rdata(name, 0, RData::TXT(TXT::try_from(text).unwrap())))
                    }
                    Some(None) => answer.metadata.response_code = ResponseCode::ServFail,
                    None => answer.metadata.response_code = ResponseCode::NXDomain,
                }
                socket.send_to(&answer.to_vec().unwrap(), from).await.unwrap();
            }
        });
        dns.publish("example.test");
        dns
    }

    fn set(&self, name: &str, text: Option<&str>) {
        self.records.lock().insert(name.into(), text.map(Into::into));
    }

    fn publish(&self, domain: &str) {
        let key = BASE64_STANDARD.encode(Ed25519Key::from_pkcs8_der(&self.key).unwrap().public_key());
        self.set(&format!("mail._domainkey.{domain}"), Some(&format!("v=DKIM1; k=ed25519; p={key}")));
    }

    /// The mail under a signature, and under a verdict that the sender may as well have written.
    fn sign(&self, mail: &Mail, domain: &str, headers: &[&str]) -> String {
        let (raw, key) = (mail.delivered(), Ed25519Key::from_pkcs8_der(&self.key).unwrap());
        let signer = DkimSigner::from_key(key).domain(domain).selector("mail").headers(headers.iter().copied());
        signer.sign(&raw).unwrap().to_header() + str::from_utf8(&raw).unwrap()
    }

    pub(super) fn signed(&self, mail: &Mail, domain: &str) -> String {
        self.sign(mail, domain, &HEADERS)
    }
}

/// Serves a mailbox over as much of IMAP as the server uses, and returns its URL. The mails come after it was opened.
async fn mailbox(mails: Vec<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("imap://agent:long-password@{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (input, mut output) = listener.accept().await.unwrap().0.into_split();
        output.write_all(b"* OK ready\r\n").await.unwrap();
        let mut lines = BufReader::new(input).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let words: Vec<_> = line.split(' ').collect();
            let data = match words[1..] {
                ["EXAMINE", ..] => "* OK [UIDVALIDITY 1] ok\r\n* OK [UIDNEXT 1] ok\r\n".into(),
                ["CAPABILITY"] => "* CAPABILITY IMAP4rev1\r\n".into(),
                ["UID", "SEARCH", "UID", _] => {
                    format!("* SEARCH{}\r\n", (1..=mails.len()).map(|uid| format!(" {uid}")).collect::<String>())
                }
                ["UID", "FETCH", uid, ..] => {
                    let mail = &mails[uid.parse::<usize>().unwrap() - 1];
                    format!("* {uid} FETCH (UID {uid} BODY[]<0> {{{}}}\r\n{mail})\r\n", mail.len())
                }
                _ => String::new(),
            };
            output.write_all(format!("{data}{} OK done\r\n", words[0]).as_bytes()).await.unwrap();
        }
    });
    url
}

/// A server that reads `mails`, where the owner has an account by then.
async fn reading(mails: Vec<String>, dns: &Dns, smtp: &FakeSmtp, model: &FakeModel) -> Server {
    let settings = [("EMAIL_DNS_SERVER", &*dns.address), ("EMAIL_AGENT_ADDRESS", AGENT)];
    let mut server = notes().with_env(model.env()).with_env(smtp.env()).with_env(settings).started().await;
    server.owner().await;
    server.set_env("IMAP_URL", mailbox(mails).await);
    server.crash_and_restart().await;
    server
}

#[tokio::test]
async fn only_an_aligned_signature_over_what_counts_proves_a_sender() {
    let (dns, smtp, model) = (Dns::start().await, FakeSmtp::start().await, echo().await);
    dns.publish("evil.test");
    dns.publish("news.example.test");
    let forged = || Mail::new(OWNER, "forged");
    let good = || dns.signed(&forged(), "example.test");
    let mails = vec![
        String::from_utf8(forged().delivered()).unwrap(),
        dns.signed(&forged(), "evil.test"),
        // With no DMARC record, a subdomain may be anyone's.
        dns.signed(&forged(), "news.example.test"),
        good().replace("s=mail", "s=gone"),
        good().replace(&BASE64_STANDARD.encode("forged"), &BASE64_STANDARD.encode("edited")),
        good().replace("Subject: Question", "Subject: Another"),
        format!("Subject: Another\r\n{}", good()),
        format!("Cc: thief@evil.test\r\n{}", good()),
        dns.sign(&forged(), "example.test", &["To", "Subject"]),
        dns.signed(&Mail::new(OWNER, "real"), "example.test"),
        dns.sign(&Mail::new(OWNER, "no recipients"), "Example.test", &["From", "Subject"]),
    ];
    let server = reading(mails, &dns, &smtp, &model).await;
    smtp.wait_for_posts(2).await;
    let mut heard: Vec<_> = model.requests().iter().map(|request| said(request)).collect();
    heard.sort();
    assert_eq!(heard, ["no recipients", "real"]);
    eventually("nine refusals", async || (server.log().matches("no DKIM or DMARC pass").count() == 9).then_some(()))
        .await;
}

#[tokio::test]
async fn a_dmarc_record_says_whether_a_relative_may_sign() {
    for (record, answered) in [("v=DMARC1; p=reject", 2), ("v=DMARC1; p=reject; adkim=s", 1)] {
        let (dns, smtp, model) = (Dns::start().await, FakeSmtp::start().await, echo().await);
        dns.publish("news.example.test");
        dns.set("_dmarc.example.test", Some(record));
        let mails = ["news.example.test", "example.test"].map(|domain| dns.signed(&Mail::new(OWNER, domain), domain));
        let server = reading(mails.into(), &dns, &smtp, &model).await;
        smtp.wait_for_text("Re: example.test").await;
        smtp.wait_for_posts(answered).await;
        let refused = async || (server.log().matches("no DKIM or DMARC pass").count() == 2 - answered).then_some(());
        eventually("the verdicts", refused).await;
    }
}

#[tokio::test]
async fn a_mail_waits_while_dns_fails() {
    let (dns, smtp, model) = (Dns::start().await, FakeSmtp::start().await, echo().await);
    dns.set("mail._domainkey.example.test", None);
    let server = reading(vec![dns.signed(&Mail::new(OWNER, "patient"), "example.test")], &dns, &smtp, &model).await;
    eventually("a delay", async || server.log().contains("will be read later: DNS gave no answer").then_some(())).await;
    dns.publish("example.test");
    smtp.wait_for_text("Re: patient").await;
}
