use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use switchboard_engine::ErrorKind;
use switchboard_store::{Location, Store};
use switchboard_testkit::{
    client::Client,
    database::{Database, PostgresServer},
    model::{FakeModel, Reply},
    on_both_databases,
    wait::eventually,
};
use switchboard_workspace::{
    Settings,
    vault::{Author, Recipient, Vault},
};

use crate::support::switchboard;

const KEY: &str = "SECRETS_ENCRYPTION_KEY";

pub(crate) async fn save(admin: &Client, name: &str, value: &str) -> Value {
    admin.action("create-vault-secret", json!({"credentialKey": name, "value": value})).await.ok()["id"].take()
}

/// The audit's events for a secret, oldest first.
pub(crate) async fn audit(admin: &Client, name: &str) -> Vec<String> {
    let page = admin.action("list-vault-audit", json!({"credentialKey": name})).await.ok();
    page["entries"].as_array().unwrap().iter().rev().map(|entry| entry["event"].as_str().unwrap().into()).collect()
}

async fn synced(admin: &Client, app: &str) -> Value {
    admin.action("sync-vault-to-app", json!({"appId": app})).await.ok()["keys"].take()
}

#[tokio::test]
async fn a_model_saved_on_one_node_is_used_and_rotated_at_once_on_another() {
    let (database, model) = (Database::postgres().await, FakeModel::start(|it| Reply::text(&it.model)).await);
    let node = || switchboard().with_env([("DATABASE_URL", database.url()), (KEY, &"1".repeat(64))]).started();
    let (first, second) = tokio::join!(node(), node());
    let owner = first.owner().await;
    let file: String = model.env().iter().map(|(name, value)| format!("{name}={value}\r\n")).collect();
    owner.action("import-vault-env", json!({"content": file})).await.ok();
    assert_eq!(owner.at(second.url()).say("hi").await.finished().await.text(), FakeModel::MODEL);

    owner.action("import-vault-env", json!({"content": "AGENT_MODEL=anthropic/next", "overwrite": true})).await.ok();
    assert_eq!(owner.at(second.url()).say("hi").await.finished().await.text(), "next");
    eventually("a read", async || audit(&owner, "ANTHROPIC_API_KEY").await.contains(&"read".into()).then_some(()))
        .await;

    let listed = owner.action("list-vault-secrets", json!({})).await.ok();
    let key =
        listed["secrets"].as_array().unwrap().iter().find(|it| it["credentialKey"] == "ANTHROPIC_API_KEY").unwrap();
    owner.action("update-vault-secret", json!({"id": key["id"], "hosts": ["api.example.test"]})).await.ok();
    let error = owner.at(second.url()).say("hi").await.until("error").await;
    assert!(error["error"].as_str().unwrap().contains("only to api.example.test"), "{error}");
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn the_environment_wins_and_its_key_follows_no_address_in_the_vault() {
    let model = FakeModel::start(|request| Reply::text(&request.model)).await;
    let mut server = switchboard().with_env(model.env()).started().await;
    let owner = server.owner().await;
    save(&owner, "AGENT_MODEL", "anthropic/other").await;
    save(&owner, "ANTHROPIC_BASE_URL", model.url()).await;
    assert_eq!(owner.say("hi").await.finished().await.text(), FakeModel::MODEL);
    assert_eq!(owner.action("list-vault-secrets", json!({})).await.ok()["secrets"][0]["overridden"], true);

    server.set_env("ANTHROPIC_BASE_URL", "");
    server.crash_and_restart().await;
    let error = owner.say("hi").await.until("error").await;
    assert!(error["error"].as_str().unwrap().contains("set both in the same place"), "{error}");
}

#[tokio::test]
async fn a_wrong_or_missing_master_key_stops_the_start_and_a_rotated_one_does_not() {
    let mut server = switchboard().started().await;
    let (owner, file) = (server.owner().await, server.dir().join("data/master.key"));
    save(&owner, "CRM_TOKEN", "crm-0123456789").await;
    let first = std::fs::read_to_string(&file).unwrap();
    assert_eq!(owner.action("rotate-vault-master-key", json!({})).await.ok()["secrets"], 1);
    let second = std::fs::read_to_string(&file).unwrap();
    assert_eq!((second.len(), file.metadata().unwrap().permissions().mode() & 0o777), (65, 0o600));
    server.kill().await;

    std::fs::remove_file(&file).unwrap();
    let third = "3".repeat(64);
    for (key, words) in
        [("", "master key is missing"), ("abc", "64 hex digits"), (&first, "is wrong"), (&third, "is wrong")]
    {
        server.set_env(KEY, key);
        let ran = server.run(&["serve"], "").await;
        assert!(ran.code == Some(1) && ran.stderr.contains(words), "{ran:?}");
    }
    for previous in [second.as_str(), ""] {
        server.set_env("SECRETS_ENCRYPTION_KEY_PREVIOUS", previous);
        server.start().await;
        let echo = owner.action("stop-run", json!({"id": "crm-0123456789"})).await;
        echo.assert_error(404, "[secret CRM_TOKEN]");
        server.kill().await;
    }
}

on_both_databases! {
    async fn a_request_is_approved_granted_synced_and_audited(database) {
        let server = switchboard().with_file("apps/crm/AGENTS.md", "").with_env([("DATABASE_URL", database.url())]);
        let server = server.started().await;
        let owner = server.owner().await;
        let member = server.invite(&owner, "member@example.test", "member").await;
        save(&owner, "MAPS_KEY", "maps-0123456789").await;
        save(&owner, "SLACK_SIGNING_SECRET", "the-servers-own").await;
        let limited = json!({"credentialKey": "PAY_KEY", "value": "pay-0123456789", "hosts": ["pay.example.test"]});
        owner.action("create-vault-secret", limited.clone()).await.ok();
        owner.action("create-vault-secret", limited).await.assert_error(409, "already has PAY_KEY");
        assert_eq!(synced(&owner, "crm").await, json!(["MAPS_KEY"]));

        owner.action("set-vault-access-settings", json!({"mode": "manual"})).await.ok();
        assert_eq!(synced(&owner, "crm").await, json!([]));
        let ask = async |name| member.action("request-vault-secret", json!({"credentialKey": name, "appId": "crm"})).await.ok();
        let request = ask("CRM_TOKEN").await;
        assert_eq!(ask("CRM_TOKEN").await, request);
        owner.action("approve-vault-request", request.clone()).await.assert_error(400, "\"value\" is needed");
        let approval = json!({"id": request["id"], "value": "crm-0123456789\n"});
        let secret = owner.action("approve-vault-request", approval.clone()).await.ok()["secretId"].take();
        owner.action("approve-vault-request", approval).await.assert_error(409, "already decided");
        owner.action("deny-vault-request", ask("MAPS_KEY").await).await.ok();
        let requests = member.action("list-vault-requests", json!({})).await.ok()["requests"].take();
        assert_eq!([&requests[0]["status"], &requests[1]["status"]], ["denied", "approved"]);
        assert_eq!((synced(&owner, "crm").await, synced(&owner, "dispatch").await), (json!(["CRM_TOKEN"]), json!([])));

        owner.action("update-vault-secret", json!({"id": secret, "value": "crm-9876543210"})).await.ok();
        owner.action("revoke-vault-grant", json!({"secretId": secret, "appId": "crm"})).await.ok();
        assert_eq!(synced(&owner, "crm").await, json!([]));
        owner.action("delete-vault-secret", json!({"id": secret})).await.ok();
        let events = ["requested", "approved", "created", "granted", "synced", "rotated", "revoked", "deleted"];
        assert_eq!(audit(&owner, "CRM_TOKEN").await, events);
    }
}

#[tokio::test]
async fn an_import_is_all_or_nothing_and_overwrites_only_when_asked() {
    let server = switchboard().started().await;
    let owner = server.owner().await;
    save(&owner, "OLD", "old-0123456789").await;
    let broken = json!({"content": "A=1\nB='unclosed\n"});
    owner.action("import-vault-env", broken).await.assert_error(400, "line 2 has a quote that is not closed");
    let file = json!({"content": "\u{feff}export A=two words $HOME \r\nOLD=new\r\nLATER=\r\n"});
    let imported = owner.action("import-vault-env", file).await.ok();
    assert_eq!(imported, json!({"created": ["A"], "rotated": [], "kept": ["OLD"], "blank": ["LATER"]}));
    owner.action("stop-run", json!({"id": "two words $HOME"})).await.assert_error(404, "\"[secret A]\"");
}

#[tokio::test]
async fn an_app_gets_what_it_may_have_and_an_outage_is_not_a_missing_key() {
    let postgres = PostgresServer::start();
    let env = [
        ("DATABASE_URL", postgres.url("postgres")),
        (KEY, "1".repeat(64)),
        ("OPERATORS", "from the environment".into()),
    ];
    let server = switchboard().with_env(env.clone()).started().await;
    let owner = server.owner().await;
    save(&owner, "SYNCED", "synced-0123456789").await;
    synced(&owner, "dispatch").await;
    save(&owner, "LATER", "later-0123456789").await;

    let store = Store::open(&Location::Postgres(postgres.url("postgres"))).await.unwrap();
    let settings = Settings::new(server.dir().into(), env.map(|(name, value)| (name.into(), value)));
    let vault = Vault::open(&store, &settings).await.unwrap();
    let released = vault.release("dispatch", &["OPERATORS".into()]).await.unwrap();
    assert_eq!(released.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["OPERATORS", "SYNCED"]);
    let url = "https://api.example.test".parse().unwrap();
    let refusal =
        async |text, author| vault.resolve(text, Recipient { app: "dispatch", url: &url, author }).await.err();
    for (text, author, expected) in [
        ("${keys.LATER}", Author::Admin, None),
        ("${keys.LATER}", Author::Other, Some(ErrorKind::Forbidden)),
        ("${keys.OPERATORS}", Author::Admin, Some(ErrorKind::NotFound)),
        ("${keys.DATABASE_URL}", Author::Operator, Some(ErrorKind::NotFound)),
    ] {
        assert_eq!(refusal(text, author).await.map(|error| error.kind()), expected, "{text} by {author:?}");
    }

    drop(postgres);
    let error = eventually("the outage", async || refusal("${keys.LATER}", Author::Admin).await).await;
    assert!(error.to_string().contains("the database is unavailable"), "{error}");
}
