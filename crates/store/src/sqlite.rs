//! SQLite, with group commit.
//!
//! Each transaction is a savepoint on the one writing connection. The first of a group opens the real transaction and
//! calls the committer, which queues for the writer behind everyone already waiting. So all who arrive during one
//! fsync share the next, and nobody waits for a timer.

use std::{
    fs::{File, TryLockError},
    mem,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::Duration,
};

use rusqlite::{
    Connection, ErrorCode, ToSql, ffi, params_from_iter,
    types::{Assign, ValueRef},
};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::{
    Error, Query, Result, Value,
    dialect::{Translations, to_sqlite},
    row::Row,
    tx::Completion,
};

pub(crate) struct Database {
    path: PathBuf,
    translations: Translations,
    readers: parking_lot::Mutex<Vec<Connection>>,
    writer: Arc<Mutex<Writer>>,
    call_committer: mpsc::Sender<()>,
}

struct Writer {
    connection: Connection,
    /// The transactions that wait for the open group's fsync.
    group: Vec<Completion>,
}

pub(crate) struct Transaction {
    database: Arc<Database>,
    writer: OwnedMutexGuard<Writer>,
    kept: bool,
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // Closing any descriptor of a file drops this process's locks on it, so an existing one is left to SQLite.
        if !path.exists() {
            open_private(path)?;
        }
        let connection = connect(path, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        let writer = Arc::new(Mutex::new(Writer { connection, group: Vec::new() }));
        let (call_committer, calls) = mpsc::channel();
        let committer = Arc::clone(&writer);
        std::thread::spawn(move || calls.iter().for_each(|()| commit_group(&committer)));
        let translations = Translations::new(to_sqlite);
        Ok(Self { path: path.into(), translations, readers: Default::default(), writer, call_committer })
    }

    pub(crate) fn lock(&self) -> Result<File> {
        let file = open_private(&self.path.with_added_extension("lock"))?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(self.path.display().to_string()),
            TryLockError::Error(error) => Error::Unavailable(error.to_string()),
        })?;
        Ok(file)
    }

    pub(crate) async fn begin(self: &Arc<Self>) -> Result<Transaction> {
        let writer = Arc::clone(&self.writer).lock_owned().await;
        if writer.connection.is_autocommit() {
            writer.run("BEGIN IMMEDIATE")?;
            let _ = self.call_committer.send(());
        }
        writer.run("SAVEPOINT member")?;
        Ok(Transaction { database: Arc::clone(self), writer, kept: false })
    }

    pub(crate) async fn read(self: &Arc<Self>, query: &Query<'_>) -> Result<Vec<Row>> {
        if !query.slow {
            return self.read_here(query);
        }
        let parameters = query.parameters.iter().map(|value| owned(value.into())).collect();
        let (database, query) = (Arc::clone(self), Query::new(query.sql, parameters));
        let read = tokio::task::spawn_blocking(move || database.read_here(&query));
        read.await.map_err(|error| Error::Unavailable(error.to_string()))?
    }

    fn read_here(&self, query: &Query<'_>) -> Result<Vec<Row>> {
        let idle = self.readers.lock().pop();
        let reader = idle.map_or_else(|| connect(&self.path, "PRAGMA query_only = ON"), Ok)?;
        let rows = self.rows(&reader, query);
        self.readers.lock().push(reader);
        rows
    }

    fn rows(&self, connection: &Connection, query: &Query<'_>) -> Result<Vec<Row>> {
        let mut statement = connection.prepare_cached(&self.translations.of(query.sql))?;
        let (width, mut rows) = (statement.column_count(), Vec::new());
        let mut cursor = statement.query(params_from_iter(&query.parameters))?;
        while let Some(row) = cursor.next()? {
            rows.push((0..width).map(|column| owned(row.get_ref_unwrap(column))).collect());
        }
        Ok(rows)
    }
}

fn commit_group(writer: &Mutex<Writer>) {
    let mut writer = writer.blocking_lock();
    if writer.connection.is_autocommit() {
        return;
    }
    let result = writer.run("COMMIT");
    if result.is_err() {
        let _ = writer.run("ROLLBACK");
    }
    let group = mem::take(&mut writer.group);
    drop(writer);
    group.into_iter().for_each(|completion| completion(result.clone()));
}

impl Writer {
    fn run(&self, sql: &str) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute([])?;
        Ok(())
    }
}

impl Transaction {
    pub(crate) fn connection(&self) -> &Connection {
        &self.writer.connection
    }

    pub(crate) fn execute(&mut self, query: &Query<'_>) -> Result<u64> {
        let mut statement = self.writer.connection.prepare_cached(&self.database.translations.of(query.sql))?;
        Ok(statement.execute(params_from_iter(&query.parameters))? as u64)
    }

    pub(crate) fn rows(&mut self, query: &Query<'_>) -> Result<Vec<Row>> {
        self.database.rows(&self.writer.connection, query)
    }

    pub(crate) fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.writer.connection.execute_batch(&to_sqlite(sql))?)
    }

    pub(crate) fn commit(mut self, completion: Completion) {
        match self.writer.run("RELEASE member") {
            Ok(()) => {
                self.kept = true;
                self.writer.group.push(completion);
            }
            Err(error) => completion(Err(error)),
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.kept {
            return;
        }
        // On a full disk or an I/O error SQLite undoes the whole group, and the savepoint is gone with it.
        if self.writer.run("ROLLBACK TO member").and_then(|()| self.writer.run("RELEASE member")).is_err() {
            let _ = self.writer.run("ROLLBACK");
            let lost = Error::Full("a write failed".into());
            self.writer.group.drain(..).for_each(|completion| completion(Err(lost.clone())));
        }
    }
}

fn connect(path: &Path, pragmas: &str) -> Result<Connection> {
    let connect = || {
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.set_prepared_statement_cache_capacity(256);
        connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY")?;
        connection.execute_batch(pragmas)?;
        Ok(connection)
    };
    connect().map_err(|error: rusqlite::Error| Error::Unavailable(format!("{}: {error}", path.display())))
}

fn open_private(path: &Path) -> Result<File> {
    let file = File::options().append(true).create(true).mode(0o600).open(path);
    file.map_err(|error| Error::Unavailable(format!("{}: {error}", path.display())))
}

pub(crate) fn owned(value: ValueRef<'_>) -> Value<'static> {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned().into()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec().into()),
    }
}

impl<'a> From<&'a Value<'_>> for ValueRef<'a> {
    fn from(value: &'a Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Integer(number) => Self::Integer(*number),
            Value::Real(number) => Self::Real(*number),
            Value::Text(text) => Self::Text(text.as_bytes()),
            Value::Blob(bytes) => Self::Blob(bytes),
        }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        ValueRef::from(self).to_sql(place)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{CannotOpen, DatabaseBusy, DatabaseLocked, DiskFull, ReadOnly, SystemIoFailure};
        let message = error.to_string();
        match error.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
            Some((_, ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY)) => Self::Duplicate(message),
            Some((DiskFull, _) | (_, ffi::SQLITE_IOERR_WRITE)) => Self::Full(message),
            Some((CannotOpen | DatabaseBusy | DatabaseLocked | ReadOnly | SystemIoFailure, _)) => {
                Self::Unavailable(message)
            }
            _ => Self::Statement(message),
        }
    }
}
