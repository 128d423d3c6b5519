//! What is stored: backups, retention, erasure, formats, and a disk that fills up.

mod backup;
mod erasure;
mod formats;
mod full_disk;
mod retention;

use reqwest::Method;
use serde_json::Value;
use switchboard_store::{Location, Store, sql};
use switchboard_testkit::{
    client::{Answer, Client},
    database::Database,
    server::Server,
};

pub(crate) async fn open(database: &Database) -> Store {
    Store::open(&Location::parse(database.url(), "".as_ref()).unwrap()).await.unwrap()
}

pub(crate) async fn execute(store: &Store, statements: &[&'static str]) {
    let mut tx = store.begin().await.unwrap();
    for statement in statements {
        sql!(statement).execute(&mut tx).await.unwrap();
    }
    tx.commit().await.unwrap();
}

async fn count(store: &Store, query: &'static str) -> i64 {
    sql!(query).one(store).await.unwrap()
}

/// Runs a command that must succeed, and returns what it printed.
async fn succeed(server: &Server, arguments: &[&str]) -> String {
    let ran = server.run(arguments, "").await;
    assert_eq!(ran.code, Some(0), "{ran:?}");
    ran.stdout
}

/// Makes a backup in the server's folder, and returns its path.
async fn back_up(server: &Server) -> String {
    let file = server.dir().join(switchboard_engine::new_id()).display().to_string();
    succeed(server, &["backup", &file]).await;
    file
}

/// Every row of every table, each as `table: [cells]`, sorted.
pub(crate) async fn rows(server: &Server) -> Vec<String> {
    let (file, mut table, mut rows) =
        (std::fs::read_to_string(back_up(server).await).unwrap(), Value::Null, Vec::new());
    for line in file.lines() {
        match line.starts_with('[') {
            true => rows.push(format!("{}: {line}", table.as_str().unwrap())),
            false => table = serde_json::from_str::<Value>(line).unwrap()["table"].take(),
        }
    }
    rows.sort();
    rows
}

async fn upload(person: &Client, content: &str) -> Value {
    let request = person.request(Method::POST, "/agent-chat/attachments?name=file.txt");
    Answer::to(request.body(content.to_owned())).await.ok()["id"].take()
}
