//! The store, on both databases.

mod backup;
mod words;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use serde::{Deserialize, Serialize};
use switchboard_store::{Error, Json, Location, Name, Schema, Store, sql};
use switchboard_testkit::{database::Database, on_both_databases, wait::eventually};

const ITEMS: &str = "CREATE TABLE items (id {serial}, name TEXT UNIQUE, flag BOOLEAN, data {blob}, extra TEXT)";
const FIRST: Schema = Schema { name: "test", migrations: &[ITEMS] };
const SECOND: Schema = Schema { name: "test", migrations: &[ITEMS, "ALTER TABLE items ADD COLUMN size BIGINT"] };

async fn connect(database: &Database) -> Store {
    Store::open(&Location::parse(database.url(), ".".as_ref()).unwrap()).await.unwrap()
}

async fn open(database: &Database) -> Store {
    let store = connect(database).await;
    store.migrate(&[FIRST]).await.unwrap();
    store
}

async fn insert(store: &Store, name: &str) -> Result<(), Error> {
    let mut tx = store.begin().await?;
    sql!("INSERT INTO items (name) VALUES ($1)", name).execute(&mut tx).await?;
    tx.commit().await
}

async fn names(store: &Store) -> Vec<String> {
    sql!("SELECT name FROM items ORDER BY name").all(store).await.unwrap()
}

on_both_databases! {
    async fn values_come_back_as_they_went_in(database) {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        enum Colour { Red }
        #[derive(Debug, PartialEq, Deserialize)]
        struct Item { id: i64, name: Colour, flag: bool, data: Option<bytes::Bytes>, extra: Json<Vec<u64>> }

        let store = open(&database).await;
        let mut tx = store.begin().await.unwrap();
        sql!(
            "INSERT INTO items (extra, data, flag, name, id) VALUES ($5, $4, $3, $2, $1)",
            i64::MAX, Name(Colour::Red), true, vec![0u8, 255], Json([u64::MAX])
        ).execute(&mut tx).await.unwrap();
        tx.commit().await.unwrap();

        let query = || sql!("SELECT id, name, flag, data, extra, '$1', CAST(NULL AS TEXT) FROM items");
        let row: (Item, String, Option<String>) = query().one(&store).await.unwrap();
        let item = Item { id: i64::MAX, name: Colour::Red, flag: true, data: Some(vec![0, 255].into()), extra: Json(vec![u64::MAX]) };
        assert_eq!(row, (item, "$1".into(), None));
        assert_eq!(query().slow().one::<(Item, String, Option<String>)>(&store).await.unwrap(), row);
        assert!(matches!(query().one::<Item>(&store).await, Err(Error::Decode(_))));
    }

    async fn the_clock_is_in_milliseconds(database) {
        let now: u128 = sql!("SELECT {now}").one::<u64>(&open(&database).await).await.unwrap().into();
        assert!(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis().abs_diff(now) < 60_000);
    }

    async fn a_rollback_spares_the_transactions_around_it(database) {
        let store = open(&database).await;
        let writers = (0..60).map(|number| {
            let store = store.clone();
            tokio::spawn(async move {
                let mut tx = store.begin().await.unwrap();
                sql!("INSERT INTO items (name) VALUES ($1)", format!("{number:02}")).execute(&mut tx).await.unwrap();
                if number % 3 != 0 {
                    tx.commit().await.unwrap();
                }
            })
        });
        futures::future::try_join_all(writers).await.unwrap();
        let expected: Vec<_> = (0..60).filter(|number| number % 3 != 0).map(|number| format!("{number:02}")).collect();
        assert_eq!(names(&connect(&database).await).await, expected);
    }

    async fn a_transaction_cannot_commit_after_an_error(database) {
        let store = open(&database).await;
        insert(&store, "taken").await.unwrap();
        let mut tx = store.begin().await.unwrap();
        sql!("INSERT INTO items (name) VALUES ('half')").execute(&mut tx).await.unwrap();
        let duplicate = sql!("INSERT INTO items (name) VALUES ('taken')").execute(&mut tx).await;
        assert!(matches!(duplicate, Err(Error::Duplicate(_))));
        assert!(tx.commit().await.is_err());
        assert_eq!(names(&store).await, ["taken"]);
    }

    async fn nul_is_refused(database) {
        assert!(matches!(insert(&open(&database).await, "a\0b").await, Err(Error::Nul)));
    }

    async fn a_wake_up_follows_a_commit_that_nobody_waits_for_and_no_rollback(database) {
        let store = open(&database).await;
        let woken = Arc::new(AtomicUsize::new(0));
        for (weight, commit) in [(10, false), (1, true)] {
            let mut tx = store.begin().await.unwrap();
            let woken = woken.clone();
            tx.after_commit(move || _ = woken.fetch_add(weight, Ordering::SeqCst));
            if commit {
                futures::FutureExt::now_or_never(tx.commit());
            }
        }
        eventually("the wake-up", async || (woken.load(Ordering::SeqCst) > 0).then_some(())).await;
        assert_eq!(woken.load(Ordering::SeqCst), 1);
    }

    async fn migrations_run_once_and_a_newer_database_is_refused(database) {
        let store = open(&database).await;
        insert(&store, "kept").await.unwrap();
        let other = connect(&database).await;
        tokio::try_join!(store.migrate(&[SECOND]), other.migrate(&[SECOND])).unwrap();
        let row: (String, Option<i64>) = sql!("SELECT name, size FROM items").one(&store).await.unwrap();
        assert_eq!(row, ("kept".into(), None));
        assert!(matches!(store.migrate(&[FIRST]).await, Err(Error::NewerSchema { found: 2, known: 1, .. })));
    }

    async fn a_broken_migration_changes_nothing(database) {
        let store = connect(&database).await;
        assert!(store.migrate(&[Schema { name: "test", migrations: &[ITEMS, "NOT SQL"] }]).await.is_err());
        store.migrate(&[FIRST]).await.unwrap();
    }

    async fn presence_ends_with_its_holder(database) {
        let (store, other) = (open(&database).await, connect(&database).await);
        let first = store.announce(1).await.unwrap();
        match other.announce(2).await {
            Ok(second) => assert!(store.is_shared() && !second.is_gone(1).await.unwrap()),
            Err(error) => assert!(!store.is_shared() && matches!(error, Error::InUse(_))),
        }
        drop(first);
        let third = eventually("the lock", async || other.announce(3).await.ok()).await;
        eventually("the first node to be gone", async || third.is_gone(1).await.unwrap().then_some(())).await;
    }
}

