//! A server's database, seen from outside.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, types::Value};
use switchboard_testkit::database::PostgresServer;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use crate::{calls::new_id, process};

pub(crate) struct Database {
    data_dir: PathBuf,
    postgres: Option<Postgres>,
}

struct Postgres {
    url: String,
    pid: u32,
}

/// A connection to either kind.
pub(crate) enum Sql {
    Sqlite(Connection),
    Postgres(Client),
}

impl Database {
    pub(crate) async fn create(data_dir: PathBuf, server: Option<&PostgresServer>) -> Self {
        let Some(server) = server else { return Self { data_dir, postgres: None } };
        let (admin, name) = (Sql::postgres(&server.url("postgres")).await, format!("bench_{}", new_id()));
        admin.run(&format!("CREATE DATABASE {name}")).await;
        let pid = process::parent(admin.number("SELECT pg_backend_pid()").await as u32).expect("a local PostgreSQL");
        Self { data_dir, postgres: Some(Postgres { url: server.url(&name), pid }) }
    }

    pub(crate) fn env(&self) -> Vec<(String, String)> {
        let url = self.postgres.as_ref().map(|postgres| ("DATABASE_URL".into(), postgres.url.clone()));
        [("DATA_DIR".into(), self.data_dir.display().to_string())].into_iter().chain(url).collect()
    }

    /// PostgreSQL's. SQLite's is the server's own.
    pub(crate) fn cpu(&self) -> Duration {
        self.postgres.as_ref().map_or(Duration::ZERO, |postgres| process::cpu(postgres.pid))
    }

    pub(crate) fn megabytes_in_memory(&self) -> Option<f64> {
        self.postgres.as_ref().map(|postgres| process::proportional_megabytes(postgres.pid))
    }

    /// Tables and indexes, without write-ahead logs.
    pub(crate) async fn bytes(&self) -> u64 {
        let mut bytes = 0;
        for file in sqlite_files(&self.data_dir) {
            bytes += Sql::sqlite(&file)
                .number("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
                .await;
        }
        if self.postgres.is_some() {
            bytes += self.connect().await.number("SELECT pg_database_size(current_database())").await;
        }
        bytes
    }

    pub(crate) async fn connect(&self) -> Sql {
        match &self.postgres {
            Some(postgres) => Sql::postgres(&postgres.url).await,
            None => Sql::sqlite(&self.data_dir.join("switchboard.db")),
        }
    }
}

fn sqlite_files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = paths.flat_map(|path| if path.is_dir() { sqlite_files(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|extension| extension == "db")).collect()
}

impl Sql {
    fn sqlite(file: &Path) -> Self {
        Self::Sqlite(Connection::open(file).expect("a SQLite file"))
    }

    async fn postgres(url: &str) -> Self {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.expect("a connection");
        tokio::spawn(connection);
        Self::Postgres(client)
    }

    /// Whichever of the two is for this database.
    pub(crate) fn either<'a>(&self, sqlite: &'a str, postgres: &'a str) -> &'a str {
        if matches!(self, Self::Sqlite(_)) { sqlite } else { postgres }
    }

    pub(crate) async fn run(&self, script: &str) {
        match self {
            Self::Sqlite(connection) => connection.execute_batch(script).expect(script),
            Self::Postgres(client) => client.batch_execute(script).await.expect(script),
        }
    }

    /// The first column, as text.
    pub(crate) async fn column(&self, query: &str) -> Vec<String> {
        match self {
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare(query).expect(query);
                let values = statement.query_map([], |row| row.get(0)).expect(query);
                let text = |value| match value {
                    Ok(Value::Text(text)) => text,
                    Ok(Value::Integer(number)) => number.to_string(),
                    other => panic!("{query} gave {other:?}"),
                };
                values.map(text).collect()
            }
            Self::Postgres(client) => {
                let text = |message| match message {
                    SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
                    _ => None,
                };
                client.simple_query(query).await.expect(query).into_iter().filter_map(text).collect()
            }
        }
    }

    pub(crate) async fn number(&self, query: &str) -> u64 {
        self.column(query).await[0].parse().expect("a number")
    }
}
