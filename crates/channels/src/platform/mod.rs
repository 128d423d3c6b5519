//! What the inbox and the outbox need from a platform.

mod failure;
pub(crate) mod http;
mod message;
mod webhook;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
pub(crate) use failure::{Attempt, Failure};
pub(crate) use message::{
    Address, Button, Content, Event, File, Incoming, Meaning, Message, Outgoing, Receipt, Sender, Source,
};
use schemars::JsonSchema;
use serde::Serialize;
use switchboard_engine::{Error, Result};
pub(crate) use webhook::Received;
pub use webhook::Webhook;

use crate::{connections::Values, email, inbox::Intake, slack, telegram, whatsapp};

/// Every platform.
pub(crate) static KINDS: [&Kind; 4] = [&slack::KIND, &email::KIND, &telegram::KIND, &whatsapp::KIND];

/// What is known of a platform before it has credentials.
pub(crate) struct Kind {
    /// Its name in routes, and the surface of its runs.
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) fields: &'static [Field],
    /// Settings that only the environment gives, such as where its APIs are.
    pub(crate) operator_settings: &'static [&'static str],
    pub(crate) connect: fn(&Values, &reqwest::Client) -> Result<Connected>,
    /// Turns Markdown into the bodies of messages that fit.
    pub(crate) render: fn(&str) -> Vec<String>,
    /// Reads a channel, a chat, a number or an address, as an admin writes it.
    pub(crate) destination: fn(&str) -> Result<Address>,
    /// Messages in an hour from one sender, in all their conversations. With none, the limit is by conversation.
    pub(crate) sender_budget: Option<u32>,
}

/// `None` while a platform's credentials are not set.
pub(crate) type Connected = Option<Arc<dyn Platform>>;

/// One of a platform's settings.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    label: &'static str,
    hint: &'static str,
    pub(crate) is_secret: bool,
}

impl Field {
    pub(crate) const fn secret(name: &'static str, label: &'static str, hint: &'static str) -> Self {
        Self { name, label, hint, is_secret: true }
    }

    pub(crate) const fn plain(name: &'static str, label: &'static str, hint: &'static str) -> Self {
        Self { name, label, hint, is_secret: false }
    }
}

impl Kind {
    pub(crate) fn named(name: &str) -> Result<&'static Self> {
        KINDS.into_iter().find(|kind| kind.name == name).ok_or_else(|| {
            let known = KINDS.map(|kind| kind.name).join(", ");
            Error::not_found(format!("there is no platform {name:?}; the platforms are {known}"))
        })
    }
}

/// A connected platform.
#[async_trait]
pub(crate) trait Platform: Send + Sync {
    /// Checks who sent a webhook, and picks out the events to keep. It calls nobody: the answer is due at once.
    async fn receive(&self, webhook: &Webhook) -> Result<Received>;

    /// Whether it delivers over a connection that this server opens.
    fn listens(&self) -> bool {
        false
    }

    /// Keeps that connection open until it fails, and acknowledges only what `intake` has accepted.
    async fn listen(&self, _intake: &Intake) -> Attempt<()> {
        Ok(())
    }

    /// Makes sense of an event that was committed. It may be asked more than once.
    async fn read(&self, payload: Bytes) -> Attempt<Meaning>;

    /// Who an event in this lane says it is from, and where to tell them that it could not be read. Nothing is proved.
    fn claimed_sender(&self, _lane: &str) -> Option<(Sender, Address)> {
        None
    }

    /// Whether a message to the first address reaches the person whom the second one answers. Only a platform on which a
    /// sender can name a message that they never got has to say no.
    fn reaches(&self, _message: &Address, _sender: &Address) -> bool {
        true
    }

    /// Fetches a file by its [`Source::Remote`] locator.
    async fn download(&self, locator: &str) -> Attempt<Bytes>;

    /// What others wrote in the conversation before this message, since the time `after`.
    async fn earlier_messages(&self, _incoming: &Incoming, _after: Option<i64>) -> Attempt<Option<String>> {
        Ok(None)
    }

    /// Sends one message, and returns the platform's id for it.
    async fn send(&self, message: &Outgoing) -> Attempt<String>;

    /// Says what became of a send whose outcome is unknown.
    async fn find(&self, _message: &Outgoing) -> Attempt<Found> {
        Ok(Found::CannotTell)
    }

    /// Shows or hides a sign that the agent is at work. Returns how soon to show it again, if ever.
    async fn show_thinking(&self, _address: &Address, _is_on: bool) -> Attempt<Option<Duration>> {
        Ok(None)
    }

    /// Whether a message to this address can be a draft that grows.
    fn can_stream(&self, _address: &Address) -> bool {
        false
    }

    /// Adds Markdown to a draft.
    async fn extend_draft(&self, _draft_id: &str, _text: &str) -> Attempt<()> {
        Ok(())
    }

    /// Tells the platform where to deliver, and says what was done.
    async fn register(&self, _webhook_url: &str) -> Attempt<String> {
        Err(Failure::Refused("this platform takes its webhook URL in its own settings".into()))
    }

    /// Tries the credentials without sending anything, and says whose they are.
    async fn check(&self) -> Attempt<String>;
}

/// What became of a send.
pub(crate) enum Found {
    /// It arrived, and has this id.
    Sent(String),
    /// It is not there, but may still appear until this long after the send began.
    Absent(Duration),
    /// The platform will drop a copy.
    SafeToSend,
    CannotTell,
}
