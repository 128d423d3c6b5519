//! A firing that fell due after a backup was taken may have happened.

use switchboard_engine::Result;
use switchboard_store::{Tx, sql};

use super::firing::move_on;

const SKIPPED: &str = "A firing was skipped: the workspace was restored from a backup, and it may have happened since";

/// Moves each job that is due on to its next time, and returns how many there were.
pub async fn skip_missed_firings(tx: &mut Tx) -> Result<u64> {
    let query = "SELECT id, content, {now} FROM jobs WHERE next_at <= {now}";
    let due: Vec<(String, String, i64)> = sql!(query).all(&mut *tx).await?;
    for (id, content, now) in &due {
        move_on(tx, id, content, *now, Some(SKIPPED)).await?;
    }
    Ok(due.len() as u64)
}
