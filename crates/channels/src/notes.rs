//! Small facts with a lifetime.

use std::time::Duration;

use switchboard_engine::{scrub, text};
use switchboard_store::{Result, Store, Tx, sql};

pub(crate) const YEAR: Duration = Duration::from_hours(365 * 24);

pub(crate) async fn put(tx: &mut Tx, key: &str, value: &str, lifetime: Duration) -> Result<()> {
    let query = "INSERT INTO channel_notes (key, value, written_at, expires_at) VALUES ($1, $2, {now}, {now} + $3)
                 ON CONFLICT (key) DO UPDATE SET value = $2, written_at = {now}, expires_at = {now} + $3";
    sql!(query, key, value, lifetime.as_millis() as i64).execute(tx).await.map(drop)
}

/// A note's value, and when it was written.
pub(crate) async fn get(store: &Store, key: &str) -> Result<Option<(String, i64)>> {
    sql!("SELECT value, written_at FROM channel_notes WHERE key = $1 AND expires_at > {now}", key).optional(store).await
}

/// Reads a note and deletes it.
pub(crate) async fn take(tx: &mut Tx, key: &str) -> Result<Option<String>> {
    sql!("DELETE FROM channel_notes WHERE key = $1 AND expires_at > {now} RETURNING value", key).optional(tx).await
}

/// True for the first use of `key`, and again once `period` has passed.
pub(crate) async fn once(tx: &mut Tx, key: &str, period: Duration) -> Result<bool> {
    let query = "INSERT INTO channel_notes (key, value, written_at, expires_at) VALUES ($1, '', {now}, {now} + $2)
                 ON CONFLICT (key) DO UPDATE SET written_at = {now}, expires_at = {now} + $2
                 WHERE channel_notes.expires_at <= {now}";
    Ok(sql!(query, key, period.as_millis() as i64).execute(tx).await? == 1)
}

/// Logs a platform's error, and keeps it for admins to see.
pub(crate) async fn report(tx: &mut Tx, platform: &str, error: &str) -> Result<()> {
    let error = text::one_line(&scrub::text(error), 1_000);
    tracing::warn!(platform, "{error}");
    put(tx, &format!("error:{platform}"), &error, YEAR).await
}

pub(crate) async fn last_error(store: &Store, platform: &str) -> Result<Option<(String, i64)>> {
    get(store, &format!("error:{platform}")).await
}

/// As [`report`], for a caller that has no transaction.
pub(crate) async fn report_now(store: &Store, platform: &str, error: &str) -> Result<()> {
    let mut tx = store.begin().await?;
    report(&mut tx, platform, error).await?;
    tx.commit().await
}
