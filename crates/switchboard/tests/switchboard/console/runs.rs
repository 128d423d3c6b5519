use serde_json::{Value, json};
use switchboard_testkit::{
    client::Client,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    sink::Sink,
};

use super::each;
use crate::support::{notes_with, switchboard};

async fn titles(reader: &Client, filters: Value) -> Value {
    each(&reader.action("list-runs", filters).await.ok()["runs"], "title")
}

on_both_databases! {
    async fn an_admin_sees_every_run_and_reads_one_only_on_the_record(database) {
        let model = FakeModel::start(|_| Reply::text("A private answer")).await;
        let server = notes_with(&database, &model, &Sink::start().await).started().await;
        let owner = server.owner().await;
        let ada = server.invite(&owner, "ada@example.test", "member").await;
        let hers = json!({"id": ada.say("A private question").await.finished().await.run_id});
        let his = json!({"id": owner.say("Hello").await.finished().await.run_id});

        assert_eq!(titles(&ada, json!({})).await, json!(["A private question"]));
        assert_eq!(titles(&ada, json!({"person": "owner@example.test"})).await, json!([]));
        assert_eq!(ada.action("get-usage", json!({"days": 7})).await.ok()["total"]["runs"], 1);
        ada.action("get-run", his).await.assert_error(404, "no run");

        assert_eq!(titles(&owner, json!({})).await, json!(["Hello", null]));
        assert_eq!(titles(&owner, json!({"query": "private"})).await, json!(["Hello"]));
        assert_eq!(titles(&owner, json!({"query": "question"})).await, json!([]));
        let closed = owner.action("get-run", hers.clone()).await.ok();
        assert!(closed["run"]["status"] == "done" && !closed.to_string().contains("private"), "{closed}");

        owner.action("open-run", hers.clone()).await.ok();
        let timeline = &owner.action("get-run", hers.clone()).await.ok()["timeline"];
        assert_eq!([&timeline[0]["message"], &timeline[1]["text"]], ["A private question", "A private answer"]);
        let audited = &owner.action("list-audit-log", json!({"action": "open-run"})).await.ok()["entries"];
        assert_eq!(each(audited, "input"), json!([hers.to_string()]));
    }

    async fn runs_are_filtered_paged_and_counted_with_their_children(database) {
        let model = FakeModel::start(|request| match (request.last_user_text().as_str(), request.last_results().len()) {
            (text, 0) if text.contains("Delegate") => Reply::call("call-agent", json!({"agent": "helper", "message": "Help"})).usage(10, 0, 1),
            (text, _) if text.contains("Break") => Reply::reject("no such thing"),
            _ => Reply::text("Done").usage(100, 0, 2),
        })
        .await;
        let server = switchboard().with_file("apps/helper/AGENTS.md", "Help.").with_env(model.env());
        let server = server.with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let mut ids = Vec::new();
        for message in ["Delegate this", "Break now", "100% Über_sure"] {
            ids.push(owner.say(message).await.finished().await.run_id);
        }
        for (filters, expected) in [
            (json!({"app": "helper"}), json!(["Delegate this"])),
            (json!({"status": "failed", "surface": "chat", "person": "Owner@example.test"}), json!(["Break now"])),
            (json!({"query": " DELEGATE  this "}), json!(["Delegate this"])),
            (json!({"query": "%"}), json!([])),
            (json!({"query": "100%"}), json!(["100% Über_sure"])),
            (json!({"query": "don", "app": "helper"}), json!(["Delegate this"])),
            (json!({"surface": "chat", "status": "done"}), json!(["100% Über_sure", "Delegate this"])),
            (json!({"query": "Über_"}), json!(["100% Über_sure"])),
            (json!({"query": "such thing"}), json!(["Break now"])),
            (json!({"query": ids[1]}), json!(["Break now"])),
            (json!({"query": ids[1][24..]}), json!(["Break now"])),
            (json!({"surface": "slack"}), json!([])),
            (json!({"since": i64::MAX}), json!([])),
        ] {
            assert_eq!(titles(&owner, filters.clone()).await, expected, "{filters}");
        }
        let first = owner.action("list-runs", json!({"limit": 2})).await.ok();
        let last = owner.action("list-runs", json!({"cursor": first["nextCursor"]})).await.ok();
        assert_eq!((each(&last["runs"], "inputTokens"), &last["nextCursor"]), (json!([210]), &Value::Null));

        let timeline = &owner.action("get-run", json!({"id": ids[0]})).await.ok()["timeline"];
        assert_eq!(each(timeline, "type"), json!(["input", "response", "call", "input", "response", "ended", "response", "ended"]));
        assert_eq!(each(timeline, "depth"), json!([0, 0, 0, 1, 1, 1, 0, 0]));

        let usage = owner.action("get-usage", json!({"days": 1, "utcOffset": 330})).await.ok();
        let total = &usage["total"];
        assert_eq!([&total["runs"], &total["failed"], &total["tokens"]], [3, 1, 317]);
        assert!(total["medianLatency"].as_i64().unwrap() <= total["p95Latency"].as_i64().unwrap());
        assert_eq!((each(&usage["apps"], "name"), each(&usage["apps"], "tokens")), (json!(["dispatch", "helper"]), json!([215, 102])));
        assert_eq!(each(&usage["people"], "runs"), json!([3]));
        let by_hour = usage["periods"].as_array().unwrap();
        assert_eq!((by_hour.len(), by_hour.iter().map(|hour| hour["runs"].as_i64().unwrap()).sum()), (24, 3));

        let retry = owner.action("retry-run", json!({"id": ids[1]})).await.ok();
        assert_eq!(owner.action("get-run", json!({"id": ids[1]})).await.ok()["run"]["retriedAs"], retry["runId"]);
    }

    async fn a_timeline_shows_an_interruption_and_what_the_journal_blocked(database) {
        let (gate, sink) = (Gate::new(), Sink::start().await);
        let send = || Reply::call("send-email", json!({"to": "ada", "body": "Hello"}));
        let model = FakeModel::script([send(), Reply::text("Cut off").hold(&gate), send(), Reply::text("Sent")]).await;
        let mut server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;
        let id = owner.say("Tell Ada").await.run_id;
        model.wait_for_requests(2).await;
        server.crash_and_restart().await;
        owner.watch(&id, 0).await.finished().await;

        let run = owner.action("get-run", json!({"id": id})).await.ok();
        let word = |step: &Value| [&step["end"]["outcome"], &step["kind"], &step["type"]].iter().find_map(|it| it.as_str()).unwrap().to_owned();
        let words: Vec<_> = run["timeline"].as_array().unwrap().iter().map(word).collect();
        assert_eq!(words.join(" "), "input response succeeded interrupted note response blocked response ended");
    }
}
