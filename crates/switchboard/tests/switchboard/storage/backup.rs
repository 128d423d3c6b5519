use std::{
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicBool, AtomicI64, Ordering},
};

use serde_json::json;
use switchboard_testkit::{
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    platform::{Moment, slack::FakeSlack},
    server::OWNER,
    sink::Sink,
    wait::eventually,
};

use super::*;
use crate::support::{notes, notes_with, switchboard};

const WRITERS: i64 = 4;
/// Turns of one writer, at most.
const TURNS: i64 = 2_000;

fn notes_on(database: &Database) -> Server {
    notes().with_env([("DATABASE_URL", database.url())])
}

fn mail() -> Value {
    json!({"to": "ada@example.test", "body": "Hello"})
}

/// Sends a mail once the gate opens, and then says so.
async fn sender(gate: &Gate) -> FakeModel {
    let gate = gate.clone();
    FakeModel::start(move |request| match request.last_results().len() {
        _ if request.last_user_text().ends_with("hello") => Reply::text("Hello."),
        0 => Reply::call("send-email", mail()).hold(&gate),
        _ => Reply::text("Sent."),
    })
    .await
}

on_both_databases! {
    async fn a_backup_taken_under_load_restores_whole_on_both_databases(database) {
        let model = FakeModel::start(|request| match request.last_results().len() {
            0 => Reply::call("add-note", json!({"text": request.last_user_text()})),
            _ => Reply::text("Noted."),
        });
        let (model, sink) = (model.await, Sink::start().await);
        let server = notes_with(&database, &model, &sink).started().await;
        let (owner, is_over, answered) = (server.owner().await, AtomicBool::new(false), AtomicI64::new(0));
        let write = async |writer| {
            for turn in (0..TURNS).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                owner.say(&format!("note {writer}.{turn}")).await.finished().await;
                answered.fetch_add(1, Ordering::Relaxed);
            }
        };
        let save = async {
            let enough = async || Some(answered.load(Ordering::Relaxed)).filter(|&count| count >= 30);
            let saved = (eventually("some load", enough).await, back_up(&server).await);
            is_over.store(true, Ordering::Relaxed);
            saved
        };
        let (_, (answered_before, file)) = tokio::join!(futures::future::join_all((0..WRITERS).map(write)), save);
        assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);

        for target in [Database::sqlite(), Database::postgres().await] {
            let mut restored = notes_with(&target, &model, &sink);
            assert!(succeed(&restored, &["restore", &file, "--resume"]).await.contains("master key"));
            // A note, its line in the audit log and its result are one commit, so a torn snapshot would show.
            let store = open(&target).await;
            let saved = count(&store, "SELECT COUNT(*) FROM notes").await;
            assert!(saved >= answered_before);
            assert_eq!(count(&store, "SELECT COUNT(*) FROM audit WHERE action = 'add-note'").await, saved);
            assert_eq!(count(&store, r#"SELECT COUNT(*) FROM events WHERE body LIKE '{"finished"%'"#).await, saved);

            restored.start().await;
            let unfinished = "SELECT COUNT(*) FROM runs WHERE status <> 'done'";
            eventually("every run's answer", async || (count(&store, unfinished).await == 0).then_some(())).await;
            let runs = count(&store, "SELECT COUNT(*) FROM runs").await;
            assert_eq!(count(&store, "SELECT COUNT(*) FROM notes").await, runs);
            assert_eq!(count(&store, "SELECT COUNT(DISTINCT text) FROM notes").await, runs);
            let next = count(&store, "SELECT MAX(id) + 1 FROM notes").await;
            assert_eq!(owner.at(restored.url()).action("add-note", json!({"text": "next"})).await.ok()["id"], next);
        }
    }

    async fn what_was_under_way_is_not_done_again(database) {
        let (gate, sink, slack) = (Gate::new(), Sink::start().await, FakeSlack::start().await);
        slack.add_user("U1", OWNER);
        let model = sender(&gate).await;
        let node = |database| notes_with(database, &model, &sink).with_env(slack.env());
        let source = Database::sqlite();
        let mut server = node(&source).started().await;
        let owner = server.owner().await;

        // The backup catches a reply on its way, a run about to send a mail, and a message behind that run.
        let mut reply = slack.hold_next(Moment::Before);
        slack.send(server.url(), &slack.direct_message("U1", "hello")).await.ok();
        reply.reached().await;
        slack.send(server.url(), &slack.direct_message("U1", "mail Ada")).await.ok();
        gate.reached().await;
        slack.send(server.url(), &slack.direct_message("U1", "hello")).await.ok();
        let (store, unfinished) = (open(&source).await, "SELECT COUNT(*) FROM runs WHERE finished_at IS NULL");
        eventually("two runs", async || (count(&store, unfinished).await == 2).then_some(())).await;
        let file = back_up(&server).await;
        reply.release();
        gate.open();
        slack.wait_until(|posts| posts.iter().filter(|post| !post.is_draft).count() == 3).await;
        server.kill().await;
        let (requests, posts) = (model.requests().len(), slack.posts().len());

        let mut restored = node(&database);
        let said = succeed(&restored, &["restore", &file]).await;
        assert!(said.contains("wait for a Retry: 2.") && said.contains("unknown outcome: 1."), "{said}");
        restored.start().await;
        let (owner, store) = (owner.at(restored.url()), open(&database).await);
        let failed = "SELECT COUNT(*) FROM runs WHERE status = 'failed' AND error LIKE '%restored from a backup%'";
        eventually("both runs to fail", async || (count(&store, failed).await == 2).then_some(())).await;
        assert_eq!(owner.action("list-deliveries", json!({})).await.ok()["deliveries"][0]["status"], "unknown");
        assert_eq!(count(&store, "SELECT COUNT(*) FROM outbox WHERE due_at IS NOT NULL").await, 0);
        assert_eq!((sink.received().len(), model.requests().len(), slack.posts().len()), (1, requests, posts));

        slack.send(restored.url(), &slack.direct_message("U1", "hello")).await.ok();
        slack.wait_for_posts(posts + 1).await;
    }

    async fn a_delegation_and_a_call_that_waits_for_approval_end_too(database) {
        let gate = Gate::new();
        let held = gate.clone();
        let model = FakeModel::start(move |request| match request.system.contains("You keep the CRM") {
            true => Reply::text("Three.").hold(&held),
            false => Reply::call("call-agent", json!({"agent": "crm", "message": "Count the leads"})),
        });
        let model = model.await;
        let workspace = || switchboard().with_file("apps/crm/AGENTS.md", "You keep the CRM.").with_env(model.env());
        let server = workspace().started().await;
        let owner = server.owner().await;
        server.invite(&owner, "admin@example.test", "admin").await;
        let set_policy = async |enabled: bool| owner.action("set-dispatch-approval-policy", json!({"enabled": enabled})).await;
        set_policy(true).await.ok();
        let waiting = set_policy(false).await.body["runId"].as_str().unwrap().to_owned();
        let delegating = owner.say("How many leads?").await.run_id;
        gate.reached().await;

        let restored = workspace().with_env([("DATABASE_URL", database.url())]);
        succeed(&restored, &["restore", &back_up(&server).await]).await;
        let restored = restored.started().await;
        let owner = owner.at(restored.url());
        for run_id in [waiting, delegating] {
            let error = owner.watch(&run_id, 0).await.until("error").await;
            assert!(error["error"].as_str().unwrap().contains("restored from a backup"), "{error}");
        }
        let open_ends = "SELECT (SELECT COUNT(*) FROM runs WHERE finished_at IS NULL)
                              + (SELECT COUNT(*) FROM questions WHERE answer IS NULL)";
        assert_eq!((count(&open(&database).await, open_ends).await, model.requests().len()), (0, 2));
    }

    async fn a_firing_or_a_message_that_may_have_been_dealt_with_is_passed_over(database) {
        let source = Database::sqlite();
        let mut server = notes_on(&source).started().await;
        let owner = server.owner().await;
        crate::resources::write(&owner, "personal", "jobs/digest.md", "---\nschedule: 0 9 29 2 *\n---\nSend it").await;
        server.kill().await;
        let unread = "INSERT INTO inbox (platform, key, lane, created_at, due_at) VALUES ('slack', 'k', 'l', {now}, 1)";
        execute(&open(&source).await, &["UPDATE jobs SET next_at = 1", unread]).await;

        let restored = notes_on(&database);
        let said = succeed(&restored, &["restore", &back_up(&server).await]).await;
        assert!(said.contains("dropped: 1.") && said.contains("next time: 1."), "{said}");
        let due = "SELECT (SELECT COUNT(*) FROM jobs WHERE next_at < {now}) + (SELECT COUNT(due_at) FROM inbox)";
        assert_eq!(count(&open(&database).await, due).await, 0);
        let restored = restored.started().await;
        let job = owner.at(restored.url()).action("list-jobs", json!({})).await.ok()["jobs"][0].take();
        assert!(job["nextRunAt"].is_i64() && job["lastError"].as_str().unwrap().contains("restored"), "{job}");
    }

    async fn a_refused_restore_names_its_cause_and_touches_nothing(database) {
        let source = notes().started().await;
        source.owner().await.action("add-note", json!({"text": "milk"})).await.ok();
        let file = back_up(&source).await;
        let whole = std::fs::read_to_string(&file).unwrap();
        execute(
            &Store::open(&Location::Sqlite(source.dir().join("data/switchboard.db"))).await.unwrap(),
            &["UPDATE schema_versions SET version = 99 WHERE name = 'engine'"],
        )
        .await;
        let newer = std::fs::read(back_up(&source).await).unwrap();

        let mut target = notes_on(&database);
        let refuse = async |target: &Server, file: &str, words: &str| {
            let ran = target.run(&["restore", file], "").await;
            assert!(ran.code == Some(1) && ran.stderr.contains(words), "expected {words:?}: {ran:?}");
        };
        for (content, words) in [
            (&whole.as_bytes()[..whole.len() / 2], "cut short"),
            (whole.replace("milk", "silk").as_bytes(), "damaged"),
            (whole.replace("Backup\":1", "Backup\":2").as_bytes(), "format 2"),
            (&newer, "version 99 of the engine tables"),
            (b"", "empty"),
            (b"\x1f\x8b\x08", "unpack"),
            (b"SQLite format 3\0", "not made by the backup command"),
        ] {
            std::fs::write(target.dir().join("bad"), content).unwrap();
            refuse(&target, "bad", words).await;
        }
        refuse(&target, "missing", "missing: No such file").await;
        refuse(&switchboard().with_env([("DATABASE_URL", database.url())]), &file, "the notes tables").await;
        assert!(!target.dir().join("data").exists());
        assert_eq!(target.run(&["backup", "of-nothing"], "").await.code, Some(1));
        assert_eq!(target.dir().read_dir().unwrap().count(), 1);

        succeed(&target, &["restore", &file]).await;
        let before = rows(&target).await;
        refuse(&target, &file, "not empty").await;
        assert_eq!(rows(&target).await, before);
        target.start().await;
        refuse(&target, &file, if database.url().starts_with("sqlite") { "another server" } else { "not empty" }).await;
        assert!(target.run(&["backup", &file], "").await.stderr.contains("exists"));
        assert_eq!(std::fs::read_to_string(&file).unwrap(), whole);
    }
}

#[tokio::test]
async fn a_workspace_moves_to_postgres_and_back_row_for_row() {
    let (postgres, sqlite) = (Database::postgres().await, Database::sqlite());
    let mut from = switchboard();
    succeed(&from, &["restore", formats::FIXTURE, "--resume"]).await;
    let original = rows(&from).await;
    assert!(original.len() > 40);
    for database in [&postgres, &sqlite] {
        let to = switchboard().with_env([("DATABASE_URL", database.url())]);
        succeed(&to, &["restore", &back_up(&from).await, "--resume"]).await;
        assert_eq!(rows(&to).await, original);
        from = to;
    }
}
