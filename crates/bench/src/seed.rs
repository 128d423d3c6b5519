//! Makes a large history out of a small one, by copying in SQL the rows that real turns stored.
//!
//! It knows no table. It copies those that grew, and relies on two habits: an id starts with its time in hexadecimal,
//! and a column of times is named `at` or `…_at`. Each copy is moved further into the past.

use std::{ops::RangeInclusive, time::UNIX_EPOCH};

use crate::{database::Sql, subject::Subject};

/// The first seven digits of an id name a slot of this many milliseconds, about 17 minutes.
const SLOT: u64 = 1 << 20;

fn slot_now() -> u64 {
    UNIX_EPOCH.elapsed().expect("a clock").as_millis() as u64 / SLOT
}

/// Text that differs in each copy, as ids do.
pub(crate) fn stamp() -> String {
    format!("{:07x}", slot_now())
}

/// A word of an invented language. As in real ones, a word's frequency falls with its rank.
pub(crate) fn word(rank: usize) -> String {
    const SYLLABLES: [&str; 16] =
        ["ba", "ce", "di", "fo", "gu", "ha", "je", "ki", "lo", "mu", "na", "pe", "ri", "so", "tu", "ve"];
    format!("{rank:x}")
        .chars()
        .rev()
        .map(|digit| SYLLABLES[digit.to_digit(16).expect("a digit") as usize])
        .chain(["n"])
        .collect()
}

pub(crate) fn prose(words: usize, seed: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..words).map(|_| word(50_000f64.powf(random.f64()) as usize) + " ").collect()
}

/// The rows to copy.
pub(crate) struct Template {
    sql: Sql,
    tables: Vec<Table>,
    slots: RangeInclusive<u64>,
    people: Vec<String>,
    turns: usize,
}

struct Table {
    name: String,
    /// Each with its type, in lower case. A key that counts up is left out.
    columns: Vec<(String, String)>,
}

impl Template {
    /// Keeps the rows of each table to which `work` adds at least `turns`.
    pub(crate) async fn record<T>(subject: &Subject, turns: usize, work: impl Future<Output = T>) -> Self {
        let sql = subject.database.connect().await;
        let query = sql.either(
            "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%'",
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
        );
        let count = async |table: &str| sql.number(&format!("SELECT COUNT(*) FROM {table}")).await;
        let (mut before, mut tables, first_slot) = (Vec::new(), Vec::new(), slot_now());
        for name in sql.column(query).await {
            before.push((count(&name).await, name));
        }
        work.await;
        for (rows, name) in before {
            if count(&name).await >= rows + turns as u64 {
                sql.run(&format!("CREATE TEMPORARY TABLE template_{name} AS SELECT * FROM {name}")).await;
                tables.push(Table { columns: columns(&sql, &name).await, name });
            }
        }
        let template = Self {
            people: sql.column("SELECT id FROM people").await,
            sql,
            tables,
            turns,
            slots: first_slot..=slot_now(),
        };
        template.settle().await;
        template
    }

    /// Brings the history to about `turns`, while the server is stopped. Returns how many that came to.
    pub(crate) async fn multiply(self, subject: &mut Subject, turns: usize) -> usize {
        subject.stop().await;
        let copies = (turns / self.turns).saturating_sub(1);
        let unchecked = self.sql.either(
            "PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000",
            "SET session_replication_role = replica; SET synchronous_commit = off; SET maintenance_work_mem = '500MB'",
        );
        self.sql.run(unchecked).await;
        let rebuilds = self.drop_slow_indexes().await;
        for copy in (1..=copies as u64).rev() {
            let shift = copy * self.slots.clone().count() as u64;
            let inserts: String = self.tables.iter().map(|table| self.insert(table, shift)).collect();
            self.sql.run(&format!("BEGIN; {inserts} COMMIT")).await;
        }
        self.sql.run(&rebuilds).await;
        self.settle().await;
        subject.restart().await;
        self.turns * (copies + 1)
    }

    /// A GIN index is built far faster than it is added to. Returns the script that builds them again.
    async fn drop_slow_indexes(&self) -> String {
        let Sql::Postgres(_) = self.sql else { return String::new() };
        let each = async |statement| {
            let query = format!("SELECT {statement} || ';' FROM pg_indexes WHERE indexdef LIKE '% USING gin %'");
            self.sql.column(&query).await.concat()
        };
        let rebuilds = each("indexdef").await;
        self.sql.run(&each("'DROP INDEX ' || indexname").await).await;
        rebuilds
    }

    /// Does now what the database would soon do by itself.
    async fn settle(&self) {
        self.sql.run(self.sql.either("PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM ANALYZE")).await;
    }

    fn insert(&self, Table { name, columns }: &Table, shift: u64) -> String {
        let value = |(column, kind): &(String, String)| match &**kind {
            "text" => self.moved(column, shift),
            "bigint" if column == "at" || column.ends_with("_at") => format!("{column} - {}", shift * SLOT),
            _ => column.clone(),
        };
        let names: Vec<_> = columns.iter().map(|(name, _)| &**name).collect();
        let (names, values) = (names.join(", "), columns.iter().map(value).collect::<Vec<_>>().join(", "));
        format!("INSERT INTO {name} ({names}) SELECT {values} FROM template_{name};")
    }

    /// Moves every id in a column, except those of people.
    fn moved(&self, column: &str, shift: u64) -> String {
        let mut value = column.to_owned();
        for slot in self.slots.clone() {
            let (from, to) = (format!("{slot:07x}"), format!("{:07x}", slot - shift));
            value = format!("REPLACE({value}, '{from}', '{to}')");
            for person in self.people.iter().filter(|id| id.starts_with(&from)) {
                value = format!("REPLACE({value}, '{to}{}', '{person}')", &person[to.len()..]);
            }
        }
        value
    }
}

async fn columns(sql: &Sql, table: &str) -> Vec<(String, String)> {
    let query = sql.either(
        "SELECT name || ' ' || LOWER(type) FROM pragma_table_info('TABLE') WHERE NOT (pk AND type = 'INTEGER')",
        "SELECT column_name || ' ' || data_type FROM information_schema.columns
         WHERE table_schema = 'public' AND table_name = 'TABLE' AND is_identity = 'NO' AND is_generated = 'NEVER'",
    );
    let columns = sql.column(&query.replace("TABLE", table)).await;
    columns.iter().filter_map(|column| column.split_once(' ')).map(|(name, kind)| (name.into(), kind.into())).collect()
}
