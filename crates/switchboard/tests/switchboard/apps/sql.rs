use std::path::Path;

use switchboard_store::{Location, Store, postgres::Address};
use switchboard_testkit::{client::Answer, database::Database, on_both_databases};

use super::*;
use tempfile::TempDir;

const ORDERS: &str = "CREATE TABLE orders (id BIGINT PRIMARY KEY, plan TEXT, seats INTEGER);
                      INSERT INTO orders VALUES (1, 'free', 1), (2, 'pro', 5), (9007199254740993, 'pro', 7);";
const COUNTER: &str = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

async fn run_script(database: &Database, script: &str) {
    match database.url().strip_prefix("sqlite:") {
        Some(path) => rusqlite::Connection::open(path).unwrap().execute_batch(script).unwrap(),
        None => Address::parse(database.url()).unwrap().connect().await.unwrap().batch_execute(script).await.unwrap(),
    }
}

struct Analyst {
    client: Client,
    _server: Server,
}

impl Analyst {
    async fn query(&self, sql: &str) -> Answer {
        self.client.action("run-query", json!({"sql": sql})).await
    }
}

async fn analyst_with(url: &str, settings: &str) -> Analyst {
    let (server, owner) = start(workspace(&[("apps/analytics/app.toml", format!("sql = '{url}'\n{settings}"))])).await;
    Analyst { client: owner.in_app("analytics"), _server: server }
}

async fn analyst(database: &Database, script: &str) -> Analyst {
    run_script(database, &format!("{ORDERS} {script}")).await;
    analyst_with(database.url(), "").await
}

async fn assert_refused(analyst: &Analyst, sql: &str, expected: &str) {
    let Answer { status, body, .. } = analyst.query(sql).await;
    assert!(
        matches!(status, 400 | 403) && body["error"].as_str().unwrap().contains(expected),
        "{sql}: {status} {body}"
    );
}

