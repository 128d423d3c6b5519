//! A message that a backup caught on its way in or out may have gone on afterwards.

use jiff::Timestamp;
use switchboard_store::{Result, Store, Tx, sql};

use crate::notes;

const NOTE: &str = "restored";

/// How many messages were held back.
#[derive(Debug, Clone, Copy)]
pub struct Held {
    /// They had been received, and will not be read.
    pub incoming: u64,
    /// They are now deliveries of unknown outcome, which an admin can send again.
    pub outgoing: u64,
}

/// Keeps a restored workspace from acting on a message, or sending one, a second time.
pub async fn hold_restored_messages(tx: &mut Tx) -> Result<Held> {
    let incoming = sql!("UPDATE inbox SET due_at = NULL, payload = NULL WHERE due_at IS NOT NULL").execute(tx).await?;
    let query = "UPDATE outbox SET state = 'unknown', due_at = NULL, node = NULL, epoch = epoch + 1, queued_at = {now},
                     error = 'the workspace was restored from a backup, and this may have been sent after that was taken'
                 WHERE due_at IS NOT NULL";
    let outgoing = sql!(query).execute(tx).await?;
    // A mailbox would be read again from the backup's place in it. With no place, it is read from this time on.
    sql!("DELETE FROM channel_notes WHERE key LIKE 'cursor:%'").execute(tx).await?;
    notes::put(tx, NOTE, "", notes::YEAR).await?;
    Ok(Held { incoming, outgoing })
}

/// When messages were last held back, or else long ago.
pub(crate) async fn time(store: &Store) -> Result<Timestamp> {
    let written_at = notes::get(store, NOTE).await?.map(|(_, written_at)| written_at);
    Ok(written_at.and_then(|time| Timestamp::from_millisecond(time).ok()).unwrap_or_default())
}
