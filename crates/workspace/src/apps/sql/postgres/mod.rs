//! A PostgreSQL database.
//!
//! A query runs in a read-only transaction that is rolled back. That stops writes, but not the functions that read
//! files, signal other sessions or change roles. So the server is first asked for the query's parse tree, in which it has
//! resolved every name and expanded every view, and its catalog then says whether all that the tree uses is harmless.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use futures::TryStreamExt;
use parking_lot::Mutex;
use serde_json::{Value, value::RawValue};
use switchboard_engine::{Error, Result};
use switchboard_store::postgres::Address;
use tokio_postgres::{AsyncMessage, Client, SimpleQueryMessage, error::SqlState, types::Type};

use super::{
    OWN_DATABASE, READ_ONLY,
    table::{self, CELL_BYTES, ROWS, Table},
    too_slow,
};

/// Levels of an array or a JSON value that keep their structure. What lies deeper is text.
const NESTING: usize = 16;

pub(super) struct Source {
    address: Address,
    idle: Mutex<Vec<Session>>,
}

/// A connection. Dropping it ends whatever it was doing.
struct Session {
    client: Client,
    /// The parse trees that the server has sent.
    trees: Arc<Mutex<Vec<String>>>,
    _driver: tokio_util::task::AbortOnDropHandle<()>,
}

impl Source {
    pub(super) fn new(url: &str) -> Result<Self> {
        Ok(Self { address: Address::parse(url).map_err(Error::invalid)?, idle: Mutex::default() })
    }

    pub(super) async fn describe(&self, time_limit: Duration) -> Result<Vec<String>> {
        let session = self.begin(time_limit).await?;
        let rows = session.client.query_typed(include_str!("describe.sql"), &[]).await;
        self.end(session).await;
        Ok(rows.map_err(|error| explain(error, time_limit))?.iter().map(|row| row.get(0)).collect())
    }

    pub(super) async fn query(&self, sql: &str, time_limit: Duration) -> Result<Table> {
        let (sql, session) = (without_terminator(sql), self.begin(time_limit).await?);
        let outcome = async {
            match session.vet(sql).await? {
                Ok(columns) => session.fetch(sql, columns).await.map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            }
        };
        let outcome = outcome.await;
        // A connection whose rows were not all read may have many more to send.
        if !matches!(outcome, Ok(Ok((_, false)))) {
            self.end(session).await;
        }
        Ok(outcome.map_err(|error| explain(error, time_limit))??.0.finish())
    }

    async fn begin(&self, time_limit: Duration) -> Result<Session> {
        let begin = format!(
            "BEGIN READ ONLY; SET LOCAL statement_timeout = {}; {}",
            time_limit.as_millis(),
            include_str!("begin.sql")
        );
        loop {
            let idle = self.idle.lock().pop();
            let was_idle = idle.is_some();
            let session = match idle {
                Some(session) => session,
                None => self.connect().await.map_err(|error| explain(error, time_limit))?,
            };
            match session.client.simple_query(&begin).await {
                Ok(replies) if replies.iter().any(|it| first_cell(it) == Some("own")) => {
                    return Err(Error::forbidden(OWN_DATABASE));
                }
                Ok(_) => return Ok(session),
                // The server may have restarted since it was last used.
                Err(_) if was_idle => {}
                Err(error) => return Err(explain(error, time_limit)),
            }
        }
    }

    async fn end(&self, session: Session) {
        if session.client.batch_execute("ROLLBACK").await.is_ok() {
            self.idle.lock().push(session);
        }
    }

    async fn connect(&self) -> Result<Session, tokio_postgres::Error> {
        let (client, mut connection) = self.address.config.connect(self.address.tls.clone()).await?;
        let trees = Arc::new(Mutex::new(Vec::new()));
        let received = Arc::clone(&trees);
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|task| connection.poll_message(task)).await {
                if let AsyncMessage::Notice(notice) = message
                    && notice.routine() == Some("elog_node_display")
                {
                    received.lock().extend(notice.detail().map(Into::into));
                }
            }
        });
        Ok(Session { client, trees, _driver: tokio_util::task::AbortOnDropHandle::new(driver) })
    }
}

