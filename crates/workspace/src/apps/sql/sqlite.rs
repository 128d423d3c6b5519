//! A SQLite file, opened read-only; or a `.sql` script, run into memory.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use rusqlite::{
    Connection, ErrorCode, OpenFlags,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
    types::ValueRef,
};
use serde_json::Value;
use switchboard_engine::{Error, Result};

use super::{
    OWN_DATABASE, READ_ONLY,
    table::{self, CELL_BYTES, Table},
    too_slow,
};
use crate::saved_text;

/// Bytes in one stored row, or in one value that a query computes.
const VALUE_BYTES: i32 = 32 << 20;

/// The pragmas that only describe this database. Full-text search itself asks for `data_version`.
const PRAGMAS: [&str; 7] =
    ["table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list", "data_version"];

const TABLES: &str = "SELECT name FROM pragma_table_list
                      WHERE schema = 'main' AND type <> 'shadow' AND name NOT GLOB 'sqlite_*' ORDER BY name";

const COLUMNS: &str = r#"
    SELECT group_concat(
        iif(c.name GLOB '*[^A-Za-z0-9_]*', format('"%w"', c.name), c.name) || rtrim(' ' || c.type) ||
        coalesce((SELECT ' REFERENCES ' || k."table" FROM pragma_foreign_key_list(?1) k WHERE k."from" = c.name), ''),
        ', ')
    FROM pragma_table_xinfo(?1) c WHERE c.hidden <> 1"#;

pub(super) struct Source {
    path: PathBuf,
}

impl Source {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub(super) async fn describe(&self, time_limit: Duration) -> Result<Vec<String>> {
        self.with_connection(time_limit, |connection| {
            let names = connection.prepare(TABLES)?.query_map([], |row| row.get(0))?.collect::<Result<Vec<_>, _>>()?;
            // A view may name a table that is gone, and that must not hide the others.
            let describe = |name: String| {
                let columns: String = connection.query_row(COLUMNS, [&name], |row| row.get(0)).ok()?;
                let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
                Some(if is_plain { format!("{name}({columns})") } else { format!("{name:?}({columns})") })
            };
            Ok(names.into_iter().filter_map(describe).collect())
        })
        .await
    }

    pub(super) async fn query(&self, sql: &str, time_limit: Duration) -> Result<Table> {
        let sql = sql.to_owned();
        self.with_connection(time_limit, move |connection| {
            let mut statement = connection.prepare(&sql)?;
            let width = statement.column_count();
            if !statement.readonly() || width == 0 {
                return Err(rusqlite::Error::InvalidQuery);
            }
            let mut table = Table::new(statement.column_names().map(Into::into).collect());
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                let cells = (0..width).map(|column| Ok(cell(&mut table, row.get_ref(column)?)));
                let cells = cells.collect::<rusqlite::Result<_>>()?;
                if !table.push(cells) {
                    break;
                }
            }
            Ok(table.finish())
        })
        .await
    }

    /// Each use has its own connection, so it sees a file that was replaced and leaves nothing behind.
    async fn with_connection<T: Send + 'static>(
        &self,
        time_limit: Duration,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let source = Self::new(self.path.clone());
        let task = move || work(&source.open(time_limit)?).map_err(|error| explain(error, time_limit));
        tokio::task::spawn_blocking(task).await?
    }

    fn open(&self, time_limit: Duration) -> Result<Connection> {
        let unusable = |cause: &str| Error::unavailable(format!("cannot open {}: {cause}", self.path.display()));
        if !self.path.is_file() {
            return Err(unusable("there is no such file"));
        }
        let is_script = self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"));
        let script = is_script.then(|| saved_text::read(&self.path)).transpose()?;
        match self.connect(script.as_deref(), time_limit) {
            Ok((_, true)) => Err(Error::forbidden(OWN_DATABASE)),
            Ok((connection, false)) => Ok(connection),
            Err(error) => Err(unusable(&explain(error, time_limit).to_string())),
        }
    }

    /// A confined connection, and whether it leads to a server's own tables.
    fn connect(&self, script: Option<&str>, time_limit: Duration) -> rusqlite::Result<(Connection, bool)> {
        let mut connection = match script {
            Some(_) => Connection::open_in_memory()?,
            None => Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
        };
        let deadline = Instant::now() + time_limit;
        connection.progress_handler(1_000, Some(move || Instant::now() > deadline))?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, VALUE_BYTES)?;
        connection.execute_batch(script.unwrap_or_default())?;
        connection.execute_batch("PRAGMA query_only = ON")?;
        let query = "SELECT COUNT(*) = 2 FROM sqlite_schema WHERE name IN ('request_keys', 'runs_due')";
        let is_own = connection.query_row(query, [], |row| row.get(0))?;
        connection.authorizer(Some(authorize))?;
        Ok((connection, is_own))
    }
}

/// The connection itself refuses writes. This refuses what would change the connection, or reach beyond it.
fn authorize(context: AuthContext<'_>) -> Authorization {
    let is_allowed = match context.action {
        AuthAction::Pragma { pragma_name, .. } => PRAGMAS.iter().any(|it| it.eq_ignore_ascii_case(pragma_name)),
        AuthAction::Function { function_name } => !matches!(function_name, "load_extension" | "fts3_tokenizer"),
        AuthAction::Attach { .. } | AuthAction::Detach { .. } | AuthAction::Unknown { .. } => false,
        _ => true,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

fn cell(table: &mut Table, value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => table::integer(number),
        ValueRef::Real(number) if number.is_finite() => number.into(),
        ValueRef::Real(number) => if number > 0.0 { "Infinity" } else { "-Infinity" }.into(),
        ValueRef::Text(text) => table.text(&String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => table.text(&format!("\\x{}", hex::encode(&bytes[..bytes.len().min(CELL_BYTES)]))),
    }
}

fn explain(error: rusqlite::Error, time_limit: Duration) -> Error {
    use rusqlite::Error::{Empty, InvalidQuery, MultipleStatement, SqlInputError};
    match (error.sqlite_error_code(), error) {
        (Some(ErrorCode::OperationInterrupted), _) => too_slow(time_limit),
        (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), error) => Error::unavailable(error),
        (Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly), _)
        | (_, Empty | InvalidQuery | MultipleStatement) => Error::invalid(READ_ONLY),
        (_, SqlInputError { msg, .. }) => Error::invalid(msg),
        (_, error) => Error::invalid(error),
    }
}
