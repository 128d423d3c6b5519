//! More than the server has room for.

use futures::future::join_all;
use reqwest::Method;
use serde_json::json;
use switchboard_testkit::{
    client::{Answer, Events},
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    sink::Sink,
    wait::eventually,
};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::support::{notes, notes_with};

on_both_databases! {
    async fn people_take_turns_and_a_full_queue_refuses_only_the_one_who_filled_it(database) {
        let (sink, gate) = (Sink::start().await, Gate::new());
        let held = gate.clone();
        let model = FakeModel::start(move |_| Reply::text("Done").hold(&held)).await;
        let settings = [("AGENT_CONCURRENCY", "1"), ("AGENT_MAX_QUEUED", "4")];
        let server = notes_with(&database, &model, &sink).with_env(settings).started().await;
        let ada = server.owner().await;
        let bo = server.invite(&ada, "bo@example.test", "member").await;

        let mut runs = Vec::new();
        for message in ["a1", "a2", "a3", "a4", "a5"] {
            runs.push(ada.say(message).await);
        }
        ada.post("/agent-chat", json!({"message": "a6"})).await.assert_error(429, "4 of your requests are waiting");
        ada.action("send-email", json!({"to": "x", "body": "y"})).await.assert_error(429, "are waiting");
        for message in ["b1", "b2"] {
            runs.push(bo.say(message).await);
        }
        gate.open();
        join_all(runs.into_iter().map(Events::finished)).await;
        let order: Vec<_> = model.requests().iter().map(|request| request.last_user_text()).collect();
        assert_eq!(order, ["a1", "b1", "a2", "b2", "a3", "a4", "a5"]);
    }
}

#[tokio::test]
async fn a_viewer_that_reads_nothing_holds_up_no_run() {
    let long = "word ".repeat(700_000);
    let call = Reply::deltas([&long]).and_call("add-note", json!({"text": "a"}));
    let model = FakeModel::script([call.clone(), call.clone(), call, Reply::text("The end")]).await;
    let server = notes().with_env(model.env()).with_env([("AGENT_CONTEXT_WINDOW", "9000000")]).started().await;
    let owner = server.owner().await;
    let unread = owner.say("Talk").await;
    eventually("the run to end", async || {
        (owner.get("/actions/list-runs").await.ok()["runs"][0]["status"] != "running").then_some(())
    })
    .await;
    assert!(unread.finished().await.text().starts_with(&long));
}

#[tokio::test]
async fn a_person_has_only_so_many_streams() {
    let server = notes().with_env([("MAX_STREAMS", "2")]).started().await;
    let ada = server.owner().await;
    let open = || Events::of(ada.request(Method::GET, "/events"));
    let (first, _second) = (open().await, open().await);
    ada.get("/events").await.assert_error(429, "2 streams open");
    ada.post("/agent-chat", json!({"message": "Hello"})).await.assert_error(429, "2 streams open");
    assert_eq!(ada.get("/agent-chat/threads").await.ok()["threads"], json!([]));
    server.invite(&ada, "bo@example.test", "member").await.say("Hello").await.finished().await;

    drop(first);
    let reopen = async || ada.request(Method::GET, "/events").send().await.unwrap().error_for_status().ok();
    eventually("room for a stream", reopen).await;
}

#[tokio::test]
async fn large_bodies_share_a_budget_and_small_ones_always_get_in() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let head = "POST /_agent-native/integrations/email/webhook HTTP/1.1\r\nhost: x\r\ncontent-length: 33554432\r\n\r\n";
    let (almost_whole, mut stalled) = ([head.as_bytes(), &vec![b' '; (32 << 20) - 1]].concat(), Vec::new());
    let large = async |status| {
        let request = owner.request(Method::POST, "/auth/login").body(" ".repeat(2 << 20));
        Some(Answer::to(request).await).filter(|answer| answer.status == status)
    };
    let refusal = eventually("a refusal", async || {
        stalled.push(TcpStream::connect(server.url().trim_start_matches("http://")).await.unwrap());
        let _ = stalled.last_mut().unwrap().write_all(&almost_whole).await;
        large(429).await
    });
    refusal.await.assert_error(429, "too many large requests");
    assert!(stalled.len() >= 16);
    owner.action("add-note", json!({"text": "small"})).await.ok();
    drop(stalled);
    eventually("room", async || large(400).await).await;
}
