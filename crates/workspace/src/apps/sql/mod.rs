//! The `sql` kind of app: a read-only analyst of a team's own database.

mod postgres;
mod sqlite;
mod table;

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Error, NoInput, Result};
use switchboard_protocols::Catalog;
use switchboard_store::Location;
use table::Table;
use tokio::sync::{Mutex, Semaphore};

use super::{
    folder::Folder,
    keys::{self, Keys},
    manifest::SqlUrl,
    source::Equipment,
};
use crate::vault::placeholders;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);
/// Queries that one app runs at once.
const PARALLEL_QUERIES: usize = 8;
/// A schema up to this size goes into the instructions, which saves the model a call.
const INLINE_SCHEMA_BYTES: usize = 4_000;
/// How long the database has to give its schema, before the app counts as unhealthy.
const FETCH_PATIENCE: Duration = Duration::from_secs(10);

const READ_ONLY: &str = "this app can only read: send one SELECT statement";
const OWN_DATABASE: &str = "this database holds a Switchboard server's own data, which no app may query";

struct Database {
    backend: Backend,
    time_limit: Duration,
    turns: Semaphore,
}

enum Backend {
    Sqlite(sqlite::Source),
    Postgres(Box<postgres::Source>),
}

#[derive(Deserialize, JsonSchema)]
struct RunQuery {
    sql: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Described {
    dialect: &'static str,
    /// One for each table or view, as `name(column type, …)`.
    tables: Vec<String>,
}

/// An app's way to its database. The address may hold keys, so it is opened on first use, and again after a rotation.
#[derive(Clone)]
pub(super) struct Analyst(Arc<Access>);

struct Access {
    folder: Folder,
    url: String,
    keys: Keys,
    time_limit: Duration,
    opened: Mutex<Option<(u64, Arc<Database>)>>,
}

impl Analyst {
    pub(super) fn new(folder: &Folder, url: &SqlUrl, keys: &Keys) -> Self {
        let (url, time_limit) = (url.0.clone(), folder.manifest.timeout().unwrap_or(DEFAULT_TIME_LIMIT));
        Self(Arc::new(Access { folder: folder.clone(), url, keys: keys.clone(), time_limit, opened: Mutex::default() }))
    }

    pub(super) async fn fetch(&self) -> Result<Equipment> {
        let described = tokio::time::timeout(FETCH_PATIENCE, async { self.database().await?.describe().await }).await;
        let silent = |_| Error::unavailable(format!("its database did not answer within {FETCH_PATIENCE:?}"));
        Ok(self.equipment(Some(described.map_err(silent)??)))
    }

    /// The two actions, and what the model is told about the database.
    pub(super) fn equipment(&self, described: Option<Described>) -> Equipment {
        let dialect = described.as_ref().map_or("SQL", |described| described.dialect);
        let schema =
            described.map(|it| it.tables.join("\n")).filter(|it| (1..=INLINE_SCHEMA_BYTES).contains(&it.len()));
        let preface = format!(
            "Answer from the {dialect} database: call run-query with one SELECT, then say what the rows show. {}",
            schema.map_or_else(|| "Call describe-schema first.".into(), |schema| format!("The tables:\n{schema}")),
        );
        Equipment { preface, ..Catalog { actions: self.actions().into(), faults: Vec::new() }.into() }
    }

    fn actions(&self) -> [Action; 2] {
        // Room for a wait in line, so that it is the database's own limit that ends a slow query.
        let timeout = self.0.time_limit * 2 + Duration::from_secs(10);
        let (describer, querier) = (self.clone(), self.clone());
        let describe = Action::read("describe-schema", "Lists the tables and columns", move |_, _: NoInput| {
            let analyst = describer.clone();
            async move { analyst.database().await?.describe().await }
        });
        let query = Action::read("run-query", "Runs one SQL SELECT", move |_, input: RunQuery| {
            let analyst = querier.clone();
            async move { analyst.database().await?.query(&input.sql).await }
        });
        [describe.timeout(timeout), query.timeout(timeout)]
    }

    async fn database(&self) -> Result<Arc<Database>> {
        let Access { folder, url, keys, time_limit, opened } = &*self.0;
        let named: Vec<_> = placeholders::names_in(url).map(String::from).collect();
        let version = if named.is_empty() { 0 } else { keys.version(&folder.id, &named).await? };
        let mut opened = opened.lock().await;
        if let Some((_, database)) = opened.as_ref().filter(|(its, _)| *its == version) {
            return Ok(Arc::clone(database));
        }
        let url =
            if named.is_empty() { url.clone() } else { keys::fill(url, &keys.release(&folder.id, &named).await?)? };
        let backend = match Location::parse(&url, &folder.path).map_err(Error::unavailable)? {
            Location::Sqlite(path) => Backend::Sqlite(sqlite::Source::new(path)),
            Location::Postgres(url) => Backend::Postgres(Box::new(postgres::Source::new(&url)?)),
        };
        let database = Database { backend, time_limit: *time_limit, turns: Semaphore::new(PARALLEL_QUERIES) };
        Ok(Arc::clone(&opened.insert((version, Arc::new(database))).1))
    }
}

impl Database {
    fn dialect(&self) -> &'static str {
        match self.backend {
            Backend::Sqlite(_) => "SQLite",
            Backend::Postgres(_) => "PostgreSQL",
        }
    }

    async fn describe(&self) -> Result<Described> {
        let _turn = self.turns.acquire().await?;
        let tables = match &self.backend {
            Backend::Sqlite(source) => source.describe(self.time_limit).await?,
            Backend::Postgres(source) => source.describe(self.time_limit).await?,
        };
        Ok(Described { dialect: self.dialect(), tables })
    }

    async fn query(&self, sql: &str) -> Result<Table> {
        if sql.contains('\0') {
            return Err(Error::invalid("the SQL holds a NUL character"));
        }
        let _turn = self.turns.acquire().await?;
        match &self.backend {
            Backend::Sqlite(source) => source.query(sql, self.time_limit).await,
            Backend::Postgres(source) => source.query(sql, self.time_limit).await,
        }
    }
}

fn too_slow(time_limit: Duration) -> Error {
    Error::invalid(format!("the query was stopped at the time limit of {time_limit:?}; ask for less"))
}
