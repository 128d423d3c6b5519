use reqwest::Method;
use serde_json::json;
use switchboard_testkit::{client::Answer, model::FakeModel, on_both_databases, sink::Sink};

use crate::support::{notes, notes_with};

#[tokio::test]
async fn bad_requests_get_an_error_that_names_the_cause() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let raw = async |body: String| Answer::to(owner.request(Method::POST, "/actions/add-note").body(body)).await;

    server.anonymous().action("add-note", json!({"text": "a"})).await.assert_error(401, "sign in");
    raw("{\"text\": ".into()).await.assert_error(400, "not valid JSON");
    raw("{\"text\": \"a\"} x".into()).await.assert_error(400, "not valid JSON");
    raw(json!({"text": "a".repeat(4 << 20)}).to_string()).await.assert_error(413, "4 MB");
    raw(format!("{{\"text\": \"a\", \"x\": {}{}}}", "[".repeat(100), "]".repeat(100)))
        .await
        .assert_error(400, "nested");
    owner.action("add-note", json!({})).await.assert_error(400, "\"text\"");
    owner.action("add-note", json!({"text": 7})).await.assert_error(400, "\"text\"");
    owner.action("add-note", json!({"text": "a\0b"})).await.assert_error(400, "NUL");
    owner.action("add-nose", json!({})).await.assert_error(404, "add-nose");
    owner.in_app("nope").action("add-note", json!({"text": "a"})).await.assert_error(404, "no app \"nope\"");
    owner.get("/actions/add-note?text=a").await.assert_error(405, "use POST");
    owner.get("/nothing").await.assert_error(404, "no route");
    owner.get("/agent-chat").await.assert_error(405, "GET");
    owner.action("send-email", json!({"to": "a", "body": "b"})).await.assert_error(503, "EMAIL_SINK_URL");
    assert_eq!(owner.get("/actions/list-notes").await.ok()["notes"], json!([]));

    assert_eq!(raw("\u{feff}{\"text\": \"saved by an editor\"}\r\n".into()).await.ok(), json!({"id": 1}));
}

on_both_databases! {
    async fn a_key_returns_the_recorded_result_and_refuses_other_input(database) {
        let (model, sink) = (FakeModel::script([]).await, Sink::start().await);
        let mut server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;
        let calls = [("add-note", json!({"text": "a"})), ("send-email", json!({"to": "a@example.test", "body": "a"}))];

        let mut recorded = Vec::new();
        for (name, input) in &calls {
            let keyed = owner.with_header("idempotency-key", *name);
            let answers = futures::future::join_all((0..4).map(|_| keyed.action(name, input.clone()))).await;
            let results: Vec<_> = answers.into_iter().map(Answer::ok).collect();
            assert!(results[0]["id"].is_i64() && results.iter().all(|result| *result == results[0]), "{results:?}");
            recorded.push(results[0].clone());
        }
        server.crash_and_restart().await;
        for ((name, input), result) in calls.iter().zip(&recorded) {
            let keyed = owner.with_header("idempotency-key", *name);
            assert_eq!(keyed.action(name, input.clone()).await.ok(), *result);
            keyed.action("add-note", json!({"text": "b"})).await.assert_error(409, "different request");
        }
        assert_eq!(owner.get("/actions/list-notes").await.ok()["notes"], json!([{"id": recorded[0]["id"], "text": "a"}]));
        assert_eq!(sink.received().len(), 1);

        let other = server.invite(&owner, "ada@example.test", "member").await.with_header("idempotency-key", "add-note");
        assert_ne!(other.action("add-note", json!({"text": "a"})).await.ok(), recorded[0]);
    }

    async fn a_direct_send_that_was_cut_off_is_unknown_and_is_not_sent_again(database) {
        let (model, sink) = (FakeModel::script([]).await, Sink::start().await);
        let mut server = notes_with(&database, &model, &sink).started().await;
        let signed_in = server.owner().await;
        let owner = signed_in.with_header("idempotency-key", "k");
        let mail = json!({"to": "a@example.test", "body": "a"});

        sink.hold(true);
        let cut_off = tokio::spawn(owner.request(Method::POST, "/actions/send-email").json(&mail).send());
        sink.wait_for(1).await;
        server.crash_and_restart().await;
        sink.hold(false);
        assert!(cut_off.await.unwrap().is_err());

        owner.action("send-email", mail.clone()).await.assert_error(502, "unknown");
        assert_eq!(sink.received().len(), 1);
        let listed = owner.get("/actions/list-unknown-outcomes?status=pending&limit=5").await.ok();
        assert_eq!((&listed["outcomes"][0]["tool"], &listed["outcomes"][0]["input"]), (&json!("send-email"), &mail));
        let admin = server.invite(&signed_in, "ada@example.test", "admin").await;
        let listed = admin.get("/actions/list-unknown-outcomes").await.ok();
        assert_eq!((&listed["outcomes"][0]["tool"], &listed["outcomes"][0]["input"]), (&json!("send-email"), &json!(null)));
    }
}

#[tokio::test]
async fn a_refusal_and_a_server_error_are_told_apart() {
    let sink = Sink::start().await;
    let server = notes().with_env([("EMAIL_SINK_URL", format!("{}/?key=hunter2", sink.url()))]).started().await;
    let owner = server.owner().await;
    for (status, expected, words) in [(422, 400, "422"), (500, 502, "may have happened")] {
        sink.answer_next_with(status);
        let answer = owner.action("send-email", json!({"to": "a", "body": "b"})).await;
        answer.assert_error(expected, words);
        assert!(!answer.body.to_string().contains("hunter2"));
    }
}
