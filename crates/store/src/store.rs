use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use tokio::sync::mpsc;

use crate::{Error, Query, Result, Tx, postgres, row::Row, sqlite, tx::Transaction};

/// Where the data is kept.
#[derive(Clone)]
pub enum Location {
    /// A file, which is made if it is missing.
    Sqlite(PathBuf),
    /// A connection URL.
    Postgres(String),
}

impl Location {
    /// Reads `postgres://…` or `sqlite:PATH`. A relative path starts from `base`.
    pub fn parse(url: &str, base: &Path) -> Result<Self> {
        match url.trim().split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url.trim().into())),
            Some(("sqlite" | "file", path)) => Ok(Self::Sqlite(base.join(path.strip_prefix("//").unwrap_or(path)))),
            _ => Err(Error::Address("it must start with postgres:// or sqlite:".into())),
        }
    }
}

/// A handle on the database. Clones share its connections.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    backend: Backend,
    observer: OnceLock<Box<dyn Fn(CommitPhase) + Send + Sync>>,
}

enum Backend {
    Sqlite(Arc<sqlite::Database>),
    Postgres(Arc<postgres::Database>),
}

/// One side of a commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitPhase {
    /// Every statement has run, and none is durable.
    Before,
    /// The transaction is durable, and nothing has acted on it.
    After,
}

impl Store {
    /// Opens the database, and fails if it cannot be reached.
    pub async fn open(location: &Location) -> Result<Self> {
        let backend = match location {
            Location::Sqlite(path) => Backend::Sqlite(Arc::new(sqlite::Database::open(path)?)),
            Location::Postgres(url) => Backend::Postgres(Arc::new(postgres::Database::open(url).await?)),
        };
        Ok(Self(Arc::new(Shared { backend, observer: OnceLock::new() })))
    }

    /// Starts a transaction. On SQLite it holds the only writer, so keep it short and never start a second inside it.
    pub async fn begin(&self) -> Result<Tx> {
        let transaction = match &self.0.backend {
            Backend::Sqlite(database) => Transaction::Sqlite(database.begin().await?),
            Backend::Postgres(database) => Transaction::Postgres(Box::new(database.begin().await?)),
        };
        Ok(Tx::new(self.clone(), transaction))
    }

    /// Whether other servers may be working on the same data.
    pub fn is_shared(&self) -> bool {
        matches!(self.0.backend, Backend::Postgres(_))
    }

    /// Marks this process as the live server `node`, for as long as the result is held or the process lives.
    /// A SQLite file has room for one.
    pub async fn announce(&self, node: i64) -> Result<Presence> {
        Ok(Presence(match &self.0.backend {
            Backend::Sqlite(database) => Mark::File { _lock: database.lock()? },
            Backend::Postgres(database) => Mark::Connection(Box::new(database.announce(node).await?)),
        }))
    }

    /// Opens a channel to the other servers, with what they send on it. That ends if the connection is lost.
    pub async fn channel(&self, name: &str) -> Result<(postgres::Channel, mpsc::Receiver<String>)> {
        match &self.0.backend {
            Backend::Sqlite(_) => Err(Error::Statement("a SQLite file has one server, and no channels".into())),
            Backend::Postgres(database) => postgres::Channel::open(&database.address, name).await,
        }
    }

    /// Calls `observer` on both sides of every commit. The crash drill stops the process there.
    pub fn observe_commits(&self, observer: impl Fn(CommitPhase) + Send + Sync + 'static) {
        assert!(self.0.observer.set(Box::new(observer)).is_ok(), "a store has one commit observer");
    }

    pub(crate) fn observe(&self, phase: CommitPhase) {
        if let Some(observer) = self.0.observer.get() {
            observer(phase);
        }
    }

    pub(crate) async fn rows(&self, query: &Query<'_>) -> Result<Vec<Row>> {
        match &self.0.backend {
            Backend::Sqlite(database) => database.read(query).await,
            Backend::Postgres(database) => Box::pin(database.read(query)).await,
        }
    }
}

/// A lock that the operating system or the database drops the moment its process dies.
pub struct Presence(Mark);

enum Mark {
    File { _lock: std::fs::File },
    Connection(Box<postgres::Session>),
}

impl Presence {
    /// Whether another node's process has certainly let go of the database. A frozen one has not.
    pub async fn is_gone(&self, other_node: i64) -> Result<bool> {
        match &self.0 {
            Mark::File { .. } => Ok(true),
            Mark::Connection(session) => session.is_gone(other_node).await,
        }
    }

    /// When the database last started, by its own clock. A file has always been there.
    pub async fn database_started_at(&self) -> Result<i64> {
        match &self.0 {
            Mark::File { .. } => Ok(0),
            Mark::Connection(session) => session.database_started_at().await,
        }
    }

    /// Commits one statement on the lock's own connection, which never waits for the pool. PostgreSQL only.
    pub async fn execute(&mut self, query: Query<'_>) -> Result<()> {
        match &mut self.0 {
            Mark::File { .. } => Err(Error::Statement("a lock on a file has no connection".into())),
            Mark::Connection(session) => session.execute(&query).await,
        }
    }

    /// Whether the lock went with its connection, so that the node must announce itself again.
    pub fn is_lost(&self) -> bool {
        matches!(&self.0, Mark::Connection(session) if session.is_closed())
    }
}
