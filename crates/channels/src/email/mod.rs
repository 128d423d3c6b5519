//! Mail. It comes from Resend, SendGrid or an IMAP mailbox, and leaves by Resend, SendGrid or SMTP, in any pairing.

mod compose;
mod dkim;
mod imap;
mod mail;
mod mailbox;
mod quotes;
mod resend;
mod sendgrid;
mod server;
mod smtp;
mod verdict;

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::*;
use bytes::Bytes;
use compose::Composed;
use mail::{Mail, Proof};
use mailbox::{Mailbox, Target};
use resend::Resend;
use sendgrid::SendGrid;
use serde::{Deserialize, Serialize};
use server::Server;
use switchboard_engine::{Error, Result, new_id, text};

use crate::{
    connections::Values,
    inbox::Intake,
    platform::{
        Address, Attempt, Connected, Event, Failure, Field, Found, Kind, Meaning, Outgoing, Platform, Received, Sender,
        Webhook,
    },
};

const ADDRESS: &str = "EMAIL_AGENT_ADDRESS";
const FROM: &str = "EMAIL_FROM";
const ALLOWED_DOMAINS: &str = "EMAIL_ALLOWED_DOMAINS";
const WEBHOOK_SECRET: &str = "EMAIL_INBOUND_WEBHOOK_SECRET";
const RECEIVER: &str = "EMAIL_AUTHSERV_ID";
const DNS_SERVER: &str = "EMAIL_DNS_SERVER";
const RESEND_KEY: &str = "RESEND_API_KEY";
const RESEND_URL: &str = "RESEND_API_URL";
const SENDGRID_KEY: &str = "SENDGRID_API_KEY";
const SENDGRID_PUBLIC_KEY: &str = "SENDGRID_WEBHOOK_PUBLIC_KEY";
const SENDGRID_URL: &str = "SENDGRID_API_URL";
const SMTP_URL: &str = "SMTP_URL";
const IMAP_URL: &str = "IMAP_URL";

pub(crate) static KIND: Kind = Kind {
    name: "email",
    title: "Email",
    fields: &[
        Field::plain(ADDRESS, "Agent's address", "Where people write"),
        Field::plain(FROM, "From", "Optional, such as Dispatch <agent@example.com>"),
        Field::plain(ALLOWED_DOMAINS, "Allowed domains", "Optional: only these may write, or be copied on a reply"),
        Field::secret(RESEND_KEY, "Resend API key", "With full access, to read received mail"),
        Field::secret(SENDGRID_KEY, "SendGrid API key", "With the Mail Send permission"),
        Field::secret(
            WEBHOOK_SECRET,
            "Webhook secret",
            "Resend's signing secret, or the password in the URL given to SendGrid",
        ),
        Field::plain(
            SENDGRID_PUBLIC_KEY,
            "SendGrid public key",
            "Optional: of a signature policy, in place of the password",
        ),
        Field::secret(SMTP_URL, "SMTP URL", "smtps://USER:PASSWORD@HOST"),
        Field::secret(IMAP_URL, "IMAP URL", "imaps://USER:PASSWORD@HOST"),
        Field::plain(RECEIVER, "Receiving server", "Optional, with Resend: its name in Authentication-Results"),
    ],
    operator_settings: &[RESEND_URL, SENDGRID_URL, DNS_SERVER],
    connect,
    render: |markdown| vec![markdown.into()],
    destination,
    sender_budget: Some(20),
};

struct Email {
    mailbox: Mailbox,
    outlet: Outlet,
    /// Also needed to read, when mail leaves by SMTP.
    resend: Option<Arc<Resend>>,
    imap: Option<Server>,
    /// Set with `imap`.
    dkim: Option<dkim::Verifier>,
    webhook_secret: Option<String>,
    sendgrid_public_key: Option<Vec<u8>>,
}

/// How mail leaves.
enum Outlet {
    Smtp(Server),
    Resend(Arc<Resend>),
    SendGrid(SendGrid),
}

/// How a mail came. It is the first line of its payload in the inbox.
#[derive(Serialize, Deserialize)]
enum Origin {
    /// The rest is the mail.
    Mailbox,
    /// The mail has this id.
    Resend(String),
    /// The rest is a form with this content type.
    SendGrid(String),
}

impl Origin {
    fn label(&self, rest: &[u8]) -> Vec<u8> {
        [serde_json::json!(self).to_string().as_bytes(), b"\n", rest].concat()
    }
}

