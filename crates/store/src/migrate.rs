use crate::{Error, Result, Store, sql};

/// A named set of tables, and the scripts that made each of its versions. Scripts are only ever added.
#[derive(Debug, Clone, Copy)]
pub struct Schema {
    /// The name under which its version is stored.
    pub name: &'static str,
    /// The script at index `n` leads to version `n + 1`.
    pub migrations: &'static [&'static str],
}

impl Store {
    /// Brings every schema up to date in one transaction, or changes nothing.
    pub async fn migrate(&self, schemas: &[Schema]) -> Result<()> {
        let mut tx = self.begin().await?;
        if self.is_shared() {
            // Servers that start together take turns. The two-number form cannot collide with a node's lock.
            tx.script("SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(21335, 1)").await?;
        }
        tx.script("CREATE TABLE IF NOT EXISTS schema_versions (name TEXT PRIMARY KEY, version BIGINT NOT NULL)")
            .await?;
        for &Schema { name, migrations } in schemas {
            let found = sql!("SELECT version FROM schema_versions WHERE name = $1", name).optional(&mut tx).await?;
            let (found, known) = (found.unwrap_or(0), migrations.len());
            let pending = migrations.get(found..).ok_or(Error::NewerSchema { schema: name, found, known })?;
            for (script, version) in pending.iter().zip(found as i64 + 1..) {
                tx.script(script).await?;
                sql!(
                    "INSERT INTO schema_versions (name, version) VALUES ($1, $2)
                     ON CONFLICT (name) DO UPDATE SET version = $2",
                    name,
                    version
                )
                .execute(&mut tx)
                .await?;
            }
        }
        tx.commit().await
    }
}
