//! Keeps open the connections over which some platforms deliver: a socket, a long poll, a mailbox.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use switchboard_engine::Result;
use switchboard_store::sql;
use tokio_util::task::AbortOnDropHandle;

use crate::{Channels, connections::Connection, inbox::Intake, notes, platform::KINDS};

/// How often a node looks whether it should listen.
const PERIOD: Duration = Duration::from_secs(2);
/// A connection that has lasted this long was healthy, and is opened again at once.
const HEALTHY: Duration = Duration::from_mins(1);

type Listeners = HashMap<&'static str, (Arc<Connection>, AbortOnDropHandle<()>)>;

/// Starts and stops listeners as settings change.
pub(crate) async fn supervise(channels: Channels, node: i64) {
    let (mut listeners, mut changes) = (Listeners::new(), channels.0.connections.vault.changes());
    loop {
        if let Err(error) = adjust(&channels, node, &mut listeners).await {
            tracing::warn!(%error, "cannot tell which platforms to listen to");
        }
        let _ = tokio::time::timeout(PERIOD, changes.changed()).await;
    }
}

async fn adjust(channels: &Channels, node: i64, listeners: &mut Listeners) -> Result<()> {
    let secrets = channels.0.connections.vault.current().await?;
    for kind in KINDS {
        let connection = channels.0.connections.slot(kind, &secrets).ok().flatten().filter(|it| it.platform.listens());
        match connection {
            Some(connection) if is_ours(channels, kind.name, node).await? => {
                if !listeners
                    .get(kind.name)
                    .is_some_and(|(its, task)| Arc::ptr_eq(its, &connection) && !task.is_finished())
                {
                    let intake = Intake { channels: channels.clone(), platform: kind.name };
                    let task = AbortOnDropHandle::new(tokio::spawn(listen(Arc::clone(&connection), intake)));
                    listeners.insert(kind.name, (connection, task));
                }
            }
            _ => drop(listeners.remove(kind.name)),
        }
    }
    Ok(())
}

/// One node listens, since Telegram refuses a second poller. It keeps that job for as long as its lease.
async fn is_ours(channels: &Channels, platform: &str, node: i64) -> Result<bool> {
    let (store, key) = (channels.store(), format!("listener:{platform}"));
    if !store.is_shared() {
        return Ok(true);
    }
    let query = "SELECT nodes.id FROM channel_notes JOIN nodes ON CAST(nodes.id AS TEXT) = value WHERE key = $1";
    if let Some(holder) = sql!(query, key).optional::<i64>(store).await? {
        return Ok(holder == node);
    }
    let mut tx = store.begin().await?;
    let query = "INSERT INTO channel_notes (key, value, written_at, expires_at) VALUES ($1, $2, {now}, $3)
                 ON CONFLICT (key) DO UPDATE SET value = $2, written_at = {now}
                 WHERE channel_notes.value NOT IN (SELECT CAST(id AS TEXT) FROM nodes)";
    let is_taken = sql!(query, key, node.to_string(), i64::MAX).execute(&mut tx).await? == 1;
    tx.commit().await?;
    Ok(is_taken)
}

async fn listen(connection: Arc<Connection>, intake: Intake) {
    if intake.channels.0.engine.duty().is_by_request() {
        let refusal = "cannot listen: with REQUEST_DRIVEN, messages must come by webhook";
        let _ = notes::report_now(intake.channels.store(), intake.platform, refusal).await;
        return std::future::pending().await;
    }
    let (mut failures, mut began) = (0, Instant::now());
    while let Err(failure) = connection.platform.listen(&intake).await {
        failures = if began.elapsed() > HEALTHY { 0 } else { failures + 1 };
        if failures > 0 {
            let _ =
                notes::report_now(intake.channels.store(), intake.platform, &format!("cannot listen: {failure}")).await;
        }
        tokio::time::sleep(failure.pause(failures)).await;
        began = Instant::now();
    }
}
