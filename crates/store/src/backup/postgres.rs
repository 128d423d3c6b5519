//! PostgreSQL's side of a backup and a restore.

use std::{
    io::{BufRead, Write},
    mem,
    pin::pin,
};

use bytes::Bytes;
use futures::{SinkExt, TryStreamExt};
use tokio_postgres::Client;

use super::{Column, Contents, Reader, Table, VERSIONS, Writer, plan, quoted};
use crate::{Result, Tx, Value, dialect::to_postgres, postgres::Address, sql};

/// An extension's tables are its own to make.
pub(super) const COLUMNS: &str = "
    SELECT t.relname::text, c.attname::text, c.atttypid = ANY ('{bool,int4,int8,float8,text,bytea}'::regtype[]::oid[])
    FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
    WHERE t.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
      AND t.relkind IN ('r', 'p') AND NOT t.relispartition
      AND c.attnum > 0 AND NOT c.attisdropped AND c.attgenerated = ''
      AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE objid = t.oid AND deptype = 'e')
    ORDER BY t.oid, c.attnum";

/// For each foreign key, how to drop it and how to add it again.
const FOREIGN_KEYS: &str = "
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint
    WHERE contype = 'f' AND conparentid = 0
      AND connamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())";

/// For each column that counts up, how to make it go on after the rows that are there.
const COUNTERS: &str = "
    SELECT format('SELECT setval(%L, MAX(%I)) FROM %s HAVING MAX(%2$I) > 0', counter, attname, attrelid::regclass)
    FROM (SELECT attrelid, attname, pg_get_serial_sequence(attrelid::regclass::text, attname) AS counter
          FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
          WHERE t.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
            AND t.relkind IN ('r', 'p') AND c.attnum > 0 AND NOT c.attisdropped OFFSET 0) AS columns
    WHERE counter IS NOT NULL";

/// A slow disk must not end the transaction. Row security would hide rows, so it is made an error instead.
const PATIENT: &str =
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL row_security = off";

/// Bytes of rows that are sent at once.
const CHUNK: usize = 1 << 16;

pub(super) async fn dump(url: &str, out: impl Write) -> Result<Contents> {
    let client = Address::parse(url)?.connect().await?;
    client.batch_execute(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {PATIENT}")).await?;

    let column = |row: &tokio_postgres::Row| Column { table: row.get(0), name: row.get(1), is_plain: row.get(2) };
    let tables = plan(&client.query(COLUMNS, &[]).await?.iter().map(column).collect::<Vec<_>>())?;
    let versions = client.query(VERSIONS, &[]).await?.iter().map(|row| (row.get(0), row.get(1))).collect();
    let now = client.query_one(&to_postgres("SELECT {now}"), &[]).await?.get(0);

    let mut writer = Writer::open(out, now, versions)?;
    for (table, query) in tables {
        writer.table(&table)?;
        let mut rows = pin!(client.query_raw(&query, Vec::<Value>::new()).await?);
        while let Some(row) = rows.try_next().await? {
            writer.row((0..row.len()).map(|at| row.try_get(at)).collect::<Result<_, _>>()?)?;
        }
    }
    writer.close()
}

/// Lifts the foreign keys, so that tables can come in any order. Returns the statements that must follow the rows.
pub(super) async fn prepare(tx: &mut Tx) -> Result<Vec<String>> {
    tx.script(PATIENT).await?;
    let mut closing: Vec<String> = sql!(COUNTERS).all(&mut *tx).await?;
    for (drop, add) in sql!(FOREIGN_KEYS).all::<(String, String)>(&mut *tx).await? {
        tx.script(&drop).await?;
        closing.push(add);
    }
    Ok(closing)
}

/// Uses `COPY`'s text form, which every type of column can read.
pub(super) async fn load(client: &Client, table: &Table, reader: &mut Reader<impl BufRead>) -> Result<()> {
    let mut sink = pin!(client.copy_in::<_, Bytes>(&format!("COPY {} FROM STDIN", table.with_columns())).await?);
    let mut chunk = Vec::new();
    while let Some(row) = reader.next_row()? {
        for (value, count) in row.iter().zip(1..) {
            write_as_text(&mut chunk, value);
            chunk.push(if count == row.len() { b'\n' } else { b'\t' });
        }
        if chunk.len() >= CHUNK {
            sink.send(mem::take(&mut chunk).into()).await?;
        }
    }
    sink.send(chunk.into()).await?;
    sink.finish().await?;
    // Otherwise the first queries are planned as if it were empty.
    Ok(client.batch_execute(&format!("ANALYZE {}", quoted(&table.table))).await?)
}

fn write_as_text(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => out.extend(br"\N"),
        Value::Integer(number) => out.extend(number.to_string().bytes()),
        Value::Real(number) => out.extend(format!("{number:?}").bytes()),
        Value::Blob(bytes) => out.extend(br"\\x".iter().chain(hex::encode(bytes).as_bytes())),
        Value::Text(text) => text.bytes().for_each(|byte| match byte {
            b'\\' => out.extend(br"\\"),
            b'\t' => out.extend(br"\t"),
            b'\n' => out.extend(br"\n"),
            b'\r' => out.extend(br"\r"),
            other => out.push(other),
        }),
    }
}
