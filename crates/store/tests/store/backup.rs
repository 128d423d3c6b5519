use std::io::Cursor;

use bytes::Bytes;
use switchboard_store::{
    Error, Location, Schema, Store,
    backup::{self, Backup},
    sql,
};
use switchboard_testkit::{database::Database, on_both_databases};

use super::connect;

const TABLES: &str = r#"
    CREATE TABLE mode (name TEXT NOT NULL);
    INSERT INTO mode VALUES ('default');
    CREATE TABLE things (id {serial}, parent BIGINT REFERENCES things, "order" TEXT, flag BOOLEAN, score DOUBLE PRECISION,
                         content {blob}, seen DATE, twice BIGINT GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE parts (thing BIGINT NOT NULL REFERENCES things ON DELETE CASCADE);
    CREATE TABLE derived_words (word TEXT)"#;
const FIRST: Schema = Schema { name: "test", migrations: &[TABLES] };
const SECOND: Schema =
    Schema { name: "test", migrations: &[TABLES, r#"INSERT INTO things ("order") VALUES ('migrated')"#] };
const AWKWARD: &str = "\\N\t\\.\r\n\\.\n\"é😀\u{2028}'";

type Thing = (i64, Option<i64>, Option<String>, Option<bool>, Option<f64>, Option<Bytes>, Option<String>, i64);

async fn things(store: &Store) -> Vec<Thing> {
    let query =
        r#"SELECT id, parent, "order", flag, score, content, CAST(seen AS TEXT), twice FROM things ORDER BY id"#;
    sql!(query).all(store).await.unwrap()
}

async fn filled(database: &Database) -> Store {
    let store = connect(database).await;
    store.migrate(&[FIRST]).await.unwrap();
    let mut tx = store.begin().await.unwrap();
    let query = r#"INSERT INTO things (id, parent, "order", flag, score, content, seen)
                   VALUES (1, 7, $1, TRUE, $2, $3, '2026-02-28'), (2, NULL, '', FALSE, $4, $5, NULL), (7, 1, NULL, NULL, 1, NULL, NULL)"#;
    let (bytes, none) = (Vec::from_iter(0..=255_u8), Vec::<u8>::new());
    sql!(query, AWKWARD, 0.1 + 0.2, bytes, f64::INFINITY, none).execute(&mut tx).await.unwrap();
    for statement in [
        "UPDATE mode SET name = 'chosen'",
        "INSERT INTO parts VALUES (7)",
        "INSERT INTO derived_words VALUES ('word')",
        "CREATE TABLE by_hand (id BIGINT)",
    ] {
        sql!(statement).execute(&mut tx).await.unwrap();
    }
    tx.commit().await.unwrap();
    store
}

async fn file_of(database: &Database) -> Vec<u8> {
    let mut file = Vec::new();
    backup::write(&Location::parse(database.url(), "".as_ref()).unwrap(), &mut file).await.unwrap();
    file
}

async fn restore(file: &[u8], store: &Store, schema: Schema) -> Result<Vec<String>, Error> {
    let restoring = Backup::verify(Cursor::new(file))?.restore(store, &[schema]).await?;
    restoring.tx.commit().await.map(|()| restoring.foreign_tables)
}

on_both_databases! {
    async fn every_value_key_and_counter_arrives_in_either_database(database) {
        let original = things(&filled(&database).await).await;
        let file = file_of(&database).await;
        for target in [Database::sqlite(), Database::postgres().await] {
            let store = connect(&target).await;
            assert_eq!(restore(&file, &store, FIRST).await.unwrap(), ["by_hand"]);
            assert_eq!(things(&store).await, original);
            assert_eq!(sql!("SELECT name FROM mode").all::<String>(&store).await.unwrap(), ["chosen"]);
            assert_eq!(sql!("SELECT COUNT(*) FROM derived_words").one::<i64>(&store).await.unwrap(), 0);

            let mut tx = store.begin().await.unwrap();
            let next = sql!("INSERT INTO things (flag) VALUES (TRUE) RETURNING id").one::<i64>(&mut tx).await;
            assert_eq!(next.unwrap(), 8);
            sql!("DELETE FROM things").execute(&mut tx).await.unwrap();
            assert_eq!(sql!("SELECT COUNT(*) FROM parts").one::<i64>(&mut tx).await.unwrap(), 0);
            assert!(sql!("INSERT INTO parts VALUES (7)").execute(&mut tx).await.is_err());
        }
    }

    async fn an_older_backup_is_migrated_and_a_failure_leaves_no_table(database) {
        let source = Database::sqlite();
        filled(&source).await;
        let (file, store) = (file_of(&source).await, connect(&database).await);
        let broken = Schema { name: "test", migrations: &[TABLES, "NOT SQL"] };
        assert!(matches!(restore(&file, &store, broken).await, Err(Error::Statement(_))));

        restore(&file, &store, SECOND).await.unwrap();
        let last = things(&store).await.pop().unwrap();
        assert_eq!((last.0, last.2.as_deref()), (8, Some("migrated")));
        assert!(matches!(restore(&file, &store, SECOND).await, Err(Error::NotEmpty(_))));

        let refusal = restore(&file_of(&database).await, &connect(&source).await, FIRST).await.unwrap_err();
        assert!(refusal.to_string().contains("version 2 of the test tables"), "{refusal}");
    }

    async fn a_row_whose_parent_is_missing_restores_nothing(database) {
        let (source, store) = (Database::sqlite(), connect(&database).await);
        filled(&source).await;
        let stricter = "CREATE TABLE mode (name TEXT PRIMARY KEY); CREATE TABLE owners (id BIGINT PRIMARY KEY);
                        CREATE TABLE parts (thing BIGINT REFERENCES owners)";
        let (file, migrations) = (file_of(&source).await, vec![stricter].leak());
        let refusal = restore(&file, &store, Schema { name: "test", migrations }).await.unwrap_err();
        assert!(refusal.to_string().to_lowercase().contains("foreign key"), "{refusal}");
        restore(&file, &store, FIRST).await.unwrap();
    }
}

#[tokio::test]
async fn a_cut_or_a_changed_byte_anywhere_is_refused() {
    let database = Database::sqlite();
    filled(&database).await;
    let file = file_of(&database).await;
    let refusal = |file: &[u8]| Backup::verify(Cursor::new(file)).err().map(|error| error.to_string());
    for length in 30..file.len() - 1 {
        assert!(refusal(&file[..length]).is_some_and(|it| it.contains("cut short")), "cut at {length}");
    }
    for place in 0..file.len() {
        let mut changed = file.clone();
        changed[place] ^= 1;
        assert!(refusal(&changed).is_some(), "changed at {place}");
    }
    assert_eq!(refusal(str::from_utf8(&file).unwrap().replace('\n', "\r\n").as_bytes()), None);
    assert!(refusal(&file.repeat(2)).unwrap().contains("more after its last line"));
}

#[tokio::test]
async fn a_full_text_index_is_filled_by_its_trigger_and_not_copied() {
    const INDEXED: &str = "CREATE TABLE texts (id {serial}, text TEXT); CREATE VIRTUAL TABLE words USING fts5 (text);
        CREATE TRIGGER indexing AFTER INSERT ON texts BEGIN INSERT INTO words (rowid, text) VALUES (new.id, new.text); END;
        INSERT INTO texts (text) VALUES ('fresh milk');
        CREATE TRIGGER forgetting AFTER DELETE ON texts BEGIN DELETE FROM words WHERE rowid = old.id; END";
    let (source, target, schema) =
        (Database::sqlite(), Database::sqlite(), Schema { name: "test", migrations: &[INDEXED] });
    connect(&source).await.migrate(&[schema]).await.unwrap();
    let (file, store) = (file_of(&source).await, connect(&target).await);
    assert!(!str::from_utf8(&file).unwrap().contains("words"));
    restore(&file, &store, schema).await.unwrap();
    assert_eq!(sql!("SELECT rowid FROM words WHERE words MATCH 'milk'").all::<i64>(&store).await.unwrap(), [1]);
}
