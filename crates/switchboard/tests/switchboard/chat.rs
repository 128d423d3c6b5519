use serde_json::{Value, json};
use switchboard_testkit::{
    model::{FakeModel, Gate, Reply, Wire},
    on_both_databases,
    sink::Sink,
};

use crate::support::{notes, notes_with};

async fn echo() -> FakeModel {
    FakeModel::start(|request| Reply::text(format!("You said: {}", request.last_user_text()))).await
}

#[tokio::test]
async fn a_turn_with_reasoning_and_calls_works_on_every_provider() {
    for wire in Wire::ALL {
        let calls = Reply::reasoning("Two things.").and_text("On it.").and_call("add-note", json!({"text": "milk"}));
        let script = [
            calls.and_call("list-notes", json!({})),
            Reply::reasoning("Done.").and_text("One note."),
            Reply::text("Bye."),
        ];
        let model = FakeModel::script(script).await;
        let server = notes().with_env(model.env_for(wire)).started().await;
        let owner = server.owner().await;

        let first = owner.say("Note milk").await.finished().await;
        assert_eq!(first.text(), "On it.One note.", "{wire:?}: {:?}", first.seen);
        assert_eq!(first.of_type("tool_done")[1]["result"], json!({"notes": [{"id": 1, "text": "milk"}]}));
        let second = owner.chat(json!({"message": "Thanks", "threadId": first.thread_id})).await.finished().await;
        assert_eq!((second.text().as_str(), model.refusals()), ("Bye.", vec![]), "{wire:?}");
    }
}

on_both_databases! {
    async fn a_stream_can_be_taken_up_from_any_position(database) {
        let (gate, sink) = (Gate::new(), Sink::start().await);
        let answer = Reply::deltas(["Añ", "adi", "do ", "✓"]).hold_after(2, &gate);
        let model = FakeModel::script([Reply::call("add-note", json!({"text": "a"})), answer]).await;
        let server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;

        let mut live = owner.say("Add a").await;
        while live.text() != "Añadi" {
            live.until("text").await;
        }
        let mut late = owner.watch(&live.run_id, 0).await;
        assert_eq!(late.until("text").await["text"], "Añadi");
        gate.open();
        let live = live.finished().await;
        assert_eq!((live.text(), late.finished().await.text()), ("Añadido ✓".into(), "Añadido ✓".into()));

        for (index, event) in live.seen.iter().enumerate() {
            let mut rest = owner.watch(&live.run_id, event["seq"].as_i64().unwrap()).await;
            while rest.next().await.is_some() {}
            rest.seen.splice(..0, live.seen[..=index].iter().cloned());
            assert_eq!(rest.text(), "Añadido ✓");
            assert_eq!(["tool_start", "tool_done", "done"].map(|kind| rest.of_type(kind).len()), [1; 3]);
        }
    }

    async fn a_turn_id_replays_the_recorded_answer(database) {
        let (model, sink) = (echo().await, Sink::start().await);
        let mut server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;
        let body = json!({"message": "hello", "turnId": "t-1"});

        let (first, twin) = tokio::join!(owner.chat(body.clone()), owner.chat(body.clone()));
        assert_eq!(first.run_id, twin.run_id);
        let first = first.finished().await;
        server.crash_and_restart().await;
        let again = owner.chat(body).await.finished().await;
        assert_eq!((&again.run_id, again.text()), (&first.run_id, "You said: hello".into()));
        assert_eq!(model.requests().len(), 1);
        owner.post("/agent-chat", json!({"message": "other", "turnId": "t-1"})).await.assert_error(409, "different");
    }

    async fn messages_sent_during_a_turn_are_answered_next_and_in_order(database) {
        let (gate, sink) = (Gate::new(), Sink::start().await);
        let model = FakeModel::script([Reply::text("a").hold(&gate), Reply::text("b"), Reply::text("c")]).await;
        let server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;
        let say = async |message| owner.chat(json!({"message": message, "threadId": "t"})).await;

        say("A").await;
        gate.reached().await;
        let (_, c) = (say("B").await, say("C").await);
        let statuses = |thread: Value| thread["runs"].as_array().unwrap().iter().map(|run| run["status"].clone()).collect::<Vec<_>>();
        assert_eq!(statuses(owner.get("/agent-chat/threads/t").await.ok()), ["running", "queued", "queued"]);
        gate.open();
        assert_eq!(c.finished().await.text(), "c");
        let said: Vec<_> = model.requests()[2].messages.iter().map(|message| message.text()).collect();
        assert_eq!(said, ["A", "a", "B", "b", "C"]);
    }

    async fn stop_keeps_what_was_said_and_frees_the_thread(database) {
        let (gate, sink) = (Gate::new(), Sink::start().await);
        let model = FakeModel::script([Reply::deltas(["Once ", "upon"]).hold_after(1, &gate), Reply::text("Sure.")]).await;
        let server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;
        let say = async |message| owner.chat(json!({"message": message, "threadId": "t"})).await;
        let abort = async |id: &str| owner.post(&format!("/agent-chat/runs/{id}/abort"), json!({})).await.ok();

        let mut story = say("A story").await;
        story.until("text").await;
        let mut unwanted = say("Never mind").await;
        let next = say("Shorter").await;
        abort(&unwanted.run_id).await;
        assert_eq!(unwanted.until("done").await["status"], "stopped");
        assert_eq!(model.requests().len(), 1);

        abort(&story.run_id).await;
        assert_eq!(story.until("done").await["status"], "stopped");
        gate.abandoned().await;
        assert_eq!(owner.watch(&story.run_id, 0).await.finished().await.text(), "Once ");
        assert_eq!(next.finished().await.text(), "Sure.");
    }

    async fn history_is_paged_and_private(database) {
        let (model, sink) = (FakeModel::start(|_| Reply::text("Noted.")).await, Sink::start().await);
        let server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;
        let member = server.invite(&owner, "ada@example.test", "member").await;
        let mut run_id = String::new();
        for (thread, message) in [("a", "one"), ("b", "two"), ("c", "three"), ("a", "four"), ("a", "five")] {
            let body = json!({"message": message, "threadId": thread, "context": "hidden"});
            run_id = member.chat(body).await.finished().await.run_id;
        }

        let page = member.get("/agent-chat/threads?limit=2").await.ok();
        assert_eq!((&page["threads"][0]["title"], &page["threads"][1]["id"]), (&json!("one"), &json!("c")));
        let rest = member.get(&format!("/agent-chat/threads?limit=2&cursor={}", page["nextCursor"].as_str().unwrap())).await.ok();
        assert_eq!((&rest["threads"][0]["id"], &rest["nextCursor"]), (&json!("b"), &Value::Null));
        let thread = member.get("/agent-chat/threads/a?limit=2").await.ok();
        assert_eq!((&thread["runs"][0]["message"], &thread["runs"][1]["message"]), (&json!("four"), &json!("five")));
        assert!(model.requests()[0].mentions("hidden") && !thread.to_string().contains("hidden"));
        let earlier = member.get(&format!("/agent-chat/threads/a?cursor={}", thread["nextCursor"].as_str().unwrap())).await.ok();
        assert_eq!(earlier["runs"][0]["message"], "one");

        assert_eq!(owner.get("/agent-chat/threads").await.ok()["threads"], json!([]));
        owner.get("/agent-chat/threads/a").await.assert_error(404, "no thread");
        owner.get(&format!("/agent-chat/runs/{run_id}/events")).await.assert_error(404, "no run");
        owner.post("/agent-chat", json!({"message": "hi", "threadId": "a"})).await.assert_error(403, "another person");
    }
}

