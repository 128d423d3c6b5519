//! Signals to the real process. The engine's own tests cover each kind of action, and the drill each boundary.

use rustix::process::Signal;
use serde_json::{Value, json};
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    sink::Sink,
    wait::eventually,
};

use crate::support::notes_with;

fn mail(to: &str) -> Value {
    json!({"to": to, "body": "Your refund is on its way"})
}

fn send(to: &str) -> Reply {
    Reply::call("send-email", mail(to))
}

on_both_databases! {
    async fn a_crash_after_a_send_ends_with_one_mail_and_one_answer(database) {
        let (gate, sink) = (Gate::new(), Sink::start().await);
        let cut_off = Reply::text("Sent, and then").hold_after(1, &gate);
        let model = FakeModel::script([send("ada"), cut_off, send("ada"), Reply::text("It was sent.")]).await;
        let mut server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;

        let mut before = owner.say("Tell Ada").await;
        before.until("text").await;
        server.crash_and_restart().await;
        // It goes on with nobody attached.
        model.wait_for_requests(4).await;

        let mut after = owner.watch(&before.run_id, before.last_seq()).await.finished().await;
        assert_eq!(after.of_type("tool_done")[0]["blocked"], true);
        after.seen.splice(..0, before.seen);
        assert_eq!((after.text(), sink.received()), ("It was sent.".into(), vec![mail("ada")]));
        assert!(model.requests()[2].mentions("Already done") && model.requests()[3].mentions("Not run again"));
    }

    async fn a_crash_during_a_send_asks_before_a_second_and_says_so(database) {
        let sink = Sink::start().await;
        let model = FakeModel::script([send("ada"), send("Ada"), Reply::text("All done!")]).await;
        let mut server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;

        sink.hold(true);
        let run_id = owner.say("Tell Ada").await.run_id;
        sink.wait_for(1).await;
        server.crash_and_restart().await;
        sink.hold(false);
        let question = owner.watch(&run_id, 0).await.until("outcome_unknown").await;
        assert_eq!((&question["input"], &question["nextInput"]), (&mail("ada"), &mail("Ada")));

        server.crash_and_restart().await;
        owner.action("resolve-outcome", json!({"id": question["id"], "decision": "skip"})).await.ok();
        let text = owner.watch(&run_id, 0).await.finished().await.text();
        assert!(text.starts_with("All done!") && text.contains("`send-email` is unknown"), "{text}");
        assert_eq!(sink.received(), [mail("ada")]);
    }

    async fn sigterm_lets_a_write_finish_and_hands_the_run_back(database) {
        let sink = Sink::start().await;
        let model = FakeModel::script([send("ada").and_call("send-email", mail("bo")), Reply::text("Both sent.")]).await;
        let mut server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;

        sink.hold(true);
        let run_id = owner.say("Tell both").await.run_id;
        sink.wait_for(1).await;
        server.signal(Signal::TERM);
        eventually("the server to stop listening", async || {
            owner.request(reqwest::Method::GET, "/health").send().await.err()
        })
        .await;
        sink.hold(false);
        assert!(server.exited().await.success());
        assert_eq!(sink.received(), [mail("ada")]);

        server.start().await;
        let run = owner.watch(&run_id, 0).await.finished().await;
        assert_eq!((run.text(), sink.received()), ("Both sent.".into(), vec![mail("ada"), mail("bo")]));
    }
}

/// The frozen node wakes with a response in hand, or with a call's result, and in both cases more calls to make.
#[tokio::test(flavor = "multi_thread")]
async fn a_node_frozen_past_its_lease_starts_no_call_and_commits_nothing() {
    for frozen_in_a_call in [false, true] {
        let (database, gate, sink) = (Database::postgres().await, Gate::new(), Sink::start().await);
        let both = || send("ada").and_call("send-email", mail("bo"));
        let script = if frozen_in_a_call { vec![both()] } else { vec![both().hold(&gate), both()] };
        let model = FakeModel::script(script.into_iter().chain([Reply::text("Done.")])).await;
        let node = || notes_with(&database, &model, &sink).with_env([("NODE_LEASE", "2")]).started();
        let frozen = node().await;
        let owner = frozen.owner().await;

        sink.hold(frozen_in_a_call);
        let run_id = owner.say("Tell both").await.run_id;
        if frozen_in_a_call {
            sink.wait_for(1).await
        } else {
            gate.reached().await
        }
        frozen.signal(Signal::STOP);
        gate.open();
        sink.hold(false);

        let other = node().await;
        owner.at(other.url()).watch(&run_id, 0).await.finished().await;
        let ledger = owner.at(other.url()).watch(&run_id, 0).await.finished().await.seen;
        frozen.signal(Signal::CONT);
        eventually("the woken node to give up", async || frozen.log().contains("taken over").then_some(())).await;

        assert_eq!(sink.received(), [mail("ada"), mail("bo")]);
        let thread = owner.get("/agent-chat/threads").await.ok()["threads"][0]["id"].as_str().unwrap().to_owned();
        let run = &owner.get(&format!("/agent-chat/threads/{thread}")).await.ok()["runs"][0];
        assert_eq!((&run["status"], &run["events"]), (&json!("done"), &json!(ledger)));
    }
}
