//! The work on one event: who sent it, and what it leads to.

use std::time::Duration;

use switchboard_engine::{ErrorKind, Result};
use switchboard_store::{Tx, sql};

use super::Row;
use crate::{
    Channels, identity, notes, notice,
    platform::{Address, Content, Incoming, Meaning, Platform},
};

/// How long a stranger's hint lasts them.
const HINT_PERIOD: Duration = Duration::from_hours(24);

pub(super) struct Reading<'a> {
    pub(super) channels: &'a Channels,
    pub(super) platform: &'a dyn Platform,
    pub(super) row: &'a Row,
    /// The rows that were read: several for an album.
    pub(super) ids: Vec<i64>,
}

impl Reading<'_> {
    /// A refusal on the way, such as the engine's, is told to the sender.
    pub(super) async fn act_on(&self, meaning: Meaning) -> Result<()> {
        if let Meaning::Incoming(mut incoming) = meaning {
            self.follow_chain(&mut incoming).await?;
            return match self.hear(&incoming).await {
                Err(error) if error.is_refusal() && error.kind() != ErrorKind::Unavailable => {
                    self.reply(incoming.aside(), &notice::refused(&error.to_string())).await
                }
                done => done,
            };
        }
        let Some(mut tx) = self.close().await? else { return Ok(()) };
        match meaning {
            Meaning::Receipt(mark, receipt) => {
                self.channels.0.outbox.settle(&mut tx, &self.row.platform, &mark, receipt).await?
            }
            Meaning::Rejected(reason) => notes::report(&mut tx, &self.row.platform, &reason).await?,
            Meaning::Incoming(_) | Meaning::Nothing => {}
        }
        Ok(tx.commit().await?)
    }

    async fn hear(&self, incoming: &Incoming) -> Result<()> {
        if let Content::Message(message) = &incoming.content
            && let Some(token) = identity::token_in(&message.text)
        {
            return self.link(incoming, token).await;
        }
        let person = identity::person_of(self.channels.store(), &self.row.platform, &incoming.sender).await?;
        match (&incoming.content, person) {
            (Content::Message(message), None) if message.is_overheard => self.ignore().await,
            (_, None) => self.hint(incoming).await,
            (Content::Click(value), Some(person)) => self.click(incoming, &person, value).await,
            (Content::Message(message), Some(person)) => self.converse(incoming, &person, message).await,
        }
    }

    async fn link(&self, incoming: &Incoming, token: &str) -> Result<()> {
        let Some(mut tx) = self.close().await? else { return Ok(()) };
        match identity::redeem(&mut tx, &self.row.platform, &incoming.sender, token).await? {
            Some(person) => self.say(&mut tx, incoming.aside(), &notice::linked(&person.email)).await?,
            None => {
                let key = format!("bad-token:{}:{}", self.row.platform, incoming.sender.id);
                self.say_once(&mut tx, &key, Duration::from_mins(1), incoming.aside(), notice::BAD_TOKEN).await?;
            }
        }
        Ok(tx.commit().await?)
    }

    async fn hint(&self, incoming: &Incoming) -> Result<()> {
        let Some(mut tx) = self.close().await? else { return Ok(()) };
        let key = format!("hint:{}:{}", self.row.platform, incoming.sender.id);
        self.say_once(&mut tx, &key, HINT_PERIOD, incoming.aside(), notice::STRANGER).await?;
        Ok(tx.commit().await?)
    }

    pub(super) async fn reply(&self, address: &Address, text: &str) -> Result<()> {
        let Some(mut tx) = self.close().await? else { return Ok(()) };
        self.say(&mut tx, address, text).await?;
        Ok(tx.commit().await?)
    }

    pub(super) async fn ignore(&self) -> Result<()> {
        let Some(tx) = self.close().await? else { return Ok(()) };
        Ok(tx.commit().await?)
    }

    /// Begins the transaction that acts on the event, unless another node has acted on it.
    pub(super) async fn close(&self) -> Result<Option<Tx>> {
        let mut tx = self.channels.store().begin().await?;
        for id in &self.ids {
            let query = "UPDATE inbox SET due_at = NULL, payload = NULL WHERE id = $1 AND due_at IS NOT NULL";
            if sql!(query, id).execute(&mut tx).await? == 0 {
                return Ok(None);
            }
        }
        Ok(Some(tx))
    }

    pub(super) async fn say(&self, tx: &mut Tx, address: &Address, text: &str) -> Result<()> {
        self.channels.0.outbox.send(tx, address, text).await
    }

    pub(super) async fn say_once(
        &self,
        tx: &mut Tx,
        key: &str,
        period: Duration,
        address: &Address,
        text: &str,
    ) -> Result<()> {
        if notes::once(tx, key, period).await? { self.say(tx, address, text).await } else { Ok(()) }
    }
}
