//! The `sql` kind of app: a read-only analyst of a team's own database.

mod postgres;
mod sqlite;
mod table;

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, App, Error, NoInput, Result};
use switchboard_store::Location;
use table::Table;
use tokio::sync::Semaphore;

use super::{folder::Folder, manifest::SqlUrl};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);
/// Queries that one app runs at once.
const PARALLEL_QUERIES: usize = 8;
/// A schema up to this size goes into the instructions, which saves the model a call.
const INLINE_SCHEMA_BYTES: usize = 4_000;
/// How long a start waits for the schema.
const START_PATIENCE: Duration = Duration::from_secs(2);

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
struct Described {
    dialect: &'static str,
    /// One for each table or view, as `name(column type, …)`.
    tables: Vec<String>,
}

/// Gives an app its two actions, and tells its model about the database.
pub(super) async fn equip(app: App, folder: &Folder, url: &SqlUrl) -> Result<App> {
    let backend = match Location::parse(&url.0, &folder.path)? {
        Location::Sqlite(path) => Backend::Sqlite(sqlite::Source::new(path)),
        Location::Postgres(url) => {
            let source =
                postgres::Source::new(&url).map_err(|error| error.context(folder.path.join("app.toml").display()));
            Backend::Postgres(Box::new(source?))
        }
    };
    let time_limit = folder.manifest.timeout().unwrap_or(DEFAULT_TIME_LIMIT);
    let database = Arc::new(Database { backend, time_limit, turns: Semaphore::new(PARALLEL_QUERIES) });
    let schema = match tokio::time::timeout(START_PATIENCE, database.describe()).await {
        Ok(Ok(described)) => {
            Some(described.tables.join("\n")).filter(|it| (1..=INLINE_SCHEMA_BYTES).contains(&it.len()))
        }
        Ok(Err(error)) => {
            tracing::warn!(app = folder.id, %error, "cannot read the app's database");
            None
        }
        Err(_elapsed) => None,
    };
    let instructions = format!(
        "Answer from the {} database: call run-query with one SELECT, then say what the rows show. {}\n\n{}",
        database.dialect(),
        schema.map_or_else(|| "Call describe-schema first.".into(), |schema| format!("The tables:\n{schema}")),
        app.instructions()
    );
    Ok(app.with_instructions(instructions.trim()).with_actions(actions(database)))
}

fn actions(database: Arc<Database>) -> [Action; 2] {
    // Room for a wait in line, so that it is the database's own limit that ends a slow query.
    let timeout = database.time_limit * 2 + Duration::from_secs(10);
    let described = Arc::clone(&database);
    let describe = Action::read("describe-schema", "Lists the tables and columns", move |_, _: NoInput| {
        let database = Arc::clone(&described);
        async move { database.describe().await }
    });
    let query = Action::read("run-query", "Runs one SQL SELECT", move |_, input: RunQuery| {
        let database = Arc::clone(&database);
        async move { database.query(&input.sql).await }
    });
    [describe.timeout(timeout), query.timeout(timeout)]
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