#[tokio::test]
async fn sqlite_syncs_every_commit_and_one_sync_serves_a_group() {
    let database = Database::sqlite();
    let store = open(&database).await;
    let mut tx = store.begin().await.unwrap();
    assert_eq!(sql!("PRAGMA synchronous").one::<i64>(&mut tx).await.unwrap(), 2);

    let log = format!("{}-wal", database.url().trim_start_matches("sqlite:"));
    let pages = || std::fs::metadata(&log).unwrap().len() / 4096;
    let before = pages();
    let names: Vec<_> = (0..100).map(|number| number.to_string()).collect();
    let mut writers = Box::pin(futures::future::try_join_all(names.iter().map(|name| insert(&store, name))));
    assert!(futures::poll!(&mut writers).is_pending());
    drop(tx);
    writers.await.unwrap();
    // Every commit appends at least two pages to the log: the table's and the index's.
    assert!(pages() - before < 40, "{} pages for 100 transactions", pages() - before);
}

#[tokio::test]
async fn a_sqlite_file_is_not_migrated_under_its_server() {
    let database = Database::sqlite();
    let (server, newcomer) = (open(&database).await, connect(&database).await);
    let (serving, later) =
        (server.announce(1).await.unwrap(), [Schema { name: "later", migrations: &["CREATE TABLE later (id TEXT)"] }]);
    newcomer.migrate(&[FIRST]).await.unwrap();
    assert!(matches!(newcomer.migrate(&later).await, Err(Error::InUse(_))));
    assert!(sql!("SELECT id FROM later").all::<String>(&server).await.is_err());
    drop(serving);
    eventually("the lock", async || newcomer.migrate(&later).await.ok()).await;
}
