//! Delegation to an agent that is not ours, and so deduplicates nothing.

use std::sync::Arc;

use axum::{
    Json, Router,
    routing::{get, post},
};
use tokio::sync::watch;

use super::*;

/// What the agent has been asked, and what it answers next.
#[derive(Default)]
struct Outsider {
    methods: Vec<String>,
    /// With none, it does not answer.
    status: Option<Value>,
}

type Shared = Arc<watch::Sender<Outsider>>;

fn status(state: &str, text: &str) -> Option<Value> {
    Some(json!({"state": state, "message": {"role": "agent", "parts": [{"kind": "text", "text": text}]}}))
}

async fn delegating(model: &FakeModel, first: Option<Value>, settings: &str) -> (Shared, Server, Client) {
    let agent = Arc::new(watch::Sender::new(Outsider { status: first, ..Outsider::default() }));
    let state = Arc::clone(&agent);
    let answer = async move |Json(request): Json<Value>| {
        state.send_modify(|agent| agent.methods.push(request["method"].as_str().unwrap().into()));
        let status = state.subscribe().wait_for(|agent| agent.status.is_some()).await.unwrap().status.clone();
        Json(json!({"jsonrpc": "2.0", "id": 1, "result": {"kind": "task", "id": "t1", "status": status}}))
    };
    // The host in its card is not the one that it is reached at.
    let card = json!({"name": "Far", "description": "Books travel", "url": "http://far.example.test/rpc"});
    let url = serve(
        Router::new().route("/.well-known/agent-card.json", get(async || Json(card))).route("/rpc", post(answer)),
    )
    .await;
    let server = workspace(&[("apps/far/app.toml", format!("a2a = '{url}'\n{settings}"))]);
    let (server, owner) = start(server.with_env(model.env())).await;
    (agent, server, owner)
}

async fn until_asked(agent: &Shared, method: &str) {
    eventually(method, async || agent.borrow().methods.iter().any(|it| it == method).then_some(())).await;
}

fn sends(agent: &Shared) -> usize {
    agent.borrow().methods.iter().filter(|method| *method == "message/send").count()
}

#[tokio::test]
async fn the_answer_arrives_after_a_crash_and_interim_text_is_not_taken_for_it() {
    let model = router("far", |_| unreachable!()).await;
    let (agent, mut server, owner) = delegating(&model, status("working", "Looking for flights"), "").await;
    eventually("its card", async || listed(&owner, "far").await.filter(|app| app["description"] == "Books travel"))
        .await;
    let run_id = owner.say("Book a flight").await.run_id;
    until_asked(&agent, "tasks/get").await;
    server.crash_and_restart().await;
    agent.send_modify(|agent| agent.status = status("completed", "Booked"));
    assert_eq!(owner.watch(&run_id, 0).await.finished().await.text(), r#"{"answer":"Booked"}"#);
    assert_eq!(sends(&agent), 1);

    assert_eq!(owner.in_app("far").say("And a hotel").await.finished().await.text(), "Booked");
    assert_eq!(model.requests().len(), 2, "talking to the app itself takes no model");
}

#[tokio::test]
async fn a_send_that_may_have_arrived_is_not_repeated_without_a_persons_word() {
    let ask = |message| Reply::call("call-agent", json!({"agent": "far", "message": message}));
    let model = FakeModel::script([ask("Book it"), ask("Please book it"), Reply::text("Done!")]).await;
    let (agent, mut server, owner) = delegating(&model, None, "").await;
    let run_id = owner.say("Book a flight").await.run_id;
    until_asked(&agent, "message/send").await;
    server.crash_and_restart().await;

    let mut events = owner.watch(&run_id, 0).await;
    let question = events.until("outcome_unknown").await;
    owner.action("resolve-outcome", json!({"id": question["id"], "decision": "skip"})).await.ok();
    assert!(events.finished().await.text().contains("The outcome of `call-agent` is unknown"));
    assert_eq!(sends(&agent), 1);
}

#[tokio::test]
async fn stop_travels_downstream() {
    let model = router("far", |_| unreachable!()).await;
    let (agent, _server, owner) = delegating(&model, status("working", ""), "").await;
    let events = owner.say("Book a flight").await;
    until_asked(&agent, "tasks/get").await;
    owner.post(&format!("/agent-chat/runs/{}/abort", events.run_id), json!({})).await.ok();
    assert_eq!(events.finished().await.of_type("done")[0]["status"], "stopped");
    until_asked(&agent, "tasks/cancel").await;
}

#[tokio::test]
async fn the_person_is_told_when_no_answer_comes() {
    let model = router("far", |_| unreachable!()).await;
    let (agent, _server, owner) = delegating(&model, status("working", ""), "timeout = 1").await;
    let text = owner.say("Book a flight").await.finished().await.text();
    assert!(text.contains("far gave no answer within 1s") && text.contains("Check whether it happened"), "{text}");
    until_asked(&agent, "tasks/cancel").await;

    agent.send_modify(|agent| agent.status = status("rejected", "No flights on Sundays"));
    let text = owner.say("Book a flight").await.finished().await.text();
    assert!(text.contains("No flights on Sundays") && !text.contains("unknown"), "{text}");
}
