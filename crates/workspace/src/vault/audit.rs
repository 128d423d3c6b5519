//! What was done with each secret. No entry holds a value.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Paging, Result};
use switchboard_store::{Store, Tx, sql};

#[derive(Default)]
pub(super) struct Entry<'a> {
    pub(super) event: &'a str,
    pub(super) name: Option<&'a str>,
    pub(super) app: Option<&'a str>,
    pub(super) person: Option<&'a str>,
    pub(super) detail: Option<&'a str>,
}

impl<'a> Entry<'a> {
    pub(super) fn by(cx: &'a Context, event: &'a str) -> Self {
        Self { event, person: Some(&cx.requester().id), ..Self::default() }
    }

    pub(super) fn of(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub(super) fn for_app(self, app: &'a str) -> Self {
        Self { app: Some(app), ..self }
    }

    pub(super) fn saying(self, detail: &'a str) -> Self {
        Self { detail: Some(detail), ..self }
    }

    pub(super) async fn record(self, tx: &mut Tx) -> Result<()> {
        let query = "INSERT INTO vault_audit (at, event, name, app, person, detail) VALUES ({now}, $1, $2, $3, $4, $5)";
        sql!(query, self.event, self.name, self.app, self.person, self.detail).execute(tx).await?;
        Ok(())
    }
}

/// If this fails, the next read tries again.
pub(super) async fn record_own_read(store: Store, name: String, was_read: Arc<AtomicBool>) {
    let record = async {
        let mut tx = store.begin().await?;
        Entry { event: "read", ..Entry::default() }.of(&name).saying("by the server").record(&mut tx).await?;
        Result::<()>::Ok(tx.commit().await?)
    };
    was_read.store(record.await.is_ok(), Ordering::Relaxed);
}

pub(super) fn actions() -> Vec<Action> {
    vec![Action::read("list-vault-audit", "Lists what was done with secrets, newest first", list)]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListAudit {
    /// Only entries about this secret.
    credential_key: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: i64,
    at: i64,
    event: String,
    credential_key: Option<String>,
    app_id: Option<String>,
    /// The address of the person who acted, if one did.
    person: Option<String>,
    detail: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Page {
    entries: Vec<Listed>,
    next_cursor: Option<String>,
}

async fn list(cx: Context, input: ListAudit) -> Result<Page> {
    let query = "SELECT a.id, a.at, a.event, a.name, a.app, p.email, a.detail
                 FROM vault_audit a LEFT JOIN people p ON p.id = a.person
                 WHERE a.id < $1 AND (a.name = $2 OR $2 IS NULL) ORDER BY a.id DESC LIMIT $3";
    let (before, _) = input.paging.before()?;
    let mut entries: Vec<Listed> =
        sql!(query, before, input.credential_key, input.paging.rows()).slow().all(cx.store()).await?;
    let next_cursor = input.paging.cut(&mut entries, |last| (last.id, ""));
    Ok(Page { entries, next_cursor })
}