fn connect(values: &Values, http: &reqwest::Client) -> Result<Connected> {
    let Some(address) = values.get(ADDRESS) else { return Ok(None) };
    let (own_name, address) = named_address(ADDRESS, &address)?;
    let from = values.get(FROM).map(|from| named_address(FROM, &from)).transpose()?;
    let (from_name, from_address) = from.unwrap_or_else(|| (own_name, address.clone()));
    let mailbox = Mailbox {
        address,
        from_name,
        from_address,
        allowed_domains: values.list(ALLOWED_DOMAINS),
        receiver: values.get(RECEIVER),
    };

    let (url, http) = (values.url(RESEND_URL, "https://api.resend.com")?, http.clone());
    let resend = values.get(RESEND_KEY).map(|key| Arc::new(Resend { http: http.clone(), url, key }));
    let outlet = match (values.get(SMTP_URL), resend.clone(), values.get(SENDGRID_KEY)) {
        (Some(url), ..) => Outlet::Smtp(Server::parse(SMTP_URL, &url, "smtp", (587, 465))?),
        (_, Some(resend), _) => Outlet::Resend(resend),
        (.., Some(key)) => {
            Outlet::SendGrid(SendGrid { http, url: values.url(SENDGRID_URL, "https://api.sendgrid.com")?, key })
        }
        _ => return Err(Error::invalid(format!("mail also needs {RESEND_KEY}, {SENDGRID_KEY} or {SMTP_URL}"))),
    };
    let imap = values.get(IMAP_URL).map(|url| Server::parse(IMAP_URL, &url, "imap", (143, 993))).transpose()?;
    let dkim = imap.as_ref().map(|_| dkim::Verifier::new(values.get(DNS_SERVER).as_deref())).transpose()?;
    let public_key = values.get(SENDGRID_PUBLIC_KEY).map(|key| BASE64_STANDARD.decode(key)).transpose();
    Ok(Some(Arc::new(Email {
        mailbox,
        outlet,
        resend,
        imap,
        dkim,
        webhook_secret: values.get(WEBHOOK_SECRET),
        sendgrid_public_key: public_key
            .map_err(|_| Error::invalid(format!("{SENDGRID_PUBLIC_KEY} must be base64, as SendGrid gives it")))?,
    })))
}

/// Reads `ada@example.com` or `Ada <ada@example.com>`.
fn named_address(what: &str, text: &str) -> Result<(Option<String>, String)> {
    let (name, address) = text.strip_suffix('>').and_then(|text| text.rsplit_once('<')).unwrap_or(("", text));
    let name = Some(text::one_line(&name.replace(['"', '\\'], ""), 100)).filter(|name| !name.is_empty());
    let address = mail::plain_address(address.trim());
    Ok((name, address.ok_or_else(|| Error::invalid(format!("{what} must be one address, such as agent@example.com")))?))
}

/// Each mail to it begins a thread.
fn destination(text: &str) -> Result<Address> {
    Ok(Address::new(&KIND, &new_id(), Target { to: named_address("a mail destination", text)?.1, ..Target::default() }))
}

impl Email {
    fn resend(&self) -> Attempt<&Resend> {
        self.resend
            .as_deref()
            .ok_or_else(|| Failure::Unavailable(format!("reading mail from Resend needs {RESEND_KEY}")))
    }

    /// A mail from a mailbox, with this server's own verdict on it.
    async fn checked(&self, raw: &[u8]) -> Attempt<Mail> {
        let verifier =
            self.dkim.as_ref().ok_or_else(|| Failure::Unavailable(format!("{IMAP_URL} is no longer set")))?;
        let mail = Mail::parse(raw);
        let is_signed = match self.mailbox.sender(&mail) {
            Ok(from) => verifier.is_signed_by(mail::domain_of(from), raw).await?,
            Err(_) => false,
        };
        Ok(mail.with_proof(Proof::Checked(is_signed)))
    }
}

