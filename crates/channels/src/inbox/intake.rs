//! The way into the inbox.

use std::sync::atomic::Ordering;

use switchboard_engine::{Error, Result, text};
use switchboard_store::{Tx, sql};

use crate::{Channels, notes, platform::Event};

/// Milliseconds that the first item of an album waits for the rest.
const ALBUM_WAIT: i64 = 1_000;

/// Takes one platform's events.
pub(crate) struct Intake {
    pub(crate) channels: Channels,
    pub(crate) platform: &'static str,
}

impl Intake {
    /// Makes events durable. Those that were seen before are dropped.
    pub(crate) async fn accept(&self, events: Vec<Event>) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let mut tx = self.channels.store().begin().await?;
        self.insert(&mut tx, events).await?;
        Ok(tx.commit().await?)
    }

    /// The same, and moves a cursor with them.
    pub(crate) async fn accept_up_to(&self, events: Vec<Event>, cursor: &str, position: u32) -> Result<()> {
        let mut tx = self.channels.store().begin().await?;
        self.insert(&mut tx, events).await?;
        notes::put(&mut tx, &format!("cursor:{cursor}"), &position.to_string(), notes::YEAR).await?;
        Ok(tx.commit().await?)
    }

    pub(crate) async fn cursor(&self, cursor: &str) -> Result<Option<u32>> {
        Ok(notes::get(self.channels.store(), &format!("cursor:{cursor}"))
            .await?
            .and_then(|(value, _)| value.parse().ok()))
    }

    async fn insert(&self, tx: &mut Tx, events: Vec<Event>) -> Result<()> {
        if !events.is_empty() && self.channels.0.is_inbox_full.load(Ordering::Relaxed) {
            return Err(Error::too_many(format!(
                "{} messages are waiting to be read; send this again later",
                super::CAPACITY
            )));
        }
        for Event { key, lane, album, payload } in events {
            let (key, lane) =
                (text::one_line(&key, 1_000), format!("{}:{}", self.platform, text::one_line(&lane, 500)));
            let query = "INSERT INTO inbox (platform, key, lane, album, payload, created_at, due_at)
                         VALUES ($1, $2, $3, $4, $5, {now}, {now} + $6) ON CONFLICT DO NOTHING";
            let wait = if album.is_some() { ALBUM_WAIT } else { 0 };
            if sql!(query, self.platform, key, lane, album, payload[..], wait).execute(tx).await? == 1 {
                let lanes = self.channels.0.inbox_lanes.clone();
                tx.after_commit(move || lanes.wake(lane));
            }
        }
        Ok(())
    }
}
