//! Each stored format has a fixture: a backup of the workspace that `make` builds. Once a format is released, its
//! fixture never changes.

use serde_json::json;
use switchboard_testkit::{
    model::{FakeModel, Reply},
    on_both_databases,
    platform::slack::FakeSlack,
    server::{OWNER, PASSWORD},
};

use super::*;
use crate::{resources, support::switchboard, vault};

pub(super) const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.jsonl");

async fn model() -> FakeModel {
    FakeModel::start(|request| match request.last_results().first() {
        _ if request.system.contains("You keep the CRM") => Reply::text("There are 3 leads."),
        Some(result) => Reply::text(format!("The CRM says: {}", result.json()["answer"].as_str().unwrap())),
        None if request.last_user_text().ends_with("leads?") => {
            Reply::reasoning("The CRM knows.").and_call("call-agent", json!({"agent": "crm", "message": "Count them"}))
        }
        None => Reply::text("Hello."),
    })
    .await
}

fn workspace(database: &Database, model: &FakeModel) -> Server {
    let server = switchboard().with_file("apps/crm/AGENTS.md", "You keep the CRM.").with_env(model.env());
    server.with_env([("DATABASE_URL", database.url()), ("SECRETS_ENCRYPTION_KEY", &"1".repeat(64))])
}

async fn make(server: &Server, slack: &FakeSlack) {
    let owner = server.owner().await;
    server.invite(&owner, "ada@example.test", "admin").await;
    vault::save(&owner, "CRM_TOKEN", "not-a-real-token").await;
    resources::write(&owner, "personal", "memory/MEMORY.md", "Reads Norwegian").await;
    resources::write(&owner, "personal", "jobs/digest.md", "---\nschedule: 0 9 29 2 *\n---\nWrite the digest").await;
    let file = upload(&owner, "Blåbær, 3").await;
    let question = json!({"message": "How many leads?", "threadId": "first", "attachments": [file]});
    owner.chat(question).await.finished().await;
    slack.add_user("U1", OWNER);
    slack.send(server.url(), &slack.direct_message("U1", "hello")).await.ok();
    slack.wait_for_posts(1).await;
}

async fn read_back(file: &str, database: &Database) {
    let model = model().await;
    let server = workspace(database, &model);
    succeed(&server, &["restore", file]).await;
    // It starts only if the key opens every secret.
    let server = server.started().await;
    let session = server.anonymous().post("/auth/login", json!({"email": OWNER, "password": PASSWORD})).await;
    let owner = server.anonymous().with_header("cookie", session.cookie());
    let list = async |action| owner.action(action, json!({})).await.ok();

    assert_eq!(list("list-people").await["people"][0]["role"], "admin");
    assert_eq!(list("list-vault-secrets").await["secrets"][0]["credentialKey"], "CRM_TOKEN");
    assert_eq!(list("list-jobs").await["jobs"][0]["path"], "jobs/digest.md");
    assert!(list("list-audit-log").await.to_string().contains("create-vault-secret"));
    assert_eq!(resources::read(&owner, "memory/MEMORY.md").await, "Reads Norwegian");
    assert_eq!(owner.get("/agent-chat/threads").await.ok()["threads"][0]["surface"], "slack");

    let run = owner.get("/agent-chat/threads/first").await.ok()["runs"][0].take();
    let file = owner.get(&format!("/agent-chat/attachments/{}", run["attachments"][0]["id"].as_str().unwrap())).await;
    assert_eq!((&run["message"], file.ok()), (&json!("How many leads?"), json!("Blåbær, 3")));
    assert_eq!(
        owner.watch(run["id"].as_str().unwrap(), 0).await.finished().await.text(),
        "The CRM says: There are 3 leads."
    );
    assert_eq!(owner.chat(json!({"message": "Thanks", "threadId": "first"})).await.finished().await.text(), "Hello.");
    assert_eq!(model.requests()[0].calls()[0].input["agent"], "crm");
}

on_both_databases! {
    async fn format_1_is_read(database) {
        read_back(FIXTURE, &database).await;
    }

    async fn a_database_from_a_later_release_is_refused_untouched(database) {
        let server = switchboard().with_env([("DATABASE_URL", database.url())]);
        succeed(&server, &["restore", FIXTURE]).await;
        // A migration that comes before the refusal must not stay either.
        let changes = [
            "UPDATE schema_versions SET version = 99 WHERE name = 'oauth'",
            "DELETE FROM schema_versions WHERE name = 'policy'",
            "DROP TABLE approval_policy",
        ];
        execute(&open(&database).await, &changes).await;
        let before = rows(&server).await;
        for command in ["serve", "action", "recover"] {
            let ran = server.run(&[command], "").await;
            assert!(ran.code == Some(1) && ran.stderr.contains("version 99 of the oauth tables"), "{ran:?}");
        }
        assert_eq!(rows(&server).await, before);
    }
}

/// With `WRITE_FIXTURE=1`, it saves what it made.
#[tokio::test]
async fn the_present_format_is_made_and_read() {
    let (database, model, slack) = (Database::sqlite(), model().await, FakeSlack::start().await);
    let mut server = workspace(&database, &model).with_env(slack.env()).started().await;
    make(&server, &slack).await;
    server.signal(rustix::process::Signal::TERM);
    server.exited().await;
    let file = back_up(&server).await;
    read_back(&file, &Database::sqlite()).await;
    if std::env::var_os("WRITE_FIXTURE").is_some() {
        std::fs::write(FIXTURE, std::fs::read(file).unwrap()).unwrap();
    }
}
