//! PostgreSQL, which groups commits by itself.

mod address;
mod channel;
mod codec;

use std::{sync::Arc, time::Duration};

pub use address::Address;
pub use channel::Channel;
use deadpool_postgres::{Manager, Object, Pool, PoolError, Runtime};
use futures::TryStreamExt;
use tokio_postgres::{Client, error::SqlState};

use crate::{
    Error, Query, Result,
    dialect::{Translations, to_postgres},
    row::Row,
    tx::Completion,
};

const CONNECTIONS: usize = 16;
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(10);

/// A frozen process must not keep row locks for longer than its lease, or its runs could not be taken over. Compiling
/// a search would take a hundred times as long as running it.
const SESSION_OPTIONS: &str = "-c idle_in_transaction_session_timeout=6s -c statement_timeout=60s -c jit=off";

pub(crate) struct Database {
    pub(crate) address: Address,
    pool: Pool,
    translations: Translations,
}

pub(crate) struct Transaction {
    database: Arc<Database>,
    /// Present until the transaction ends.
    client: Option<Object>,
}

/// A connection of its own, which holds a node's advisory lock.
pub(crate) struct Session {
    client: Client,
    node: i64,
    has_lock: bool,
}

impl Database {
    pub(crate) async fn open(url: &str) -> Result<Self> {
        let mut address = Address::parse(url)?;
        let options = format!("{SESSION_OPTIONS} {}", address.config.get_options().unwrap_or_default());
        address.config.options(options);
        let pool = Pool::builder(Manager::new(address.config.clone(), address.tls.clone()))
            .max_size(CONNECTIONS)
            .wait_timeout(Some(WAIT_FOR_CONNECTION))
            .runtime(Runtime::Tokio1)
            .build()
            .expect("a runtime is named");
        drop(pool.get().await?);
        Ok(Self { address, pool, translations: Translations::new(to_postgres) })
    }

    pub(crate) async fn begin(self: &Arc<Self>) -> Result<Transaction> {
        let transaction = Transaction { database: Arc::clone(self), client: Some(self.pool.get().await?) };
        transaction.client().batch_execute("BEGIN").await?;
        Ok(transaction)
    }

    pub(crate) async fn read(&self, query: &Query<'_>) -> Result<Vec<Row>> {
        self.rows(&self.pool.get().await?, query).await
    }

    pub(crate) async fn announce(&self, node: i64) -> Result<Session> {
        let mut session = Session { client: self.address.connect().await?, node, has_lock: false };
        session.lock().await.map(|()| session)
    }

    async fn rows(&self, client: &Object, query: &Query<'_>) -> Result<Vec<Row>> {
        let statement = client.prepare_cached(&self.translations.of(query.sql)).await?;
        let rows = client.query_raw(&statement, &query.parameters).await?;
        let decode = |row: tokio_postgres::Row| (0..row.len()).map(|column| row.try_get(column)).collect();
        Ok(rows.and_then(|row| std::future::ready(decode(row))).try_collect().await?)
    }
}

impl Transaction {
    pub(crate) fn client(&self) -> &Object {
        self.client.as_ref().expect("the transaction is open")
    }

    pub(crate) async fn execute(&mut self, query: &Query<'_>) -> Result<u64> {
        let statement = self.client().prepare_cached(&self.database.translations.of(query.sql)).await?;
        Ok(self.client().execute_raw(&statement, &query.parameters).await?)
    }

    pub(crate) async fn rows(&mut self, query: &Query<'_>) -> Result<Vec<Row>> {
        self.database.rows(self.client(), query).await
    }

    pub(crate) async fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.client().batch_execute(&to_postgres(sql)).await?)
    }

    pub(crate) fn commit(mut self, completion: Completion) {
        self.end("COMMIT", completion);
    }

    /// Ends on a task of its own, so that no connection returns to the pool inside a transaction.
    fn end(&mut self, statement: &'static str, completion: Completion) {
        let Some(client) = self.client.take() else { return };
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => {
                runtime.spawn(async move { completion(client.batch_execute(statement).await.map_err(Error::from)) });
            }
            Err(_) => drop(Object::take(client)),
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.end("ROLLBACK", Box::new(drop));
    }
}

impl Session {
    /// After a cut connection, this node's own earlier session may hold the lock for a while yet.
    async fn lock(&mut self) -> Result<()> {
        if !self.has_lock {
            self.has_lock = self.client.query_one("SELECT pg_try_advisory_lock($1)", &[&self.node]).await?.get(0);
        }
        Ok(())
    }

    pub(crate) async fn execute(&mut self, query: &Query<'_>) -> Result<()> {
        self.lock().await?;
        self.client.execute_raw(&to_postgres(query.sql), &query.parameters).await?;
        Ok(())
    }

    pub(crate) async fn database_started_at(&self) -> Result<i64> {
        let query = "SELECT CAST(date_part('epoch', pg_postmaster_start_time()) * 1000 AS BIGINT)";
        Ok(self.client.query_one(query, &[]).await?.get(0))
    }

    pub(crate) async fn is_gone(&self, node: i64) -> Result<bool> {
        Ok(self.client.query_one("SELECT pg_try_advisory_xact_lock($1)", &[&node]).await?.get(0))
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}")).unwrap_or_default();
            return Self::Unavailable(format!("{error}{cause}"));
        };
        let message = refusal.message().to_owned();
        match refusal.code() {
            &SqlState::UNIQUE_VIOLATION => Self::Duplicate(message),
            &SqlState::DISK_FULL => Self::Full(message),
            // Connection, transaction state, sign-in, database name, deadlock, resources, and shutdown.
            state if matches!(&state.code()[..2], "08" | "25" | "28" | "3D" | "40" | "53" | "57") => {
                Self::Unavailable(message)
            }
            _ => Self::Statement(message),
        }
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            other => Self::Unavailable(other.to_string()),
        }
    }
}
