//! Claiming the runs that are due: the oldest first while there is room, and person by person when it runs short.

use std::{sync::Arc, time::Duration};

use switchboard_store::{Tx, sql};

use super::{Run, slots::Crew};
use crate::{Engine, Result};

/// When other nodes hold the rows that are due.
const CONTENDED: Duration = Duration::from_millis(50);

/// The runs that a node may take, given its surface as `$1` and its apps as `$2`. It also takes those of apps that
/// nobody serves, to fail them.
macro_rules! ours {
    () => {
        " surface = COALESCE($1, surface) AND ($2 LIKE '%,' || app || ',%' OR app NOT IN (SELECT id FROM served_apps)) "
    };
}

/// Claims for the node `$3` at most `$4` runs that also meet a condition.
macro_rules! claim {
    ($condition:literal) => {
        concat!(
            "WITH due AS MATERIALIZED (SELECT id FROM runs WHERE wake_at <= {now} AND", ours!(), $condition,
            " ORDER BY wake_at LIMIT $4 {skip_locked})
             UPDATE runs SET status = 'running', node = $3, epoch = epoch + 1, wake_at = NULL, woken = FALSE
             WHERE id IN (SELECT id FROM due)
               AND EXISTS (SELECT 1 FROM nodes WHERE id = $3 AND expires_at > {now})
             RETURNING id, kind, root_id, turn_id, parent_id, thread_id, position, app, requester, surface, audience,
                       reply_to, epoch, attempts, interruption,
                       (SELECT root.stop FROM runs root WHERE root.id = runs.root_id), {now}"
        )
    };
}

/// Claims what is due and starts its workers. Returns how long it is until more will be due, if there is room for it.
pub(super) async fn claim(engine: &Engine, crew: &Arc<Crew>) -> Result<Option<Duration>> {
    let (store, slots, surface) = (engine.store(), &engine.0.slots, crew.options.only_surface);
    let apps = format!(",{},", engine.served_apps().join(","));
    let query =
        concat!("SELECT wake_at - {now} FROM runs WHERE wake_at IS NOT NULL AND", ours!(), "ORDER BY wake_at LIMIT 1");
    let wait = sql!(query, surface, apps).optional::<i64>(store).await?;
    if wait.is_none_or(|wait| wait > 0) {
        slots.clear_backlog();
        return Ok(wait.map(|wait| Duration::from_millis(wait as u64)));
    }
    let Some(room) = slots.room(crew.options.concurrency) else { return Ok(None) };

    let mut tx = store.begin().await?;
    let mut runs: Vec<Run> = Vec::new();
    if room.is_short {
        for (person, share) in room.share_among(waiting_people(&mut tx, surface, &apps).await?) {
            let share = share as i64;
            let claimed = sql!(claim!("AND requester = $5"), surface, apps, crew.node, share, person);
            runs.extend(claimed.all(&mut tx).await?);
        }
    } else {
        runs = sql!(claim!(""), surface, apps, crew.node, room.size as i64).all(&mut tx).await?;
    }
    tx.commit().await?;
    let pause = if runs.is_empty() { CONTENDED } else { Duration::ZERO };
    room.fill(engine, crew, runs);
    Ok(Some(pause))
}

async fn waiting_people(tx: &mut Tx, surface: Option<&str>, apps: &str) -> Result<Vec<String>> {
    let query = concat!(
        "SELECT id FROM people WHERE EXISTS (SELECT 1 FROM runs WHERE requester = people.id AND wake_at <= {now} AND",
        ours!(),
        ")"
    );
    Ok(sql!(query, surface, apps).all(tx).await?)
}
