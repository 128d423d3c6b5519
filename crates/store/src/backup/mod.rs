//! One consistent copy of every table, in a form that either database can take.
//!
//! Tables are found in the database, so a program's own are included. Those that can be made again are not: SQLite's
//! virtual tables, generated columns, and tables whose names start with `derived_`. Triggers fire during a restore,
//! which is how such a table is filled.
//!
//! The file is read and written with blocking calls: this is for a command, and not for a server.

mod file;
mod postgres;
mod sqlite;

use std::{
    collections::BTreeMap,
    io::{BufRead, Seek, Write},
};

use file::{Reader, Writer};
use serde::{Deserialize, Serialize};

use crate::{Error, Location, Query, Result, Schema, Store, Tx, migrate, tx::Transaction};

/// What a backup holds.
#[derive(Debug, Clone, PartialEq)]
pub struct Contents {
    /// When it was taken, by the database's clock.
    pub taken_at: i64,
    /// The version of each schema.
    pub schemas: BTreeMap<String, usize>,
    /// The number of rows in each table.
    pub rows: BTreeMap<String, u64>,
}

/// A restore that waits for its commit.
pub struct Restoring {
    /// Holds every row, under the latest schemas. Dropping it leaves the database empty.
    pub tx: Tx,
    /// The backup's tables that no migration makes, and that were therefore passed over.
    pub foreign_tables: Vec<String>,
}

/// A backup that has been read to its end, and found whole.
pub struct Backup<R> {
    source: R,
    contents: Contents,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    table: String,
    columns: Vec<String>,
}

/// A row of either database's `COLUMNS`. Tables come in the order they were made in, so mostly parents before children.
#[derive(Deserialize)]
struct Column {
    table: String,
    name: String,
    /// Whether a [`Value`](crate::Value) holds it as it is. Any other type travels as text.
    is_plain: bool,
}

const VERSIONS: &str = "SELECT name, version FROM schema_versions";

/// Writes a snapshot of the database to `out`, a row at a time. It changes nothing, and holds up no writer.
pub async fn write(location: &Location, out: impl Write) -> Result<Contents> {
    match location {
        Location::Sqlite(path) => sqlite::dump(path, out),
        Location::Postgres(url) => postgres::dump(url, out).await,
    }
}

impl<R: BufRead + Seek> Backup<R> {
    /// Reads all of `source`, and refuses it if it is cut or damaged.
    pub fn verify(mut source: R) -> Result<Self> {
        let contents = Reader::open(&mut source)?.skim()?;
        Ok(Self { source, contents })
    }

    /// What it holds.
    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    /// `schemas` as they were when it was taken. Fails if it needs one that is missing, or a later version of one.
    pub fn schemas_then(&self, schemas: &[Schema]) -> Result<Vec<Schema>> {
        let versions = &self.contents.schemas;
        if let Some(name) = versions.keys().find(|name| schemas.iter().all(|schema| schema.name != *name)) {
            return Err(Error::Backup(format!(
                "it has the {name} tables, which this program does not know; restore it with the program and the \
                 release that made it"
            )));
        }
        let then = |&Schema { name, migrations }: &Schema| {
            let (found, known) = (versions.get(name).copied().unwrap_or(0), migrations.len());
            let newer = || {
                Error::Backup(format!(
                    "it has version {found} of the {name} tables, and this release knows {known}; upgrade it"
                ))
            };
            Ok(Schema { name, migrations: migrations.get(..found).ok_or_else(newer)? })
        };
        schemas.iter().map(then).collect()
    }

    /// Makes the tables as they were, fills them and migrates them, in one transaction on a database with no tables.
    pub async fn restore(mut self, store: &Store, schemas: &[Schema]) -> Result<Restoring> {
        let then = self.schemas_then(schemas)?;
        let mut tx = migrate::take_turn(store).await?;
        let query = if store.is_shared() { postgres::COLUMNS } else { sqlite::COLUMNS };
        let columns = || Query::new(query, Vec::new());
        if let Some(Column { table, .. }) = columns().optional(&mut tx).await? {
            return Err(Error::NotEmpty(table));
        }
        migrate::apply(&mut tx, &then).await?;
        let made: Vec<Column> = columns().all(&mut tx).await?;

        let closing =
            if store.is_shared() { postgres::prepare(&mut tx).await? } else { sqlite::prepare(&mut tx).await? };
        self.source.rewind().map_err(file::unreadable)?;
        let (mut reader, mut foreign_tables) = (Reader::open(&mut self.source)?, Vec::new());
        while let Some(table) = reader.next_table()? {
            if made.iter().all(|column| column.table != table.table) {
                foreign_tables.push(table.table);
                continue;
            }
            // A migration may have put rows there.
            tx.script(&format!("DELETE FROM {}", quoted(&table.table))).await?;
            match tx.backend() {
                Transaction::Sqlite(it) => sqlite::load(it.connection(), &table, &mut reader)?,
                Transaction::Postgres(it) => postgres::load(it.client(), &table, &mut reader).await?,
            }
        }
        for statement in closing {
            tx.script(&statement).await?;
        }
        migrate::apply(&mut tx, schemas).await?;
        Ok(Restoring { tx, foreign_tables })
    }
}

/// Each table to copy, with the query that reads it.
fn plan(columns: &[Column]) -> Result<Vec<(Table, String)>> {
    if columns.iter().all(|column| column.table != "schema_versions") {
        return Err(Error::Unavailable("it has no tables yet, so there is nothing to back up".into()));
    }
    let is_copied = |table: &&[Column]| table[0].table != "schema_versions" && !table[0].table.starts_with("derived_");
    let tables = columns.chunk_by(|a, b| a.table == b.table).filter(is_copied).map(|columns| {
        let read =
            |it: &Column| if it.is_plain { quoted(&it.name) } else { format!("CAST({} AS TEXT)", quoted(&it.name)) };
        let (table, list) = (columns[0].table.clone(), columns.iter().map(read).collect::<Vec<_>>().join(", "));
        let query = format!("SELECT {list} FROM {}", quoted(&table));
        (Table { table, columns: columns.iter().map(|it| it.name.clone()).collect() }, query)
    });
    Ok(tables.collect())
}

impl Table {
    /// `"name" ("a", "b")`
    fn with_columns(&self) -> String {
        let columns: Vec<_> = self.columns.iter().map(|name| quoted(name)).collect();
        format!("{} ({})", quoted(&self.table), columns.join(", "))
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
