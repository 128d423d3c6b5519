//! Who did what, through which surface.

use std::sync::Arc;

use serde_json::Value;
use switchboard_store::{Tx, sql};

use crate::{Change, Engine, Result, action::Origin, cluster::Signal, ledger::Outcome, scrub, text};

const INPUT_BYTES: usize = 2_000;

/// One line of the audit log. The executor makes one for every write.
#[derive(Debug, Clone, Copy)]
pub struct AuditEntry<'a> {
    /// The id of the person who acted, or whose agent did.
    pub person: &'a str,
    /// Where they acted.
    pub surface: &'a str,
    /// The app's id.
    pub app: &'a str,
    /// The action's name.
    pub action: &'a str,
    /// Its input, unless that holds a secret. The start is kept.
    pub input: Option<&'a Value>,
    /// `succeeded`, `failed` or `unknown`.
    pub outcome: &'a str,
    /// The run that it was part of.
    pub run_id: Option<&'a str>,
}

impl AuditEntry<'_> {
    /// Adds it to the log.
    pub async fn record(self, tx: &mut Tx) -> Result<()> {
        let input = self.input.map(|input| text::shorten(&scrub::text(&input.to_string()), INPUT_BYTES).into_owned());
        sql!(
            "INSERT INTO audit (at, person, surface, app, action, input, outcome, run_id)
             VALUES ({now}, $1, $2, $3, $4, $5, $6, $7)",
            self.person,
            self.surface,
            self.app,
            self.action,
            input,
            self.outcome,
            self.run_id
        )
        .execute(tx)
        .await?;
        Ok(())
    }
}

pub(crate) const SUCCEEDED: &str = "succeeded";
pub(crate) const FAILED: &str = "failed";

/// How a write that was run appears in the log.
pub(crate) fn label(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Succeeded(_) | Outcome::Blocked { .. } => SUCCEEDED,
        Outcome::Failed(_) => FAILED,
        Outcome::Unknown(_) => "unknown",
    }
}

/// Audits a write, and once it has committed tells whoever shows the app's data.
pub(crate) async fn record_write(
    tx: &mut Tx,
    origin: &Origin,
    action: &str,
    input: Option<&Value>,
    outcome: &str,
) -> Result<()> {
    let Origin { engine: Engine(shared), app, requester, surface, run_id, .. } = origin;
    let entry = AuditEntry { person: &requester.id, surface, app, action, input, outcome, run_id: run_id.as_deref() };
    entry.record(tx).await?;
    if outcome == SUCCEEDED {
        let (shared, change) = (Arc::clone(shared), Change { app: app.clone(), action: action.into() });
        tx.after_commit(move || {
            shared.peers.tell(|| Signal::Changed(change.clone()));
            let _ = shared.changes.send(change);
        });
    }
    Ok(())
}
