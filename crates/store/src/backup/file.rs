//! The backup's format: JSON Lines.
//!
//! ```text
//! {"switchboardBackup":1,"takenAt":1767225600000,"schemas":{"notes":1}}
//! {"table":"notes","columns":["id","text","score","image"]}
//! [1,"milk",{"real":"0.5"},{"bytes":"iVBORw=="}]
//! {"sha256":"…"}
//! ```
//!
//! The digest covers every line before it, each with a plain `\n` at its end.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::{Contents, Table};
use crate::{Error, Result, Value, row::Row};

const FORMAT: u64 = 1;
const OPENING: &[u8] = br#"{"switchboardBackup":"#;
const CLOSING: &[u8] = br#"{"sha256":"#;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    switchboard_backup: u64,
    taken_at: i64,
    schemas: BTreeMap<String, usize>,
}

pub(super) struct Writer<W> {
    out: W,
    line: Vec<u8>,
    digest: Sha256,
    contents: Contents,
    table: String,
}

impl<W: Write> Writer<W> {
    pub(super) fn open(out: W, taken_at: i64, versions: Vec<(String, i64)>) -> Result<Self> {
        let schemas: BTreeMap<_, _> = versions.into_iter().map(|(name, version)| (name, version as usize)).collect();
        let contents = Contents { taken_at, schemas: schemas.clone(), rows: BTreeMap::new() };
        let mut writer = Self { out, line: Vec::new(), digest: Sha256::new(), contents, table: String::new() };
        writer.put(&Header { switchboard_backup: FORMAT, taken_at, schemas })?;
        Ok(writer)
    }

    pub(super) fn table(&mut self, table: &Table) -> Result<()> {
        self.table.clone_from(&table.table);
        self.contents.rows.insert(table.table.clone(), 0);
        self.put(table)
    }

    pub(super) fn row(&mut self, row: Row) -> Result<()> {
        *self.contents.rows.get_mut(&self.table).expect("a table comes before its rows") += 1;
        self.put(&row.into_iter().map(Cell).collect::<Vec<_>>())
    }

    pub(super) fn close(mut self) -> Result<Contents> {
        self.put(&json!({"sha256": hex::encode(self.digest.clone().finalize())}))?;
        self.out.flush().map_err(unwritable)?;
        Ok(self.contents)
    }

    fn put(&mut self, value: &impl Serialize) -> Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, value).expect("a line serializes as JSON");
        self.line.push(b'\n');
        self.digest.update(&self.line);
        self.out.write_all(&self.line).map_err(unwritable)
    }
}

struct Cell(Value<'static>);

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Value::Null => to.serialize_unit(),
            Value::Integer(number) => to.serialize_i64(*number),
            Value::Text(text) => to.serialize_str(text),
            // As text, since JSON has no infinity.
            Value::Real(number) => to.collect_map([("real", format!("{number:?}"))]),
            Value::Blob(bytes) => to.collect_map([("bytes", BASE64_STANDARD.encode(bytes))]),
        }
    }
}

fn value_of(cell: Json) -> Option<Value<'static>> {
    Some(match cell {
        Json::Null => Value::Null,
        Json::Number(number) => Value::Integer(number.as_i64()?),
        Json::String(text) => Value::Text(text.into()),
        tagged => match tagged["real"].as_str() {
            Some(number) => Value::Real(number.parse().ok()?),
            None => Value::Blob(BASE64_STANDARD.decode(tagged["bytes"].as_str()?).ok()?.into()),
        },
    })
}

pub(super) struct Reader<R> {
    source: R,
    /// The line that is next to be used, and its number. The digest covers those before it.
    line: Vec<u8>,
    number: u64,
    digest: Sha256,
    contents: Contents,
}

