use serde_json::json;
use switchboard_testkit::{
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    sink::Sink,
    wait::eventually,
};

use super::*;
use crate::support::{notes_with, switchboard};

/// Restarts the server, which prunes when it starts, and waits for that.
async fn prune(server: &mut Server, store: &Store) {
    let expired = "INSERT INTO channel_notes (key, value, written_at, expires_at) VALUES ('expired', '', 1, 1)";
    server.kill().await;
    execute(store, &[expired]).await;
    let passes = |server: &Server| server.log().matches("deleted old data").count();
    let before = passes(server);
    server.start().await;
    eventually("a pass", async || (passes(server) > before).then_some(())).await;
}

async fn titles(store: &Store) -> Vec<String> {
    sql!("SELECT title FROM runs ORDER BY id").all(store).await.unwrap()
}

on_both_databases! {
    async fn old_runs_go_only_when_asked_and_never_those_that_are_still_needed(database) {
        let (gate, sink) = (Gate::new(), Sink::start().await);
        let held = gate.clone();
        let mail = json!({"to": "ada@example.test", "body": "Hello"});
        let call = mail.clone();
        let model = FakeModel::start(move |request| match request.last_user_text().lines().last().unwrap_or_default() {
            _ if !request.last_results().is_empty() => Reply::text("Tried."),
            "unfinished" => Reply::text("At last.").hold(&held),
            "in doubt" => Reply::call("send-email", call.clone()),
            _ => Reply::reasoning("Thinking.").and_text("Done."),
        });
        let model = model.await;
        let mut server = notes_with(&database, &model, &sink).started().await;
        let (owner, store) = (server.owner().await, open(&database).await);
        let say = async |thread: &str, message: &str| owner.chat(json!({"threadId": thread, "message": message})).await;

        say("idle", "old").await.finished().await;
        say("long", "early").await.finished().await;
        let first_try = say("retried", "first try").await.finished().await.run_id;
        sink.answer_next_with(500);
        say("doubt", "in doubt").await.finished().await;
        let keyed = owner.with_header("idempotency-key", "once");
        keyed.action("send-email", mail.clone()).await.ok();
        let unfinished = say("busy", "unfinished").await.run_id;
        gate.reached().await;
        let age = [
            "UPDATE runs SET created_at = created_at - 864000000, finished_at = finished_at - 864000000",
            "UPDATE audit SET at = at - 864000000",
            "UPDATE request_keys SET created_at = created_at - 864000000",
        ];
        execute(&store, &age).await;
        say("long", "recent").await.finished().await;
        let retry = owner.action("retry-run", json!({"id": first_try})).await.ok()["runId"].take();
        owner.watch(retry.as_str().unwrap(), 0).await.finished().await;

        let (all, audited) = (titles(&store).await, count(&store, "SELECT COUNT(*) FROM audit").await);
        prune(&mut server, &store).await;
        assert_eq!((titles(&store).await, count(&store, "SELECT COUNT(*) FROM audit").await), (all, audited));

        server.set_env("RUN_RETENTION_DAYS", "7");
        server.set_env("AUDIT_RETENTION_DAYS", "7");
        prune(&mut server, &store).await;
        assert_eq!(titles(&store).await, ["first try", "in doubt", "unfinished", "recent", "first try"]);
        assert_eq!(sql!("SELECT action FROM audit").all::<String>(&store).await.unwrap(), ["retry-run"]);
        owner.get("/agent-chat/threads/idle").await.assert_error(404, "no thread");

        // The key outlives its run, and the thread its first turn.
        keyed.action("send-email", mail).await.assert_error(409, "already made");
        assert_eq!(sink.received().len(), 2);
        assert_eq!(say("long", "next").await.finished().await.text(), "Done.");
        let request = model.requests().into_iter().rfind(|it| it.last_user_text().ends_with("next")).unwrap();
        assert!(request.mentions("recent") && !request.mentions("early") && !request.body.to_string().contains("Thinking."));
        gate.open();
        assert_eq!(owner.watch(&unfinished, 0).await.finished().await.text(), "At last.");
    }

    async fn a_run_goes_with_its_children_its_files_and_its_replies(database) {
        let (mut server, store) = (switchboard().with_env([("DATABASE_URL", database.url())]), open(&database).await);
        succeed(&server, &["restore", formats::FIXTURE]).await;
        assert_eq!(count(&store, "SELECT COUNT(parent_id) FROM runs").await, 1);
        execute(&store, &["UPDATE runs SET created_at = 1, finished_at = 1"]).await;
        server.set_env("RUN_RETENTION_DAYS", "1");
        server.set_env("SECRETS_ENCRYPTION_KEY", "1".repeat(64));
        server.start().await;
        eventually("a pass", async || server.log().contains("deleted old data").then_some(())).await;
        let is_of_a_run = |row: &String| ["runs", "threads", "events", "blobs", "outbox"].iter().any(|it| row.starts_with(it));
        assert_eq!(rows(&server).await.into_iter().find(is_of_a_run), None);
    }

    async fn what_only_grows_is_pruned_in_batches_and_no_sooner_than_promised(database) {
        let (model, sink) = (FakeModel::script([]).await, Sink::start().await);
        let mut server = notes_with(&database, &model, &sink).started().await;
        let (owner, store) = (server.owner().await, open(&database).await);
        let add = async |key: &str| owner.with_header("idempotency-key", key).action("add-note", json!({"text": "x"})).await.ok();
        let first = add("kept").await;
        upload(&owner, "never sent").await;
        macro_rules! many {
            ($insert:literal, $values:literal) => {
                concat!("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 450) ",
                        "INSERT INTO ", $insert, " SELECT ", $values, " FROM n")
            };
        }
        let old = [
            "UPDATE request_keys SET created_at = {now} - 2500000000",
            "UPDATE blobs SET created_at = 1",
            "INSERT INTO inbox (platform, key, lane, created_at, due_at) VALUES ('slack', 'open', 'l', 1, {now} + 9999999)",
            many!("request_keys (person, key, fingerprint, created_at)", "'p', 'k' || i, '', 1"),
            many!("inbox (platform, key, lane, created_at)", "'slack', 'k' || i, 'l', 1"),
            many!("outbox (mark, platform, lane, target, body, queued_at)", "'m' || i, 'slack', 'l', '{}', '', 1"),
            "INSERT INTO inbox (platform, key, lane, created_at) VALUES ('slack', 'recent', 'l', {now} - 2500000000)",
            "INSERT INTO tokens (digest, id, kind, person, name, created_at, expires_at)
             SELECT 'd', 'i', 'session', id, '', 1, 1 FROM people",
        ];
        execute(&store, &old).await;
        upload(&owner, "about to be sent").await;
        prune(&mut server, &store).await;

        let left = "SELECT (SELECT COUNT(*) FROM request_keys), (SELECT COUNT(*) FROM inbox), (SELECT COUNT(*) FROM outbox),
                           (SELECT COUNT(*) FROM tokens), (SELECT COUNT(*) FROM blobs)";
        assert_eq!(sql!(left).one::<[i64; 5]>(&store).await.unwrap(), [1, 2, 0, 1, 1]);
        assert_eq!(add("kept").await, first);
    }
}