impl Session {
    /// Has the server parse one statement, which runs none of it. Returns its columns, or why it may not run.
    async fn vet(&self, sql: &str) -> Result<Result<Vec<String>>, tokio_postgres::Error> {
        self.client.batch_execute("SET LOCAL client_min_messages = log; SET LOCAL debug_print_rewritten = on").await?;
        self.trees.lock().clear();
        let statement = self.client.prepare(sql).await?;
        // Any trees after the first are the driver's, from looking up the types of columns.
        let tree = self.trees.lock().drain(..).next().unwrap_or_default();
        self.client.batch_execute("SET LOCAL debug_print_rewritten = off").await?;

        let words: Vec<_> = tree.split_ascii_whitespace().collect();
        let numbers_after = |fields: &[&str]| -> Vec<u32> {
            let pairs = words.windows(2).filter(|pair| fields.contains(&pair[0]));
            pairs.filter_map(|pair| pair[1].trim_end_matches(['}', ')']).parse().ok()).collect()
        };
        let commands = numbers_after(&[":commandType"]);
        if commands.is_empty() || commands.iter().any(|&command| command != 1) || statement.columns().is_empty() {
            return Ok(Err(Error::invalid(READ_ONLY)));
        }
        let functions = numbers_after(&[":funcid", ":opfuncid", ":aggfnoid", ":winfnoid"]);
        let uses = [(&functions as _, Type::OID_ARRAY), (&numbers_after(&[":relid"]) as _, Type::OID_ARRAY)];
        Ok(match self.client.query_typed(include_str!("vet.sql"), &uses).await?.first() {
            Some(refusal) => Err(Error::invalid(refusal.get::<_, &str>(0))),
            None => Ok(statement.columns().iter().map(|column| column.name().into()).collect()),
        })
    }

    /// The rows, and whether the server has sent all that it was asked for. It turns every type into JSON, and cuts a
    /// long value before sending it.
    async fn fetch(&self, sql: &str, columns: Vec<String>) -> Result<(Table, bool), tokio_postgres::Error> {
        let names: Vec<_> = (0..columns.len()).map(|index| format!("c{index}")).collect();
        let cell = |name| format!("pg_catalog.left(pg_catalog.to_json({name})::text, {})", CELL_BYTES + 2);
        let cells: Vec<_> = names.iter().map(cell).collect();
        let (cells, names) = (cells.join(","), names.join(","));
        let declare = format!("DECLARE answer NO SCROLL CURSOR FOR SELECT {cells} FROM ({sql}\n) AS query ({names})");
        self.client.execute_typed(&declare, &[]).await?;

        let mut table = Table::new(columns);
        let mut replies = pin!(self.client.simple_query_raw(&format!("FETCH {} FROM answer", ROWS + 1)).await?);
        while let Some(reply) = replies.try_next().await? {
            let SimpleQueryMessage::Row(row) = reply else { continue };
            let cells = (0..row.len()).map(|index| from_json(&mut table, row.get(index).unwrap_or("null"), NESTING));
            let cells = cells.collect();
            if !table.push(cells) {
                return Ok((table, false));
            }
        }
        Ok((table, true))
    }
}

/// Reads JSON without rounding its numbers. What was cut is no longer JSON, and stays text.
fn from_json(table: &mut Table, json: &str, nesting: usize) -> Value {
    let json = json.trim();
    let mut nested = |raw: &RawValue| from_json(table, raw.get(), nesting - 1);
    let value = match json.as_bytes().first() {
        _ if json.len() > CELL_BYTES && !json.starts_with('"') => None,
        Some(b'[' | b'{') if nesting == 0 => None,
        Some(b'[') => serde_json::from_str::<Vec<_>>(json).ok().map(|items| items.into_iter().map(nested).collect()),
        Some(b'{') => serde_json::from_str::<BTreeMap<String, _>>(json)
            .ok()
            .map(|fields| fields.into_iter().map(|(name, raw)| (name, nested(raw))).collect()),
        Some(b'"') => serde_json::from_str::<String>(json).ok().map(|text| table.text(&text)),
        Some(b'-' | b'0'..=b'9') => Some(table::decimal(json)),
        _ => serde_json::from_str(json).ok(),
    };
    value.unwrap_or_else(|| table.text(json.strip_prefix('"').unwrap_or(json)))
}

/// The statement becomes a subquery, where a final semicolon has no place.
fn without_terminator(sql: &str) -> &str {
    let is_comment = |line: &str| line.is_empty() || line.starts_with("--") && !line.contains(['\'', '"']);
    match sql.rsplit_once(';') {
        Some((statement, rest)) if rest.lines().map(str::trim).all(is_comment) => statement,
        _ => sql,
    }
}

fn first_cell(reply: &SimpleQueryMessage) -> Option<&str> {
    if let SimpleQueryMessage::Row(row) = reply { row.get(0) } else { None }
}

fn explain(error: tokio_postgres::Error, time_limit: Duration) -> Error {
    let hint = error.as_db_error().and_then(|refusal| refusal.hint()).map(|hint| format!(". {hint}"));
    match error.code() {
        Some(&SqlState::QUERY_CANCELED) => too_slow(time_limit),
        Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => Error::invalid(READ_ONLY),
        _ => match switchboard_store::Error::from(error) {
            switchboard_store::Error::Statement(message) => Error::invalid(message + &hint.unwrap_or_default()),
            other => Error::unavailable(other),
        },
    }
}
