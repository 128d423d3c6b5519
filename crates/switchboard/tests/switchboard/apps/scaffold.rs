use switchboard_testkit::client::{Answer, http};

use super::*;

#[tokio::test]
async fn what_create_and_add_app_make_runs_at_once() {
    let model = router("mail", |request| match request.results()[..] {
        [] => Reply::call("list-mail", json!({})),
        [listed] => Reply::call("draft-reply", json!({"id": listed.json()["mails"][0]["id"], "body": "Friday works."})),
        [.., draft] => Reply::text(format!("Drafted {}", draft.json()["subject"])),
    })
    .await;
    let server = switchboard().with_env(model.env()).with_arguments(&["serve", "acme"]);
    assert_eq!(server.run(&["create", "acme"], "").await.code, Some(0));
    assert!(server.run(&["create", "acme"], "").await.stderr.contains("acme is not empty"));
    let (server, owner) = start(server).await;

    let text = owner.say("Draft a reply to the latest mail").await.finished().await.text();
    assert!(text.contains("Re: Can we move Thursday's call?"), "{text}");
    let mail = owner.in_app("mail");
    let sent = mail.action("send-draft", json!({"id": 5, "to": "ops@partner.example"})).await;
    assert_eq!(mail.action("list-mail", json!({"folder": "sent"})).await.ok()["mails"], json!([]));
    mail.action("approve-dispatch-change", json!({"id": sent.body["approvalId"]})).await.ok();
    mail.watch(sent.body["runId"].as_str().unwrap(), 0).await.finished().await;
    assert_eq!(mail.action("list-mail", json!({"folder": "sent"})).await.ok()["mails"][0]["id"], 5);
    assert!(Answer::to(http().get(format!("{}/mail/", server.url()))).await.ok().to_string().contains("<title>Mail"));

    let last_week =
        "SELECT day, COUNT(*) AS n FROM signups WHERE day >= date('now', '-7 days') AND day < date('now') GROUP BY 1";
    let signups = owner.in_app("analytics").action("run-query", json!({"sql": last_week})).await.ok();
    assert_eq!(signups["rows"].as_array().unwrap().len(), 7);
    assert_eq!(signups["chart"], json!({"kind": "line", "x": "day", "y": ["n"]}));

    let added = server.run(&["add-app", "hello", "--dir", "acme", "--description", "Says \"hi\""], "").await;
    assert_eq!(added.code, Some(0), "{added:?}");
    assert_eq!(until_healthy(&owner, "hello").await["description"], "Says \"hi\"");
    let greeted = owner.in_app("hello").action("greet", json!({"name": "Ada"})).await.ok();
    assert_eq!(greeted["greeting"], "Hello Ada, from owner@example.test");
}

#[tokio::test]
async fn add_app_writes_each_kind_and_leaves_nothing_after_a_refusal() {
    let server = switchboard();
    let add = async |arguments: &[&str]| server.run(&[&["add-app"], arguments].concat(), "").await;
    for (kind, source, line) in [
        ("sql", "postgres://analyst@db.example.test/shop", "sql = \"postgres://analyst@db.example.test/shop\""),
        ("mcp", "npx -y 'a b'", "command = [\"npx\", \"-y\", \"a b\"]"),
        ("openapi", "https://api.example.test/spec", "openapi = \"https://api.example.test/spec\""),
        ("a2a", "https://agent.example.test", "a2a = \"https://agent.example.test\""),
    ] {
        assert_eq!(add(&[kind, "--template", kind, "--source", source]).await.code, Some(0));
        let manifest = std::fs::read_to_string(server.dir().join("apps").join(kind).join("app.toml")).unwrap();
        assert!(manifest.contains(line), "{manifest}");
    }
    for (arguments, expected) in [
        (&["sql"][..], "exists"),
        (&["../up"], "cannot be an app's id"),
        (&["crm", "--template", "a2a"], "give --source"),
        (&["crm", "--template", "a2a", "--source", "nowhere"], "whole address"),
    ] {
        let ran = add(arguments).await;
        assert!(ran.code == Some(1) && ran.stderr.contains(expected), "{ran:?}");
    }
    assert_eq!(server.dir().join("apps").read_dir().unwrap().count(), 4);
}
