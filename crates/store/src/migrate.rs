use crate::{Error, Result, Store, Tx, sql};

/// A named set of tables, and the scripts that made each of its versions. Scripts are only ever added.
#[derive(Debug, Clone, Copy)]
pub struct Schema {
    /// The name under which its version is stored.
    pub name: &'static str,
    /// The script at index `n` leads to version `n + 1`.
    pub migrations: &'static [&'static str],
}

impl Schema {
    /// The scripts that follow version `found`. Fails if that is from a later release.
    pub fn after(&self, found: usize) -> Result<&'static [&'static str]> {
        self.migrations.get(found..).ok_or(Error::NewerSchema {
            schema: self.name,
            found,
            known: self.migrations.len(),
        })
    }
}

impl Store {
    /// Brings every schema up to date in one transaction, or changes nothing.
    pub async fn migrate(&self, schemas: &[Schema]) -> Result<()> {
        let mut tx = take_turn(self).await?;
        let has_changed = apply(&mut tx, schemas).await?;
        // The tables of a SQLite file do not change under its server.
        let _alone = if has_changed && !self.is_shared() { Some(self.announce(0).await?) } else { None };
        tx.commit().await
    }
}

/// Begins the one transaction that may change the tables.
pub(crate) async fn take_turn(store: &Store) -> Result<Tx> {
    let mut tx = store.begin().await?;
    if store.is_shared() {
        // Servers that start together take turns. The two-number form cannot collide with a node's lock.
        tx.script("SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(21335, 1)").await?;
    }
    Ok(tx)
}

/// Returns whether there was anything to do.
pub(crate) async fn apply(tx: &mut Tx, schemas: &[Schema]) -> Result<bool> {
    let mut has_changed = false;
    tx.script("CREATE TABLE IF NOT EXISTS schema_versions (name TEXT PRIMARY KEY, version BIGINT NOT NULL)").await?;
    for schema in schemas {
        let query = "SELECT version FROM schema_versions WHERE name = $1";
        let found = sql!(query, schema.name).optional(&mut *tx).await?.unwrap_or(0);
        for (script, version) in schema.after(found)?.iter().zip(found as i64 + 1..) {
            tx.script(script).await?;
            let query = "INSERT INTO schema_versions (name, version) VALUES ($1, $2)
                         ON CONFLICT (name) DO UPDATE SET version = $2";
            sql!(query, schema.name, version).execute(tx).await?;
            has_changed = true;
        }
    }
    Ok(has_changed)
}
