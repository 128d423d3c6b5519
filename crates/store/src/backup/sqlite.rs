//! SQLite's side of a backup and a restore.

use std::{
    io::{BufRead, Write},
    path::Path,
    time::Duration,
};

use rusqlite::{Connection, OpenFlags, params_from_iter};

use super::{Column, Contents, Reader, Table, VERSIONS, Writer, plan};
use crate::{Error, Result, Tx, dialect::to_sqlite, sqlite::owned};

pub(super) const COLUMNS: &str = r"
    SELECT s.name, c.name, TRUE FROM sqlite_schema s, pragma_table_xinfo(s.name) c
    WHERE s.name IN (SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table')
      AND s.type = 'table' AND s.name NOT LIKE 'sqlite\_%' ESCAPE '\' AND c.hidden = 0
    ORDER BY s.rowid, c.cid";

pub(super) fn dump(path: &Path, out: impl Write) -> Result<Contents> {
    // A reader of a write-ahead log may have to make that log's index.
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE);
    let connection = connection.map_err(|error| Error::Unavailable(error.to_string()))?;
    connection.busy_timeout(Duration::from_secs(5))?;
    connection.execute_batch("PRAGMA query_only = ON; BEGIN")?;

    let column = |row: &rusqlite::Row| Ok(Column { table: row.get(0)?, name: row.get(1)?, is_plain: row.get(2)? });
    let tables = plan(&connection.prepare(COLUMNS)?.query_map([], column)?.collect::<Result<Vec<_>, _>>()?)?;
    let mut versions = connection.prepare(VERSIONS)?;
    let versions = versions.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?;
    let now = connection.query_row(&to_sqlite("SELECT {now}"), [], |row| row.get(0))?;

    let mut writer = Writer::open(out, now, versions)?;
    for (table, query) in tables {
        writer.table(&table)?;
        let mut statement = connection.prepare(&query)?;
        let cells = |row: &rusqlite::Row| (0..table.columns.len()).map(|at| row.get_ref(at).map(owned)).collect();
        for row in statement.query_map([], cells)? {
            writer.row(row?)?;
        }
    }
    writer.close()
}

/// Leaves foreign keys to the commit, so that nothing has to follow the rows.
pub(super) async fn prepare(tx: &mut Tx) -> Result<Vec<String>> {
    tx.script("PRAGMA defer_foreign_keys = ON").await.map(|()| Vec::new())
}

pub(super) fn load(connection: &Connection, table: &Table, reader: &mut Reader<impl BufRead>) -> Result<()> {
    let places = vec!["?"; table.columns.len()].join(", ");
    let mut insert = connection.prepare(&format!("INSERT INTO {} VALUES ({places})", table.with_columns()))?;
    while let Some(row) = reader.next_row()? {
        insert.execute(params_from_iter(&row))?;
    }
    Ok(())
}
