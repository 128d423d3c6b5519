use tokio::sync::oneshot;

use crate::{CommitPhase, Error, Query, Result, Store, postgres, row::Row, sqlite};

/// A transaction. Dropping it rolls it back. After a statement fails, it can only be dropped.
pub struct Tx {
    store: Store,
    transaction: Transaction,
    failure: Option<Error>,
    after_commit: Vec<Box<dyn FnOnce() + Send>>,
}

pub(crate) enum Transaction {
    Sqlite(sqlite::Transaction),
    Postgres(Box<postgres::Transaction>),
}

/// Told how a commit ended, whether or not its caller is still waiting.
pub(crate) type Completion = Box<dyn FnOnce(Result<()>) + Send>;

impl Tx {
    pub(crate) fn new(store: Store, transaction: Transaction) -> Self {
        Self { store, transaction, failure: None, after_commit: Vec::new() }
    }

    /// Runs `wake` once this transaction is durable, even if its caller has gone by then. It must not block.
    pub fn after_commit(&mut self, wake: impl FnOnce() + Send + 'static) {
        self.after_commit.push(Box::new(wake));
    }

    /// Commits, and returns when the data is on disk.
    ///
    /// On SQLite a transaction can see the ones before it in its group, which are not yet durable. So commit before
    /// you acknowledge anything, even when you only read.
    pub async fn commit(self) -> Result<()> {
        let Self { store, transaction, failure, after_commit } = self;
        failure.map_or(Ok(()), Err)?;
        store.observe(CommitPhase::Before);
        let (report, outcome) = oneshot::channel();
        let completion: Completion = Box::new(move |result| {
            if result.is_ok() {
                store.observe(CommitPhase::After);
                after_commit.into_iter().for_each(|wake| wake());
            }
            let _ = report.send(result);
        });
        match transaction {
            Transaction::Sqlite(transaction) => transaction.commit(completion),
            Transaction::Postgres(transaction) => transaction.commit(completion),
        }
        outcome.await.unwrap_or_else(|_| Err(Error::Unavailable("it closed during a commit".into())))
    }

    /// This transaction, unless one of its statements has failed.
    pub fn checked(self) -> Result<Self> {
        self.check().map(|()| self)
    }

    pub(crate) async fn execute(&mut self, query: &Query<'_>) -> Result<u64> {
        self.check()?;
        let result = match &mut self.transaction {
            Transaction::Sqlite(transaction) => transaction.execute(query),
            Transaction::Postgres(transaction) => Box::pin(transaction.execute(query)).await,
        };
        self.remember(result)
    }

    pub(crate) async fn rows(&mut self, query: &Query<'_>) -> Result<Vec<Row>> {
        self.check()?;
        let result = match &mut self.transaction {
            Transaction::Sqlite(transaction) => transaction.rows(query),
            Transaction::Postgres(transaction) => Box::pin(transaction.rows(query)).await,
        };
        self.remember(result)
    }

    pub(crate) async fn script(&mut self, sql: &str) -> Result<()> {
        match &mut self.transaction {
            Transaction::Sqlite(transaction) => transaction.script(sql),
            Transaction::Postgres(transaction) => transaction.script(sql).await,
        }
    }

    pub(crate) fn backend(&self) -> &Transaction {
        &self.transaction
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// After an error PostgreSQL turns `COMMIT` into a silent rollback, and SQLite carries on. Here both refuse.
    fn remember<T>(&mut self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.failure = Some(error.clone()))
    }
}
