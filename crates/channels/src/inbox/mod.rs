//! Commits what a platform sent, and only then works on it.
//!
//! Reading an event has no effect until the transaction that closes its row. So a row needs no claim: after a crash, or
//! on two nodes at once, it is read twice and acted on once.

mod answer;
mod budget;
mod files;
mod turn;

use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use switchboard_engine::{Error, Result, text};
use switchboard_store::{Tx, sql};

use crate::{
    Channels, identity,
    lanes::Queue,
    notes, notice,
    platform::{Address, Content, Event, Failure, Incoming, Platform},
};

/// How long an event that cannot be read is tried.
const PATIENCE: Duration = Duration::from_hours(12);
/// How long a stranger's hint lasts them.
const HINT_PERIOD: Duration = Duration::from_hours(24);

/// Makes events durable. Those that were seen before are dropped.
pub(crate) async fn accept(channels: &Channels, platform: &str, events: Vec<Event>) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let mut tx = channels.store().begin().await?;
    for Event { key, lane, payload } in events {
        let (key, lane) = (text::one_line(&key, 1_000), format!("{platform}:{}", text::one_line(&lane, 500)));
        let query = "INSERT INTO inbox (platform, key, lane, payload, created_at, due_at)
                     VALUES ($1, $2, $3, $4, {now}, {now}) ON CONFLICT DO NOTHING";
        if sql!(query, platform, key, lane, payload[..]).execute(&mut tx).await? == 1 {
            let lanes = channels.0.inbox_lanes.clone();
            tx.after_commit(move || lanes.wake(lane));
        }
    }
    Ok(tx.commit().await?)
}

/// Works the inbox.
pub(crate) struct Reader(pub(crate) Channels);

#[derive(Deserialize)]
struct Row {
    id: i64,
    platform: String,
    attempts: u32,
    age: i64,
    due_in: i64,
}

impl Queue for Reader {
    async fn lanes(&self, overdue: Option<i64>) -> Result<Vec<String>> {
        let query =
            "SELECT DISTINCT lane FROM inbox WHERE due_at IS NOT NULL AND due_at <= COALESCE({now} - $1, due_at)";
        Ok(sql!(query, overdue).all(self.0.store()).await?)
    }

    async fn step(&self, lane: &str) -> Result<Option<Duration>> {
        let query = "SELECT id, platform, attempts, {now} - created_at, due_at - {now} FROM inbox
                     WHERE lane = $1 AND due_at IS NOT NULL ORDER BY id LIMIT 1";
        let Some(row) = sql!(query, lane).optional::<Row>(self.0.store()).await? else { return Ok(None) };
        if row.due_in > 0 {
            return Ok(Some(Duration::from_millis(row.due_in as u64)));
        }
        if let Some(Err(failure)) = self.0.0.shutdown.run_until_cancelled(self.read(&row)).await {
            self.put_off(&row, &failure).await?;
        }
        Ok(Some(Duration::ZERO))
    }
}

impl Reader {
    async fn read(&self, row: &Row) -> Result<(), Failure> {
        let channels = &self.0;
        let passing = |error: Error| Failure::Unavailable(error.to_string());
        let platform = channels.0.connections.get(&row.platform).map_err(passing)?.platform.clone();
        let payload = sql!("SELECT payload FROM inbox WHERE id = $1", row.id).one::<Option<Bytes>>(channels.store());
        let Some(payload) = payload.await? else { return Ok(()) };
        let reading = Reading { channels, platform: &*platform, row };
        let Some(incoming) = platform.read(payload).await? else { return reading.ignore().await.map_err(passing) };
        match reading.act(&incoming).await {
            Err(error) if error.is_refusal() => {
                reading.reply(&incoming.address, &notice::refused(&error.to_string())).await
            }
            done => done,
        }
        .map_err(passing)
    }

    async fn put_off(&self, row: &Row, failure: &Failure) -> Result<()> {
        let is_hopeless = matches!(failure, Failure::Refused(_)) || row.age > PATIENCE.as_millis() as i64;
        let pause = (!is_hopeless).then(|| failure.pause(row.attempts).as_millis() as i64);
        let mut tx = self.0.store().begin().await?;
        let query =
            "UPDATE inbox SET attempts = attempts + 1, due_at = {now} + $2 WHERE id = $1 AND due_at IS NOT NULL";
        sql!(query, row.id, pause).execute(&mut tx).await?;
        let next = if is_hopeless { "was dropped" } else { "will be read later" };
        notes::report(&mut tx, &row.platform, &format!("a message {next}: {failure}")).await?;
        Ok(tx.commit().await?)
    }
}

/// The work on one event. A refusal from any of its methods is told to the sender.
struct Reading<'a> {
    channels: &'a Channels,
    platform: &'a dyn Platform,
    row: &'a Row,
}

impl Reading<'_> {
    async fn act(&self, incoming: &Incoming) -> Result<()> {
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
            Some(person) => self.say(&mut tx, &incoming.address, &notice::linked(&person.email)).await?,
            None => {
                let key = format!("bad-token:{}:{}", self.row.platform, incoming.sender.id);
                self.say_once(&mut tx, &key, Duration::from_mins(1), &incoming.address, notice::BAD_TOKEN).await?;
            }
        }
        Ok(tx.commit().await?)
    }

    async fn hint(&self, incoming: &Incoming) -> Result<()> {
        let Some(mut tx) = self.close().await? else { return Ok(()) };
        let key = format!("hint:{}:{}", self.row.platform, incoming.sender.id);
        self.say_once(&mut tx, &key, HINT_PERIOD, &incoming.address, notice::STRANGER).await?;
        Ok(tx.commit().await?)
    }

    async fn reply(&self, address: &Address, text: &str) -> Result<()> {
        let Some(mut tx) = self.close().await? else { return Ok(()) };
        self.say(&mut tx, address, text).await?;
        Ok(tx.commit().await?)
    }

    async fn ignore(&self) -> Result<()> {
        let Some(tx) = self.close().await? else { return Ok(()) };
        Ok(tx.commit().await?)
    }

    /// Begins the transaction that acts on the event, unless another node has acted on it.
    async fn close(&self) -> Result<Option<Tx>> {
        let mut tx = self.channels.store().begin().await?;
        let query = "UPDATE inbox SET due_at = NULL, payload = NULL WHERE id = $1 AND due_at IS NOT NULL";
        Ok((sql!(query, self.row.id).execute(&mut tx).await? == 1).then_some(tx))
    }

    async fn say(&self, tx: &mut Tx, address: &Address, text: &str) -> Result<()> {
        self.channels.0.outbox.send(tx, address, text).await
    }

    async fn say_once(&self, tx: &mut Tx, key: &str, period: Duration, address: &Address, text: &str) -> Result<()> {
        if notes::once(tx, key, period).await? { self.say(tx, address, text).await } else { Ok(()) }
    }
}
