//! Commits what a platform sent, and only then works on it.
//!
//! Reading an event has no effect until the transaction that closes its row. So a row needs no claim: after a crash, or
//! on two nodes at once, it is read twice and acted on once.

mod answer;
mod budget;
mod chain;
mod files;
mod intake;
mod reading;
mod turn;

use std::{sync::atomic::Ordering, time::Duration};

use bytes::Bytes;
pub(crate) use intake::Intake;
use reading::Reading;
use serde::Deserialize;
use switchboard_engine::{Person, Result};
use switchboard_store::sql;

use crate::{
    Channels, identity,
    lanes::Queue,
    notes, notice,
    platform::{Address, Failure, Meaning},
};

/// How long an event that cannot be read is tried.
const PATIENCE: Duration = Duration::from_hours(12);
/// How often a person is told of one.
const UNREAD_PERIOD: Duration = Duration::from_hours(1);

/// Unread events at which the inbox takes no more. Platforms then keep theirs, and send them again.
const CAPACITY: i64 = 50_000;

/// Works the inbox.
pub(crate) struct Reader(pub(crate) Channels);

#[derive(Deserialize)]
struct Row {
    id: i64,
    platform: String,
    album: Option<String>,
    attempts: u32,
    age: i64,
    due_in: i64,
}

impl Queue for Reader {
    async fn lanes(&self, overdue: Option<i64>) -> Result<Vec<String>> {
        let beyond = sql!("SELECT 1 FROM inbox WHERE due_at IS NOT NULL LIMIT 1 OFFSET $1", CAPACITY - 1);
        self.0.0.is_inbox_full.store(beyond.optional::<i64>(self.0.store()).await?.is_some(), Ordering::Relaxed);
        let query =
            "SELECT DISTINCT lane FROM inbox WHERE due_at IS NOT NULL AND due_at <= COALESCE({now} - $1, due_at)";
        Ok(sql!(query, overdue).all(self.0.store()).await?)
    }

    async fn step(&self, lane: &str) -> Result<Option<Duration>> {
        let query = "SELECT id, platform, album, attempts, {now} - created_at, due_at - {now} FROM inbox
                     WHERE lane = $1 AND due_at IS NOT NULL ORDER BY id LIMIT 1";
        let Some(row) = sql!(query, lane).optional::<Row>(self.0.store()).await? else { return Ok(None) };
        if row.due_in > 0 {
            return Ok(Some(Duration::from_millis(row.due_in as u64)));
        }
        if let Some(Err(failure)) = self.0.0.shutdown.run_until_cancelled(Box::pin(self.read(&row, lane))).await {
            self.put_off(&row, lane, &failure).await?;
        }
        Ok(Some(Duration::ZERO))
    }
}

impl Reader {
    /// Reads a row, with the rest of its album if it has one.
    async fn read(&self, row: &Row, lane: &str) -> Result<(), Failure> {
        let channels = &self.0;
        let connection = channels.0.connections.get(&row.platform).await?;
        let query = match row.album {
            None => sql!("SELECT id, payload FROM inbox WHERE id = $1 AND due_at IS NOT NULL", row.id),
            Some(_) => sql!(
                "SELECT id, payload FROM inbox WHERE lane = $1 AND due_at IS NOT NULL AND album = $2 ORDER BY id",
                lane,
                row.album
            ),
        };
        let (mut ids, mut meaning) = (Vec::new(), Meaning::Nothing);
        for (id, payload) in query.all::<(i64, Bytes)>(channels.store()).await? {
            ids.push(id);
            meaning = meaning.and(connection.platform.read(payload).await?);
        }
        Ok(Reading { channels, platform: &*connection.platform, row, ids }.act_on(meaning).await?)
    }

    async fn put_off(&self, row: &Row, lane: &str, failure: &Failure) -> Result<()> {
        let is_hopeless = matches!(failure, Failure::Refused(_)) || row.age > PATIENCE.as_millis() as i64;
        let pause = (!is_hopeless).then(|| failure.pause(row.attempts).as_millis() as i64);
        let sender = if is_hopeless { self.known_sender(row, lane).await? } else { None };
        let mut tx = self.0.store().begin().await?;
        let query =
            "UPDATE inbox SET attempts = attempts + 1, due_at = {now} + $2 WHERE id = $1 AND due_at IS NOT NULL";
        sql!(query, row.id, pause).execute(&mut tx).await?;
        let next = if is_hopeless { "was dropped" } else { "will be read later" };
        notes::report(&mut tx, &row.platform, &format!("a message {next}: {failure}")).await?;
        if let Some((person, address)) = sender
            && notes::once(&mut tx, &format!("unread:{}:{}", row.platform, person.id), UNREAD_PERIOD).await?
        {
            self.0.0.outbox.send(&mut tx, &address, notice::UNREAD).await?;
        }
        Ok(tx.commit().await?)
    }

    /// What cannot be read cannot be verified, so only someone with an account is told of it.
    async fn known_sender(&self, row: &Row, lane: &str) -> Result<Option<(Person, Address)>> {
        let (connection, lane) = (self.0.0.connections.get(&row.platform).await, &lane[row.platform.len() + 1..]);
        let Some((sender, address)) = connection.ok().and_then(|it| it.platform.claimed_sender(lane)) else {
            return Ok(None);
        };
        Ok(identity::person_of(self.0.store(), &row.platform, &sender).await?.map(|person| (person, address)))
    }
}
