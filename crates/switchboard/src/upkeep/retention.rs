//! Deletes what has outlived its time, a small transaction at a time, so that live work is never held up for long.

use std::time::Duration;

use switchboard_engine::{Engine, Result};
use switchboard_store::{Store, Tx, sql};
use switchboard_workspace::Settings;

const PERIOD: Duration = Duration::from_hours(1);
const DAY: i64 = 24 * 3_600_000;

/// How long a repeat of a request or of a platform's event is recognized: well past WhatsApp's seven days of retries.
const REPEAT_DAYS: i64 = 30;
/// Runs in one transaction.
const BATCH: i64 = 100;

/// A query for whether any of a table's rows are due, and a statement that deletes some. `$1` is the time limit.
type Sweep = [&'static str; 2];

macro_rules! sweep {
    ($table:literal, $key:literal, $($due:literal),+) => {[
        concat!("SELECT 1 FROM ", $table, " WHERE ", $($due),+, " LIMIT 1"),
        concat!(
            "DELETE FROM ", $table, " WHERE (", $key, ") IN (SELECT ", $key, " FROM ", $table, " WHERE ", $($due),+,
            " LIMIT 200 {skip_locked})"
        ),
    ]};
}

/// For a table that is large and in the order of time: only its first rows are looked at.
macro_rules! sweep_oldest {
    ($table:literal, $time:literal, $closed:literal) => {
        sweep!(
            $table,
            "id",
            $time,
            " < $1 AND ",
            $closed,
            " AND id IN (SELECT id FROM ",
            $table,
            " WHERE ",
            $closed,
            " ORDER BY id LIMIT 200)"
        )
    };
}

const KEYS: Sweep = sweep!("request_keys", "person, key", "created_at < $1");
const AUDIT: [Sweep; 2] = [sweep_oldest!("audit", "at", "TRUE"), sweep_oldest!("vault_audit", "at", "TRUE")];

/// What goes whatever the settings say, and after how many days.
const ALWAYS: &[(Sweep, i64)] = &[
    (sweep_oldest!("inbox", "created_at", "due_at IS NULL"), REPEAT_DAYS),
    (sweep_oldest!("outbox", "queued_at", "due_at IS NULL"), REPEAT_DAYS),
    (sweep!("blobs", "id", "root_id IS NULL AND created_at < $1"), 7),
    (sweep!("application_state", "person, tab, key", "updated_at < $1"), 7),
    (sweep!("login_failures", "at", "at < $1"), 1),
    (sweep!("channel_notes", "key", "expires_at < $1"), 0),
    (sweep!("tokens", "digest", "expires_at < $1"), 0),
    (sweep!("invitations", "email", "expires_at < $1"), 0),
    (sweep!("password_resets", "person", "expires_at < $1"), 0),
    (sweep!("oauth_grants", "id", "expires_at < $1"), 0),
    (sweep!("run_openings", "person, run_id", "expires_at < $1"), 0),
];

/// For how many days runs and the audit log are kept, if not for ever.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Retention {
    run_days: Option<usize>,
    audit_days: Option<usize>,
}

impl Retention {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            run_days: settings.count("RUN_RETENTION_DAYS")?,
            audit_days: settings.count("AUDIT_RETENTION_DAYS")?,
        })
    }

    /// Prunes now and then every hour, until the engine closes.
    pub(crate) async fn keep_pruning(self, engine: Engine) {
        let prune = async {
            loop {
                let busy = engine.duty().take_on_later().await;
                let pruned = tokio::select! {
                    pruned = self.prune(engine.store()) => pruned,
                    () = engine.duty().ended() => continue,
                };
                drop(busy);
                if let Err(error) = pruned {
                    tracing::warn!(%error, "cannot delete old data");
                }
                tokio::time::sleep(PERIOD).await;
            }
        };
        tokio::select! {
            () = engine.closed() => {}
            () = prune => {}
        }
    }

    /// One pass. It can be dropped at any point, and several nodes can make one at once. With nothing due it only reads.
    pub(crate) async fn prune(self, store: &Store) -> Result<()> {
        let now: i64 = sql!("SELECT {now}").one(store).await?;
        let mut rows = forget_keys(store, now - REPEAT_DAYS * DAY).await?;
        let audit = self.audit_days.into_iter().flat_map(|days| AUDIT.map(|sweep| (sweep, days as i64)));
        for (sweep, days) in ALWAYS.iter().copied().chain(audit).collect::<Vec<_>>() {
            rows += run_sweep(store, sweep, now - days * DAY).await?;
        }
        let runs = match self.run_days {
            Some(days) => delete_runs(store, now - days as i64 * DAY).await?,
            None => 0,
        };
        if runs + rows > 0 {
            tracing::info!(runs, rows, "deleted old data");
        }
        Ok(())
    }
}