impl<R: BufRead> Reader<R> {
    pub(super) fn open(mut source: R) -> Result<Self> {
        match source.fill_buf().map_err(unreadable)? {
            [] => return Err(refuse("it is empty")),
            [0x1f, 0x8b, ..] | [0x28, 0xb5, ..] | [b'P', b'K', ..] => {
                return Err(refuse("it is compressed; unpack it first"));
            }
            start if !start.starts_with(OPENING) => return Err(refuse("it was not made by the backup command")),
            _ => {}
        }
        let contents = Contents { taken_at: 0, schemas: BTreeMap::new(), rows: BTreeMap::new() };
        let mut reader = Self { source, line: Vec::new(), number: 0, digest: Sha256::new(), contents };
        reader.read_line()?;
        // A later format may have another header.
        match reader.parse::<Json>()?["switchboardBackup"].as_u64() {
            Some(FORMAT) => {}
            Some(found @ FORMAT..) => {
                return Err(refuse(format!("it has format {found}, and this release knows {FORMAT}; upgrade it")));
            }
            _ => return Err(reader.damaged()),
        }
        let Header { taken_at, schemas, .. } = reader.parse()?;
        (reader.contents.taken_at, reader.contents.schemas) = (taken_at, schemas);
        reader.advance()?;
        Ok(reader)
    }

    /// Checks the whole file, and counts its rows without parsing them.
    pub(super) fn skim(mut self) -> Result<Contents> {
        while let Some(Table { table, .. }) = self.next_table()? {
            let rows = self.skip_rows()?;
            self.contents.rows.insert(table, rows);
        }
        Ok(self.contents)
    }

    /// Passes over the rows that are left of the last table. At the end of the file it checks the digest.
    pub(super) fn next_table(&mut self) -> Result<Option<Table>> {
        self.skip_rows()?;
        if !self.line.starts_with(CLOSING) {
            let table = self.parse()?;
            return self.advance().map(|()| Some(table));
        }
        if self.parse::<Json>()?["sha256"] != hex::encode(self.digest.clone().finalize()) {
            return Err(refuse("it is damaged: its content does not match its checksum"));
        }
        match self.source.fill_buf().map_err(unreadable)?.trim_ascii() {
            [] => Ok(None),
            _ => Err(refuse("it is damaged: there is more after its last line")),
        }
    }

    pub(super) fn next_row(&mut self) -> Result<Option<Row>> {
        if !self.is_at_row() {
            return Ok(None);
        }
        let row: Option<Row> = self.parse::<Vec<Json>>()?.into_iter().map(value_of).collect();
        let row = row.ok_or_else(|| self.damaged())?;
        self.advance().map(|()| Some(row))
    }

    fn is_at_row(&self) -> bool {
        self.line.starts_with(b"[")
    }

    fn skip_rows(&mut self) -> Result<u64> {
        let mut count = 0;
        while self.is_at_row() {
            self.advance()?;
            count += 1;
        }
        Ok(count)
    }

    fn advance(&mut self) -> Result<()> {
        self.digest.update(self.line.trim_ascii_end());
        self.digest.update(b"\n");
        self.read_line()
    }

    fn read_line(&mut self) -> Result<()> {
        self.line.clear();
        self.number += 1;
        self.source.read_until(b'\n', &mut self.line).map_err(unreadable)?;
        let is_whole = self.line.ends_with(b"\n") || self.line.starts_with(CLOSING) && self.line.ends_with(b"}");
        if is_whole { Ok(()) } else { Err(refuse(format!("it is cut short, in line {}", self.number))) }
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.line).map_err(|_| self.damaged())
    }

    fn damaged(&self) -> Error {
        refuse(format!("it is damaged, in line {}", self.number))
    }
}

fn refuse(cause: impl Into<String>) -> Error {
    Error::Backup(cause.into())
}

pub(super) fn unreadable(error: io::Error) -> Error {
    refuse(error.to_string())
}

fn unwritable(error: io::Error) -> Error {
    Error::BackupNotWritten(error.to_string())
}
