//! Renews a node's lease on PostgreSQL. It has a task and a connection of its own, so that no load can hold it up.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use switchboard_store::{Presence, Query, sql};
use tokio::time::{Instant, MissedTickBehavior};

use super::slots::Crew;
use crate::{Engine, Result};

/// How well a node has been in touch with the database.
pub(super) struct Contact {
    lease: Duration,
    /// When it last renewed its lease, and when it last found that it had been out of touch.
    times: Mutex<(Instant, Option<Instant>)>,
}

impl Contact {
    pub(super) fn new(lease: Duration) -> Self {
        Self { lease, times: Mutex::new((Instant::now(), None)) }
    }

    /// After an outage everyone's lease has run out, so the others get as long again before they are taken for dead.
    pub(super) fn is_steady(&self) -> bool {
        let (renewed, lapsed) = *self.times.lock();
        renewed.elapsed() <= self.lease && lapsed.is_none_or(|lapsed| lapsed.elapsed() > self.lease)
    }

    pub(super) fn lapse(&self) {
        self.times.lock().1 = Some(Instant::now());
    }

    fn renew(&self, at: Instant) {
        let (renewed, lapsed) = &mut *self.times.lock();
        if std::mem::replace(renewed, at).elapsed() > self.lease {
            *lapsed = Some(Instant::now());
        }
    }
}

/// Makes a node's row, or moves its end to this long from now.
pub(super) fn renewal<'a>(crew: &'a Crew, milliseconds: &'a i64) -> Query<'a> {
    let query = "INSERT INTO nodes (id, url, expires_at) VALUES ($1, $2, {now} + $3)
                 ON CONFLICT (id) DO UPDATE SET expires_at = {now} + $3";
    sql!(query, crew.node, crew.options.url, *milliseconds)
}

pub(super) async fn keep_beating(engine: Engine, crew: Arc<Crew>, mut presence: Presence, contact: Arc<Contact>) {
    let (lease, mut ticks) = (crew.options.lease, tokio::time::interval(crew.options.lease / 3));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let began = Instant::now();
        match beat(&engine, &crew, &mut presence, &contact).await {
            Ok(()) => {
                contact.renew(began);
                engine.0.slots.lease_until(began + lease / 3 * 2);
            }
            Err(error) => {
                contact.lapse();
                tracing::warn!(%error, "cannot renew this node's lease");
            }
        }
    }
}

async fn beat(engine: &Engine, crew: &Crew, presence: &mut Presence, contact: &Contact) -> Result<()> {
    if presence.is_lost() {
        contact.lapse();
        *presence = engine.store().announce(crew.node).await?;
    }
    Ok(presence.execute(renewal(crew, &(crew.options.lease.as_millis() as i64))).await?)
}
