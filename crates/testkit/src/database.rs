//! An empty database for each test, of either kind.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use tempfile::TempDir;
use tokio_postgres::NoTls;

/// Defines each test twice, as `name::sqlite` and `name::postgres`, with a [`Database`] of its own.
#[macro_export]
macro_rules! on_both_databases {
    ($(async fn $name:ident($database:ident) $body:block)*) => {$(
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            async fn test($database: $crate::database::Database) $body

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                test($crate::database::Database::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                test($crate::database::Database::postgres().await).await;
            }
        }
    )*};
}

/// A scratch database.
pub struct Database {
    url: String,
    _folder: Option<TempDir>,
}

impl Database {
    /// A file in a temporary folder.
    pub fn sqlite() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        Self { url: format!("sqlite:{}", folder.path().join("test.db").display()), _folder: Some(folder) }
    }

    /// A new database on a PostgreSQL server that this process starts on first use.
    pub async fn postgres() -> Self {
        static SERVER: LazyLock<PostgresServer> = LazyLock::new(PostgresServer::start);
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let (client, connection) = tokio_postgres::connect(&SERVER.url("postgres"), NoTls).await.expect("a connection");
        tokio::spawn(connection);
        client.batch_execute(&format!("CREATE DATABASE {name}")).await.expect("a new database");
        Self { url: SERVER.url(&name), _folder: None }
    }

    /// Its address, as `DATABASE_URL` takes it.
    pub fn url(&self) -> &str {
        &self.url
    }
}

/// A PostgreSQL server on loopback. It stops, and its files go, when this value or this process does.
pub struct PostgresServer {
    port: u16,
    keeper: Child,
}

impl PostgresServer {
    /// Starts one from the PostgreSQL programs on this machine.
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port").port();
        let keeper = Command::new("sh")
            .args(["-c", include_str!("postgres.sh"), "postgres.sh", &port.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("a shell");
        let mut server = Self { port, keeper };
        server.await_ready();
        server
    }

    /// Stops it as a crash would, with no checkpoint and no word to its clients.
    pub fn stop(&mut self) {
        self.order("stop");
    }

    /// Starts it after a stop, on the same port and data.
    pub fn start_again(&mut self) {
        self.order("start");
    }

    fn order(&mut self, order: &str) {
        writeln!(self.keeper.stdin.as_mut().expect("a pipe"), "{order}").expect("a running keeper");
        self.await_ready();
    }

    fn await_ready(&mut self) {
        let ready = BufReader::new(self.keeper.stdout.as_mut().expect("a pipe")).lines().next();
        assert!(ready.is_some(), "PostgreSQL did not start; ./test installs it");
    }

    /// The address of one of its databases. `postgres` always exists.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }
}
