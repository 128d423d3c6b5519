//! Several nodes on PostgreSQL. The drill kills and freezes them under load.

use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;
use switchboard_testkit::{
    database::{Database, PostgresServer},
    model::{FakeModel, Gate, Reply},
    server::Server,
    sink::Sink,
    wait::eventually,
};

use crate::support::{notes, notes_with};

/// Started together. With a lease this long, no heartbeat can pass on what a signal should have.
async fn two_nodes(database: &Database, model: &FakeModel, sink: &Sink) -> (Server, Server) {
    let node = || notes_with(database, model, sink).with_env([("NODE_LEASE", "600")]).started();
    tokio::join!(node(), node())
}

#[tokio::test]
async fn a_response_is_watched_as_it_streams_and_stopped_from_another_node() {
    let (database, sink, gate) = (Database::postgres().await, Sink::start().await, Gate::new());
    let long = "é\u{1}".repeat(5_000);
    let model = FakeModel::script([Reply::deltas(["So far, ", &long, "and never this"]).hold_after(2, &gate)]).await;
    let (first, second) = two_nodes(&database, &model, &sink).await;
    let owner = first.owner().await;
    let (run, elsewhere) = (owner.say("Go on").await, owner.at(second.url()));

    let mut watched = elsewhere.watch(&run.run_id, 0).await;
    while watched.text() != format!("So far, {long}") {
        watched.until("text").await;
    }
    elsewhere.post(&format!("/agent-chat/runs/{}/abort", run.run_id), json!({})).await.ok();
    gate.abandoned().await;
    let (watched, run) = (watched.finished().await, run.finished().await);
    assert_eq!((watched.text(), &watched.of_type("done")[0]["status"]), (run.text(), &json!("stopped")));
}

#[tokio::test]
async fn a_question_is_answered_and_a_session_ended_from_another_node() {
    let (database, sink) = (Database::postgres().await, Sink::start().await);
    let send = || Reply::call("send-email", json!({"to": "ada", "body": "Hello"}));
    let model = FakeModel::script([send(), send(), Reply::text("Sent.")]).await;
    let (first, second) = two_nodes(&database, &model, &sink).await;
    let owner = first.owner().await;
    let elsewhere = owner.at(second.url());

    sink.answer_next_with(500);
    let mut run = owner.say("Tell Ada").await;
    let question = run.until("outcome_unknown").await;
    elsewhere.action("resolve-outcome", json!({"id": question["id"], "decision": "happened"})).await.ok();
    assert_eq!((run.finished().await.text(), sink.received().len()), ("Sent.".into(), 1));

    elsewhere.post("/auth/logout", json!({})).await.ok();
    owner.get("/auth/session").await.assert_error(401, "sign in");
}

#[tokio::test]
async fn a_node_with_room_takes_what_a_full_one_cannot() {
    let (database, sink, gate) = (Database::postgres().await, Sink::start().await, Gate::new());
    let model = FakeModel::script([Reply::text("Slow").hold(&gate), Reply::text("Quick")]).await;
    let settings = [("NODE_LEASE", "600"), ("AGENT_CONCURRENCY", "1")];
    let full = notes_with(&database, &model, &sink).with_env(settings).started().await;
    let owner = full.owner().await;
    let _slow = owner.say("One").await;
    gate.reached().await;
    let _other = notes_with(&database, &model, &sink).with_env(settings).started().await;
    assert_eq!(owner.say("Two").await.finished().await.text(), "Quick");
}

#[tokio::test(flavor = "multi_thread")]
async fn while_the_database_is_down_input_is_refused_and_a_send_in_flight_is_not_forgotten() {
    let (mut postgres, sink) = (PostgresServer::start(), Sink::start().await);
    let model =
        FakeModel::script([Reply::call("send-email", json!({"to": "ada", "body": "Hi"})), Reply::text("Sent.")]).await;
    let url = postgres.url("postgres");
    let settings = [("DATABASE_URL", &*url), ("EMAIL_SINK_URL", sink.url())];
    let node = || notes().with_env(model.env()).with_env(settings).started();
    let server = node().await;
    let owner = server.owner().await;

    sink.hold(true);
    let run_id = owner.say("Tell Ada").await.run_id;
    sink.wait_for(1).await;
    postgres.stop();
    sink.hold(false);
    owner.post("/agent-chat", json!({"message": "Anyone there?"})).await.assert_error(503, "database is unavailable");
    owner.action("add-note", json!({"text": "lost"})).await.assert_error(503, "database is unavailable");
    assert!(owner.request(Method::GET, "/health").send().await.unwrap().status().is_success());

    // The restart dropped this node's lock, and one that starts before it has a new one must not take it for dead.
    server.signal(Signal::STOP);
    postgres.start_again();
    let _newcomer = node().await;
    server.signal(Signal::CONT);
    let notes = eventually("the server to come back", async || {
        Some(owner.get("/actions/list-notes").await).filter(|it| it.status == 200)
    });
    assert_eq!(notes.await.body["notes"], json!([]));
    assert_eq!((owner.watch(&run_id, 0).await.finished().await.text(), sink.received().len()), ("Sent.".into(), 1));
}
