//! A firing that fell due after a backup was taken may have happened.

use switchboard_engine::Result;
use switchboard_store::{Tx, sql};

use super::JobFile;

const SKIPPED: &str = "A firing was skipped: the workspace was restored from a backup, and it may have happened since";

/// Moves each job that is due on to its next time, and returns how many there were.
pub async fn skip_missed_firings(tx: &mut Tx) -> Result<u64> {
    let query = "SELECT id, content, {now} FROM jobs WHERE next_at <= {now}";
    let due: Vec<(String, String, i64)> = sql!(query).all(&mut *tx).await?;
    for (id, content, now) in &due {
        let next_at = JobFile::parse(content).ok().and_then(|file| file.schedule.next_after(*now));
        let query = "UPDATE jobs SET next_at = $2, fired_at = $3, problem = $4 WHERE id = $1";
        sql!(query, id, next_at, now, SKIPPED).execute(tx).await?;
    }
    Ok(due.len() as u64)
}