on_both_databases! {
    async fn a_query_gives_a_table_or_a_chart(database) {
        let analyst = analyst(&database, "").await;
        assert_eq!(
            analyst.query("SELECT id, plan, NULL AS missing FROM orders ORDER BY id DESC LIMIT 2; -- newest").await.ok(),
            json!({"type": "data-table", "columns": ["id", "plan", "missing"],
                   "rows": [["9007199254740993", "pro", null], [2, "pro", null]]})
        );
        assert_eq!(
            analyst.query("SELECT plan, AVG(seats) / 4 AS a FROM orders GROUP BY plan ORDER BY plan -- ;").await.ok(),
            json!({"type": "data-chart", "columns": ["plan", "a"], "rows": [["free", 0.25], ["pro", 1.5]],
                   "chart": {"kind": "bar", "x": "plan", "y": ["a"]}})
        );
        let described = analyst.client.action("describe-schema", json!({})).await.ok();
        assert_eq!(described["tables"].to_string().to_lowercase(), r#"["orders(id bigint, plan text, seats integer)"]"#);
    }

    async fn nothing_can_be_written(database) {
        let analyst = analyst(&database, "").await;
        for sql in [
            "DELETE FROM orders",
            "UPDATE orders SET seats = 0 RETURNING id",
            "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
            "DROP TABLE orders",
            "CREATE TEMP TABLE copy AS SELECT * FROM orders",
            "SELECT * INTO copy FROM orders",
            "SELECT 1; DELETE FROM orders",
            "COMMIT; DELETE FROM orders",
            "COMMIT",
            "",
        ] {
            assert_refused(&analyst, sql, "").await;
        }
        assert_refused(&analyst, "SELECT colour FROM orders", "colour").await;
        assert_eq!(analyst.query("SELECT SUM(seats) FROM orders").await.ok()["rows"], json!([[13]]));
    }

    async fn each_cap_says_that_it_cut(database) {
        let analyst = analyst(&database, "").await;
        let exact = analyst.query(&format!("{COUNTER} SELECT i FROM n LIMIT 1000")).await.ok();
        assert_eq!((exact["rows"][999][0].as_i64(), exact.get("truncated")), (Some(1000), None));

        let endless = analyst.query(&format!("{COUNTER} SELECT i FROM n")).await.ok();
        assert_eq!((&endless["rows"], &endless["truncated"]), (&exact["rows"], &json!(true)));
        assert!(endless["note"].as_str().unwrap().contains("first 1000"));

        let wide = analyst.query(&format!("{COUNTER} SELECT '{}' AS long FROM n", "é".repeat(12_000))).await.ok();
        assert_eq!(wide["rows"][0][0], "é".repeat(5_000) + "…");
        assert_eq!(wide["rows"].as_array().unwrap().len(), 104);
        assert!(wide["note"].as_str().unwrap().contains("were cut"));
    }

    async fn a_slow_query_is_stopped(database) {
        run_script(&database, ORDERS).await;
        let analyst = analyst_with(database.url(), "timeout = 1").await;
        assert_refused(&analyst, &format!("{COUNTER} SELECT COUNT(*) FROM n"), "time limit of 1s").await;
    }

    async fn a_servers_own_database_is_refused(database) {
        let store = Store::open(&Location::parse(database.url(), Path::new("")).unwrap()).await.unwrap();
        store.migrate(&[switchboard_engine::SCHEMA]).await.unwrap();
        assert_refused(&analyst_with(database.url(), "").await, "SELECT * FROM people", "own data").await;
    }
}

#[tokio::test]
async fn a_missing_file_is_named_and_not_made() {
    let database = Database::sqlite();
    analyst_with(database.url(), "").await.query("SELECT 1").await.assert_error(503, "test.db");
    assert!(!Path::new(&database.url()["sqlite:".len()..]).exists());
}

#[tokio::test]
async fn sqlite_reaches_no_other_file() {
    let (database, other) = (Database::sqlite(), TempDir::new().unwrap());
    let analyst =
        analyst(&database, "CREATE VIRTUAL TABLE pages USING fts5(body); INSERT INTO pages VALUES ('a b')").await;
    let file = other.path().join("other.db").display().to_string();
    for sql in [
        format!("ATTACH '{file}' AS other"),
        format!("VACUUM INTO '{file}'"),
        format!("SELECT load_extension('{file}')"),
        "PRAGMA query_only = OFF".into(),
        "PRAGMA hard_heap_limit = 1".into(),
        "SELECT * FROM pragma_database_list".into(),
    ] {
        assert_refused(&analyst, &sql, "").await;
    }
    assert_eq!(other.path().read_dir().unwrap().count(), 0);

    let sql = "SELECT body, value, x'00ff', 1e999 FROM pages('b'), json_each('[7]')";
    assert_eq!(analyst.query(sql).await.ok()["rows"], json!([["a b", 7, "\\x00ff", "Infinity"]]));
    assert_eq!(analyst.query("PRAGMA table_info(orders)").await.ok()["rows"][1][1], "plan");
}

#[tokio::test]
async fn a_postgres_superuser_reaches_nothing_beyond_the_tables() {
    let database = Database::postgres().await;
    let script = "CREATE EXTENSION dblink; CREATE EXTENSION tablefunc; CREATE EXTENSION file_fdw;
                  CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
                  CREATE TABLE parent (line TEXT);
                  CREATE FOREIGN TABLE outside () INHERITS (parent) SERVER files OPTIONS (filename 'PG_VERSION');
                  CREATE VIEW innocent AS SELECT pg_read_file('PG_VERSION');
                  CREATE SEQUENCE numbers;";
    let analyst = analyst(&database, script).await;
    for (sql, expected) in [
        ("SELECT pg_read_file('PG_VERSION')", "pg_read_file()"),
        ("SELECT U&\"pg_read_fil\\0065\"('PG_VERSION') AS \":funcid\"", "pg_read_file()"),
        ("SELECT ('PG_VERSION'::text).pg_read_file", "pg_read_file()"),
        ("SELECT * FROM innocent", "pg_read_file()"),
        ("SELECT 1 LIMIT length(pg_read_file('PG_VERSION'))", "pg_read_file()"),
        ("SELECT * FROM pg_ls_dir('.')", "pg_ls_dir()"),
        ("SELECT lo_import('PG_VERSION')", "lo_import()"),
        ("SELECT set_config('role', 'postgres', true)", "set_config()"),
        ("SELECT query_to_xml('SELECT 1', true, true, '')", "query_to_xml()"),
        ("SELECT table_to_xml('outside', true, true, '')", "table_to_xml()"),
        ("SELECT * FROM crosstab('SELECT 1, 2, 3') AS t (a int, b int)", "crosstab()"),
        ("SELECT dblink_get_connections()", "dblink_get_connections()"),
        ("SELECT pg_terminate_backend(pg_backend_pid())", "pg_terminate_backend()"),
        ("VALUES (1), (pg_try_advisory_lock(1)::int)", "pg_try_advisory_lock()"),
        ("SELECT nextval('numbers')", "nextval()"),
        ("SELECT query FROM pg_stat_get_activity(NULL)", "pg_stat_get_activity()"),
        ("SELECT * FROM outside", "foreign table"),
        ("SELECT * FROM parent", "foreign table"),
        ("SELECT rolpassword FROM pg_authid", "pg_authid"),
        ("SELECT current_setting('data_directory')", "data_directory"),
        ("SELECT * FROM orders FOR UPDATE", "can only read"),
        ("COPY orders TO STDOUT", "can only read"),
        ("SET ROLE postgres", "can only read"),
        ("EXPLAIN ANALYZE SELECT 1", "can only read"),
        ("DO $$ BEGIN END $$", "can only read"),
    ] {
        assert_refused(&analyst, sql, expected).await;
    }
    let sql = "SELECT COUNT(*), random() < 1 FROM information_schema.columns WHERE table_name = 'orders'";
    assert_eq!(analyst.query(sql).await.ok()["rows"], json!([[3, true]]));
}

#[tokio::test]
async fn every_postgres_type_comes_back_exactly() {
    let database = Database::postgres().await;
    let analyst = analyst(&database, "CREATE TYPE mood AS ENUM ('calm')").await;
    let sql = r#"SELECT 12345678901234567890.123456789, 19.90, 0.1::float8, 1e300::float8, 'NaN'::numeric, true,
                        DATE '2024-02-29', TIMESTAMP '2024-02-29 10:00', INTERVAL '2 days', '\x00ff'::bytea,
                        ARRAY[1, 9007199254740993], '{"a": [1.5, null]}'::jsonb, 'calm'::mood, '10.0.0.0/8'::cidr, E'"a"\n'"#;
    assert_eq!(
        analyst.query(sql).await.ok()["rows"][0],
        json!(["12345678901234567890.123456789", 19.9, 0.1, 1e300, "NaN", true, "2024-02-29", "2024-02-29T10:00:00",
               "2 days", "\\x00ff", [1, "9007199254740993"], {"a": [1.5, null]}, "calm", "10.0.0.0/8", "\"a\"\n"])
    );
}

#[tokio::test]
async fn an_address_can_come_from_the_vault() {
    let database = Database::sqlite();
    run_script(&database, ORDERS).await;
    let (_server, owner) = start(workspace(&[("apps/shop/app.toml", "sql = '${keys.SHOP_DATABASE}'")])).await;
    until_problem(&owner, "shop", "the vault has no SHOP_DATABASE").await;
    owner.action("create-vault-secret", json!({"credentialKey": "SHOP_DATABASE", "value": database.url()})).await.ok();
    let counted = owner.in_app("shop").action("run-query", json!({"sql": "SELECT COUNT(*) FROM orders"})).await;
    assert_eq!(counted.ok()["rows"], json!([[3]]));
    until_healthy(&owner, "shop").await;
}