async fn run_sweep(store: &Store, [any, delete]: Sweep, before: i64) -> Result<u64> {
    let mut total = 0;
    while sql!(any, before).slow().optional::<i64>(store).await?.is_some() {
        let mut tx = store.begin().await?;
        let deleted = sql!(delete, before).execute(&mut tx).await?;
        tx.commit().await?;
        // Another node has the rest.
        if deleted == 0 {
            break;
        }
        total += deleted;
    }
    Ok(total)
}

/// A key lasts at least as long as its run. The two were made in one transaction, so within a day of each other.
async fn forget_keys(store: &Store, before: i64) -> Result<u64> {
    let [any, _] = KEYS;
    if sql!(any, before).optional::<i64>(store).await?.is_none() {
        return Ok(0);
    }
    let oldest_open = sql!("SELECT MIN(created_at) FROM runs WHERE finished_at IS NULL").slow();
    let before = oldest_open.one::<Option<i64>>(store).await?.map_or(before, |oldest| before.min(oldest - DAY));
    run_sweep(store, KEYS, before).await
}

/// Ids sort by time, so this walks from the oldest run to the first that is too young. A thread loses its turns from
/// the start, and none from the first try of a turn whose Retry stays, since the two share a journal.
async fn delete_runs(store: &Store, before: i64) -> Result<u64> {
    let query = "SELECT r.id, r.thread_id, r.created_at, r.finished_at IS NOT NULL AND r.finished_at < $2
                     AND NOT EXISTS (SELECT 1 FROM runs t WHERE t.thread_id = r.thread_id AND t.turn_id <= r.id
                                     AND (t.finished_at IS NULL OR t.finished_at >= $2))
                     AND NOT EXISTS (SELECT 1 FROM questions WHERE run_id = r.id AND answer IS NULL)
                     AND NOT EXISTS (SELECT 1 FROM questions WHERE thread_id = r.thread_id AND answer IS NULL)
                     AND NOT EXISTS (SELECT 1 FROM outbox WHERE run_id = r.id AND due_at IS NOT NULL)
                     AND NOT EXISTS (SELECT 1 FROM dream_proposals WHERE dream_id = r.id AND status = 'pending')
                 FROM runs r WHERE r.id > $1 AND r.parent_id IS NULL ORDER BY r.id LIMIT $3";
    let (mut last, mut total) = (String::new(), 0);
    loop {
        let runs: Vec<(String, Option<String>, i64, bool)> = sql!(query, last, before, BATCH).slow().all(store).await?;
        let mut due: Vec<_> = runs.iter().filter(|run| run.3).map(|(id, thread_id, ..)| (thread_id, id)).collect();
        if !due.is_empty() {
            // Every node locks threads in the same order.
            due.sort_unstable();
            let mut tx = store.begin().await?;
            for (thread_id, id) in due {
                total += delete_tree(&mut tx, id, thread_id.as_deref()).await?;
            }
            tx.commit().await?;
        }
        match runs.into_iter().next_back() {
            Some((id, _, created_at, _)) if created_at < before => last = id,
            _ => return Ok(total),
        }
    }
}

/// Deletes a root with all that hangs from it, unless its thread is in use. The lock keeps a new message out meanwhile.
async fn delete_tree(tx: &mut Tx, id: &str, thread_id: Option<&str>) -> Result<u64> {
    sql!("SELECT 1 FROM threads WHERE id = $1 {for_update}", thread_id).optional::<i64>(&mut *tx).await?;
    let query = "SELECT 1 FROM runs WHERE thread_id = $1 AND finished_at IS NULL LIMIT 1";
    if sql!(query, thread_id).optional::<i64>(&mut *tx).await?.is_some() {
        return Ok(0);
    }
    sql!("DELETE FROM outbox WHERE run_id = $1", id).execute(tx).await?;
    sql!("DELETE FROM runs WHERE root_id = $1 AND parent_id IS NOT NULL", id).execute(tx).await?;
    let deleted = sql!("DELETE FROM runs WHERE id = $1", id).execute(tx).await?;
    let query = "DELETE FROM threads WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE thread_id = $1)";
    sql!(query, thread_id).execute(tx).await?;
    Ok(deleted)
}