#[tokio::test]
async fn a_bad_message_is_refused() {
    let server = notes().started().await;
    let owner = server.owner().await;
    for (body, status, words) in [
        (json!({}), 400, "message"),
        (json!({"message": 7}), 400, "message"),
        (json!({"message": " \n"}), 400, "empty"),
        (json!({"message": "a".repeat((1 << 20) + 1)}), 413, "1 MB"),
        (json!({"message": "a", "threadId": "slack:T1:D1"}), 400, "threadId"),
        (json!({"message": "a", "turnId": ""}), 400, "turnId"),
        (json!({"message": "a", "attachments": ["nope"]}), 400, "upload"),
    ] {
        owner.post("/agent-chat", body).await.assert_error(status, words);
    }
    assert_eq!(owner.get("/agent-chat/threads").await.ok()["threads"], json!([]));
}

#[tokio::test]
async fn a_wrong_key_fails_the_run_and_keeps_the_message() {
    let model = echo().await;
    let mut server = notes().with_env(model.env()).with_env([("ANTHROPIC_API_KEY", "sk-wrong")]).started().await;
    let owner = server.owner().await;
    let mut failed = owner.say("hello").await;
    let error = failed.until("error").await["error"].to_string();
    assert!(error.contains("ANTHROPIC_API_KEY") && !error.contains("sk-wrong"), "{error}");

    model.env().into_iter().for_each(|(name, value)| server.set_env(name, value));
    server.crash_and_restart().await;
    let retried = owner.action("retry-run", json!({"id": failed.run_id})).await.ok();
    assert!(owner.watch(retried["runId"].as_str().unwrap(), 0).await.finished().await.text().ends_with("hello"));
}
