//! Two of our own servers.

use switchboard_testkit::{database::Database, model::Gate, sink::Sink};

use super::*;
use crate::support::notes_with;

fn mail() -> Value {
    json!({"to": "ada", "body": "Your refund is on its way"})
}

#[tokio::test]
async fn a_process_on_the_same_database_is_a_peer_and_either_can_be_killed() {
    let (database, sink, gate) = (Database::postgres().await, Sink::start().await, Gate::new());
    let held = gate.clone();
    // After each interruption it asks for the same send again.
    let model = router("notes", move |request| match request.results().len() {
        0 => Reply::call("send-email", mail()),
        1 if request.mentions("Already done") => Reply::call("send-email", mail()),
        1 => Reply::text("Sent, and").hold(&held),
        _ => Reply::text("It was sent."),
    })
    .await;
    let (mut dispatch, owner) =
        start(switchboard().with_env(model.env()).with_env([("DATABASE_URL", database.url())])).await;
    let mut notes = notes_with(&database, &model, &sink).started().await;
    assert_eq!(until_healthy(&owner, "notes").await["remote"], true);

    let run_id = owner.say("Tell Ada").await.run_id;
    gate.reached().await;
    dispatch.crash_and_restart().await;
    notes.kill().await;
    // Dispatch starts while its peer is down, and must neither forget it nor take its run.
    dispatch.crash_and_restart().await;
    until_problem(&owner, "notes", "cannot read its agent card").await;
    notes.set_env("PORT", "0");
    notes.start().await;

    assert_eq!(owner.watch(&run_id, 0).await.finished().await.text(), r#"{"answer":"It was sent."}"#);
    assert_eq!(sink.received(), [mail()]);
}

/// `notes` on a database of its own, and a Dispatch that it trusts.
async fn apart(model: &FakeModel, sink: &Sink, database: &Database) -> (Server, Client, Server, Client) {
    let (dispatch, owner) = start(switchboard().with_env(model.env())).await;
    let (notes, their_owner) =
        start(notes_with(database, model, sink).with_env([("A2A_TRUSTED_ISSUERS", dispatch.url())])).await;
    save(&dispatch, "apps/notes/app.toml", &format!("a2a = '{}'", notes.url()));
    until_healthy(&owner, "notes").await;
    (dispatch, owner, notes, their_owner)
}

#[tokio::test]
async fn a_remote_send_of_unknown_outcome_is_not_delegated_again() {
    let (database, sink) = (Database::sqlite(), Sink::start().await);
    let model = FakeModel::start(|request| match (request.has_tool("call-agent"), request.results().len()) {
        (true, tries @ 0..2) => {
            Reply::call("call-agent", json!({"agent": "notes", "message": format!("Tell Ada, try {tries}")}))
        }
        (false, 0) => Reply::call("send-email", mail()),
        _ => Reply::text("All done!"),
    })
    .await;
    let (_dispatch, owner, mut notes, _) = apart(&model, &sink, &database).await;
    sink.hold(true);
    let mut events = owner.say("Tell Ada").await;
    sink.wait_for(1).await;
    notes.crash_and_restart().await;
    sink.hold(false);

    let question = events.until("outcome_unknown").await;
    owner.action("resolve-outcome", json!({"id": question["id"], "decision": "happened"})).await.ok();
    assert_eq!((events.finished().await.text(), sink.received()), ("All done!".into(), vec![mail()]));
}

#[tokio::test]
async fn synced_secrets_and_their_rotations_are_pushed_to_a_server_that_trusts_ours() {
    let (database, sink, model) = (Database::sqlite(), Sink::start().await, FakeModel::script([]).await);
    let (_dispatch, owner, _notes, their_owner) = apart(&model, &sink, &database).await;
    let until_version = async |version: Value| {
        let theirs = async || their_owner.action("list-vault-secrets", json!({})).await.ok()["secrets"][0].clone();
        eventually("the push", async || Some(theirs().await).filter(|secret| secret["version"] == version)).await
    };
    let key =
        owner.action("create-vault-secret", json!({"credentialKey": "CRM_KEY", "value": "first-value"})).await.ok();
    owner.action("sync-vault-to-app", json!({"appId": "notes"})).await.ok();
    assert_eq!(until_version(json!(1)).await["syncedApps"], json!(["notes"]));
    owner.action("update-vault-secret", json!({"id": key["id"], "value": "second-value"})).await.ok();
    until_version(json!(2)).await;
    owner.action("delete-vault-secret", json!({"id": key["id"]})).await.ok();
    until_version(Value::Null).await;

    their_owner.action("create-vault-secret", json!({"credentialKey": "CRM_KEY", "value": "their-value"})).await.ok();
    owner.action("create-vault-secret", json!({"credentialKey": "CRM_KEY", "value": "third-value"})).await.ok();
    owner.action("sync-vault-to-app", json!({"appId": "notes"})).await.ok();
    until_problem(&owner, "notes", "has a CRM_KEY of its own").await;

    let setting = json!({"credentialKey": "A2A_SECRET", "value": "known-to-the-sender"});
    let setting = owner.action("create-vault-secret", setting).await.ok();
    owner.action("create-vault-grant", json!({"secretId": setting["id"], "appId": "notes"})).await.ok();
    owner.action("sync-vault-to-app", json!({"appId": "notes"})).await.ok();
    until_problem(&owner, "notes", "A2A_SECRET is a setting of this server").await;
}

#[tokio::test]
async fn a_circle_is_stopped_and_named_and_a_stranger_is_refused() {
    let model = router("other", |_| unreachable!()).await;
    let (one, owner) = start(switchboard().with_env(model.env())).await;
    let (two, their_owner) = start(switchboard().with_env(model.env())).await;
    for (server, owner, other) in [(&one, &owner, &two), (&two, &their_owner, &one)] {
        save(server, "apps/other/app.toml", &format!("a2a = '{}'", other.url()));
        until_healthy(owner, "other").await;
    }
    assert!(
        owner.say("Hello").await.finished().await.text().contains("is not among this server's A2A_TRUSTED_ISSUERS")
    );

    for owner in [&owner, &their_owner] {
        owner
            .action("create-vault-secret", json!({"credentialKey": "A2A_SECRET", "value": "known-to-both"}))
            .await
            .ok();
    }
    let text = owner.say("Hello").await.finished().await.text();
    assert!(
        text.contains(&format!("circle: {0}/dispatch → {1}/dispatch → {0}/dispatch", one.url(), two.url())),
        "{text}"
    );
}

#[tokio::test]
async fn a_remote_approval_is_announced_and_waited_for() {
    let model = router("vip", |request| match request.results().first() {
        None => Reply::call("run-query", json!({"sql": "SELECT 41 + 1"})),
        Some(_) => Reply::text("It is 42."),
    })
    .await;
    let shared = |server: Server| server.with_env(model.env()).with_env([("A2A_SECRET", "known-to-both")]);
    let far = workspace(&[
        ("apps/vip/app.toml", "sql = 'sqlite:empty.sql'\nneeds_approval = ['*']"),
        ("apps/vip/empty.sql", ""),
    ]);
    let (far, their_owner) = start(shared(far)).await;
    let (_dispatch, owner) =
        start(shared(workspace(&[("apps/vip/app.toml", format!("a2a = '{}/vip'", far.url()))]))).await;

    let mut events = owner.say("Count").await;
    let notice = events.until("text").await["text"].to_string();
    assert!(notice.contains("run-query") && notice.contains(&format!("{}/console/approvals", far.url())), "{notice}");
    let approvals = their_owner.action("list-dispatch-approvals", json!({})).await.ok();
    their_owner.action("approve-dispatch-change", json!({"id": approvals["approvals"][0]["id"]})).await.ok();
    let result = events.until("tool_done").await["result"].clone();
    assert_eq!((&result["answer"], &result["data"]["rows"]), (&json!("It is 42."), &json!([[42]])));
    assert_eq!(events.finished().await.text().matches("is waiting for a decision").count(), 1);
}
