use switchboard_testkit::{
    model::{FakeModel, Reply},
    on_both_databases,
    platform::slack::FakeSlack,
    server::Server,
    sink::Sink,
};

use crate::{
    storage::{execute, open, rows},
    support::{notes, switchboard},
    vault,
};

/// Asserts the exit status, and that a line starts with each first text and holds the second.
async fn assert_findings(server: &Server, code: i32, findings: &[(&str, &str)]) {
    let ran = server.run(&["doctor"], "").await;
    for (start, words) in findings {
        let is_found = ran.stdout.lines().any(|line| line.starts_with(start) && line.contains(words));
        assert!(is_found, "no {start:?} with {words:?} in:\n{}{}", ran.stdout, ran.stderr);
    }
    assert_eq!(ran.stdout.matches("FAIL ").count(), ran.stdout.matches("Fix: ").count());
    assert!(ran.code == Some(code) && !ran.stdout.contains("hunter2"), "{ran:?}");
}

async fn model() -> FakeModel {
    FakeModel::start(|_| Reply::text("OK")).await
}

on_both_databases! {
    async fn a_sound_workspace_passes_before_during_and_after_serving_and_is_not_changed(database) {
        let (model, slack) = (model().await, FakeSlack::start().await);
        let server = switchboard().with_env(model.env()).with_env(slack.env()).with_env([("DATABASE_URL", database.url())]);
        let mut server = server.with_file("apps/crm/app.toml", "sql = \"sqlite:crm.sql\"");
        server = server.with_file("apps/crm/crm.sql", "CREATE TABLE leads (name TEXT);");
        let sound = [("ok    Model", "answers"), ("ok    Slack", ""), ("ok    App crm", "action"), ("All is well", "")];
        assert_findings(&server, 0, &[&sound[..], &[("ok    Database", "first start"), ("ok    Master key", "first start")]].concat()).await;
        assert!(!server.dir().join("data").exists() && server.run(&["backup", "none"], "").await.code == Some(1));

        server.start().await;
        vault::save(&server.owner().await, "CRM_TOKEN", "hunter2-hunter2").await;
        server.set_env("APP_URL", server.url().to_owned());
        let served = [("ok    Database", "up to date"), ("ok    Master key", "every secret"), ("ok    Public", "reaches")];
        assert_findings(&server, 0, &[&sound[..], &served].concat()).await;

        let other = Sink::start().await;
        server.set_env("APP_URL", other.url());
        assert_findings(&server, 1, &[("FAIL  Public address", "something else answers")]).await;

        server.signal(rustix::process::Signal::TERM);
        server.exited().await;
        let (before, key) = (rows(&server).await, server.dir().join("data/master.key"));
        // A start with these would seal every secret again.
        server.set_env("SECRETS_ENCRYPTION_KEY_PREVIOUS", std::fs::read_to_string(&key).unwrap());
        server.set_env("SECRETS_ENCRYPTION_KEY", "2".repeat(64));
        assert_findings(&server, 0, &[("note  Public address", "no server is running")]).await;
        assert_eq!(rows(&server).await, before);

        server.set_env("SECRETS_ENCRYPTION_KEY_PREVIOUS", "");
        assert_findings(&server, 1, &[("FAIL  Master key", "is wrong"), ("ok    Model", "answers")]).await;
        server.set_env("SECRETS_ENCRYPTION_KEY", "");
        std::fs::remove_file(&key).unwrap();
        assert_findings(&server, 1, &[("FAIL  Master key", "is missing")]).await;
        assert!(!key.exists());

        execute(&open(&database).await, &["UPDATE schema_versions SET version = 99"]).await;
        assert_findings(&server, 1, &[("FAIL  Database", "version 99")]).await;
    }
}

#[tokio::test]
async fn one_run_names_every_fault() {
    let (model, slack, sink) = (model().await, FakeSlack::start().await, Sink::start().await);
    let server = switchboard().with_env(model.env()).with_env(slack.env()).with_env([
        ("DATABASE_URL", "mysql://app:hunter2@db/x"),
        ("ANTHROPIC_API_KEY", "hunter2-hunter2"),
        ("SLACK_BOT_TOKEN", "xoxb-hunter2-hunter2"),
        ("APP_URL", "agent.example.test"),
        ("RUN_RETENTION_DAYS", "0"),
    ]);
    let server = server
        .with_file("apps/typo/app.toml", "descriptoin = \"x\"")
        .with_file("apps/absent/app.toml", "command = [\"./no-such-program\"]")
        .with_file("apps/remote/app.toml", format!("a2a = {:?}", sink.url()));
    let faults = [
        ("FAIL  Settings", "RUN_RETENTION_DAYS"),
        ("FAIL  Database", "postgres://"),
        ("FAIL  Model", "test call failed"),
        ("FAIL  Public address", "APP_URL"),
        ("FAIL  Slack", ""),
        ("FAIL  App typo", ""),
        ("FAIL  App absent", ""),
        ("FAIL  App remote", "agent card"),
        ("8 checks failed", ""),
    ];
    assert_findings(&server, 1, &faults).await;

    let damaged = notes().with_file("data/switchboard.db", "These are not the pages of a database.".repeat(200));
    let faults = [("FAIL  Database", "not a database"), ("FAIL  Model", ""), ("ok    App notes", "3 actions")];
    assert_findings(&damaged, 1, &faults).await;
}
