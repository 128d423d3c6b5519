//! A run that a backup caught unfinished may have gone on afterwards, and the ledger does not know what it did then.

use switchboard_store::{Tx, sql};

use crate::Result;

pub(crate) const CAUSE: &str = "the workspace was restored from a backup that was taken during this run, and the run \
                                may have gone on after that; check what it did before you try again";

/// Has every unfinished run end as soon as a node claims it, with no call and no reply. Returns how many trees there are.
pub async fn end_restored_runs(tx: &mut Tx) -> Result<u64> {
    // A parent is still woken by its child, and a message by the one before it.
    let query = "UPDATE runs SET interruption = $1, reply_to = NULL, node = NULL, epoch = epoch + 1,
                     status = CASE WHEN node IS NULL THEN status ELSE 'queued' END,
                     wake_at = CASE WHEN node IS NOT NULL OR wake_at IS NOT NULL THEN {now} END
                 WHERE finished_at IS NULL";
    sql!(query, CAUSE).execute(tx).await?;
    // The cause only gives the words, and a later interruption can replace it. This is what keeps a run from acting.
    Ok(sql!("UPDATE runs SET stop = TRUE WHERE finished_at IS NULL AND parent_id IS NULL").execute(tx).await?)
}