#[async_trait]
impl Platform for Email {
    async fn receive(&self, webhook: &Webhook) -> Result<Received> {
        let secret = || self.webhook_secret.as_ref().ok_or_else(|| Webhook::needs(WEBHOOK_SECRET));
        if !webhook.header("svix-signature").is_empty() {
            let event = |(id, from): (String, String)| Event::new(id.clone(), from, Origin::Resend(id).label(b""));
            return Ok(Received::Events(resend::announced(webhook, secret()?)?.map(event).into_iter().collect()));
        }
        match &self.sendgrid_public_key {
            Some(key) => sendgrid::verify_signature(webhook, key)?,
            None => sendgrid::verify_secret(webhook, secret()?)?,
        }
        let content_type = webhook.header("content-type");
        let mail = sendgrid::parse(content_type, webhook.body.clone()).await;
        let mail = mail.map_err(|error| Error::invalid(format!("the body is not Inbound Parse's form: {error}")))?;
        Ok(Received::Events(
            mail.into_event(Origin::SendGrid(content_type.into()).label(&webhook.body)).into_iter().collect(),
        ))
    }

    fn listens(&self) -> bool {
        self.imap.is_some()
    }

    async fn listen(&self, intake: &Intake) -> Attempt<()> {
        let Some(server) = &self.imap else { return Ok(()) };
        imap::listen(server, intake).await
    }

    async fn read(&self, payload: Bytes) -> Attempt<Meaning> {
        let start = payload.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let mail = match serde_json::from_slice(&payload[..start])? {
            Origin::Mailbox => self.checked(&payload[start..]).await?,
            Origin::Resend(id) => self.resend()?.fetch(&id).await?,
            Origin::SendGrid(content_type) => {
                let mail = sendgrid::parse(&content_type, payload.slice(start..)).await;
                mail.map_err(|error| Failure::Refused(error.to_string()))?
            }
        };
        let (from, is_automatic) = (mail.from.clone().unwrap_or_default(), mail.is_automatic());
        Ok(match self.mailbox.understand(mail) {
            Ok(incoming) => Some(incoming).into(),
            Err(_) if is_automatic => Meaning::Nothing,
            Err(reason) => Meaning::Rejected(format!("a mail from {from} was ignored: {reason}")),
        })
    }

    fn claimed_sender(&self, lane: &str) -> Option<(Sender, Address)> {
        let from = named_address("", lane).ok()?.1;
        let target =
            Target { to: from.clone(), subject: Some("Your mail could not be read".into()), ..Target::default() };
        self.mailbox.is_allowed(&from).then(|| (mailbox::sender_at(from), Address::new(&KIND, &new_id(), target)))
    }

    fn reaches(&self, message: &Address, sender: &Address) -> bool {
        let (Ok(message), Ok(sender)) = (message.target::<Target>(), sender.target::<Target>()) else { return false };
        message.to == sender.to || message.cc.contains(&sender.to)
    }

    async fn download(&self, locator: &str) -> Attempt<Bytes> {
        self.resend()?.download(locator).await
    }

    async fn send(&self, message: &Outgoing) -> Attempt<String> {
        let mail = Composed::new(&self.mailbox, message)?;
        match &self.outlet {
            Outlet::Resend(resend) => return resend.send(&mail, &message.mark).await,
            Outlet::SendGrid(sendgrid) => sendgrid.send(&mail).await?,
            Outlet::Smtp(server) => smtp::send(server, &self.mailbox.from_address, Some(&mail)).await?,
        }
        Ok(mail.id)
    }

    async fn find(&self, _: &Outgoing) -> Attempt<Found> {
        Ok(if matches!(self.outlet, Outlet::Resend(_)) { Found::SafeToSend } else { Found::CannotTell })
    }

    async fn check(&self) -> Attempt<String> {
        let outlet = match &self.outlet {
            Outlet::Resend(resend) => resend.get("emails/receiving?limit=1").await.map(|_| "Resend")?,
            Outlet::SendGrid(sendgrid) => sendgrid.check().await.map(|()| "SendGrid")?,
            Outlet::Smtp(server) => smtp::send(server, &self.mailbox.from_address, None).await.map(|()| "SMTP")?,
        };
        let inlet = match &self.imap {
            Some(server) => imap::open(server).await.map(|_| "IMAP")?,
            None if self.webhook_secret.is_some() || self.sendgrid_public_key.is_some() => "the webhook",
            None => {
                return Err(Failure::Refused(format!(
                    "{outlet} can send, but receiving needs {WEBHOOK_SECRET} or {IMAP_URL}"
                )));
            }
        };
        Ok(format!("Mail for {} comes by {inlet}, and leaves by {outlet}.", self.mailbox.address))
    }
}
