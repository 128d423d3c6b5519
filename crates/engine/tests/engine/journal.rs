//! Layers 1 and 2: the note and the block.

use serde_json::{Value, json};
use switchboard_engine::ledger;
use switchboard_testkit::{
    client::Events,
    database::Database,
    model::{Gate, Reply},
    on_both_databases,
    wait::eventually,
};

use crate::{
    rig::{Rig, call, to},
    world::Mishap,
};

/// Makes the calls in `before`, crashes while the model is responding, and goes on with `after`.
async fn crash_between(database: Database, mishaps: &[Mishap], before: Reply, after: Vec<Reply>) -> (Rig, Events) {
    let gate = Gate::new();
    let script = [before, Reply::text("Cut off").hold(&gate)].into_iter().chain(after).chain([Reply::text("Done.")]);
    let mut rig = Rig::script(database, script).await;
    rig.world.expect(mishaps.iter().copied());
    let run_id = rig.say("Go").await.run_id;
    gate.reached().await;
    rig.crash_and_restart().await;
    let run = rig.watch(&run_id).await.finished().await;
    (rig, run)
}

fn blocked(run: &Events) -> Vec<bool> {
    run.of_type("tool_done").iter().map(|done| done["blocked"] == true).collect()
}

on_both_databases! {
    async fn a_repeat_is_blocked_in_any_order_and_each_success_is_used_once(database) {
        let first = Reply::call("send", json!({"to": "a", "body": {"x": 1, "y": 2}})).and_call("save", to("b"));
        let again = call("save", "b").and_raw_call("send", r#"{"body": {"y": 2, "x": 1}, "to": "a"}"#);
        let (rig, run) = crash_between(database, &[], first, vec![again, call("save", "b")]).await;
        assert_eq!(blocked(&run), [false, false, true, true, false]);
        assert_eq!(run.of_type("tool_done")[3]["result"], json!({"number": 1}));
        assert_eq!(rig.world.effects().len(), 3);
    }

    async fn an_unreadable_ledger_delays_the_resume_and_uses_no_attempt(database) {
        let gate = Gate::new();
        let script = [call("send", "a"), Reply::text("Cut off").hold(&gate), call("send", "a"), Reply::text("Done.")];
        let mut rig = Rig::script(database, script).await;
        let run_id = rig.say("Go").await.run_id;
        gate.reached().await;
        rig.crash().await;
        rig.execute("UPDATE events SET body = 'x' || body WHERE body LIKE '%finished%'").await;
        rig.start_node().await;

        let set_aside = "SELECT status FROM runs WHERE epoch >= 4 AND attempts = 1 AND node IS NULL";
        eventually("the run to be set aside", async || rig.column(set_aside).await.pop()).await;
        assert_eq!(rig.model.requests().len(), 2);
        rig.execute("UPDATE events SET body = substr(body, 2) WHERE body LIKE 'x%'").await;
        assert_eq!(rig.watch(&run_id).await.finished().await.text(), "Done.");
        assert_eq!(rig.world.effects(), [to("a")]);
    }

    async fn retry_shares_the_journal(database) {
        let script = [call("send", "a"), Reply::error(401), call("send", "a"), Reply::error(401), call("send", "a"), Reply::text("Done.")];
        let rig = Rig::script(database, script).await;
        let first = rig.say("Go").await.finished().await;
        let second = rig.retry(&first.run_id).await.finished().await;
        assert_eq!(rig.retry(&first.run_id).await.run_id, second.run_id);
        let third = rig.retry(&second.run_id).await.finished().await;
        assert_eq!((blocked(&second), blocked(&third)), (vec![true], vec![true]));
        assert_eq!((third.text(), rig.world.effects()), ("Done.".into(), vec![to("a")]));
    }
}

#[tokio::test]
async fn calls_that_differ_anywhere_are_different() {
    let body = "b".repeat(200);
    let mail = |name, id: u64| json!({"body": body, "to": name, "id": id});
    let others = Reply::call("send", mail("b", 1 << 53)).and_call("send", mail("a", (1 << 53) + 1));
    let others = others.and_call("charge", mail("a", 1 << 53));
    let (rig, _) = crash_between(Database::sqlite(), &[], Reply::call("send", mail("a", 1 << 53)), vec![others]).await;
    assert_eq!(
        rig.world.effects(),
        [mail("a", 1 << 53), mail("b", 1 << 53), mail("a", (1 << 53) + 1), mail("a", 1 << 53)]
    );
}

#[tokio::test]
async fn a_refused_write_and_a_read_run_again() {
    let calls = || call("send", "a").and_call("look", to("b"));
    let (rig, run) = crash_between(Database::sqlite(), &[Mishap::Refuse], calls(), vec![calls()]).await;
    assert_eq!((blocked(&run), rig.world.effects()), (vec![false; 4], vec![to("b"), to("a"), to("b")]));
}

#[tokio::test]
async fn nothing_is_blocked_in_a_turn_that_was_not_interrupted_or_in_the_next() {
    let cut = Reply::text("Cut off here").cut_after(1);
    let script =
        [call("send", "a"), call("send", "a"), cut, Reply::text("Twice."), call("send", "a"), Reply::text("Again.")];
    let rig = Rig::script(Database::sqlite(), script).await;
    rig.say("Send it twice").await.finished().await;
    rig.say("Once more").await.finished().await;
    assert_eq!(rig.world.effects().len(), 3);
}

#[tokio::test]
async fn the_note_is_appended_and_says_what_is_done_and_what_is_unknown() {
    let calls = call("send", "a").and_call("send", to("b")).and_call("send", to("c"));
    let (rig, _) =
        crash_between(Database::sqlite(), &[Mishap::None, Mishap::Refuse, Mishap::FailAfter], calls, vec![]).await;
    let request = &rig.model.requests()[2];
    assert_eq!(request.last_results().len(), 3);
    assert_eq!(
        request.last_user_text(),
        "<resume>\nThis turn was interrupted. Continue from where it stopped.\n\
         Already done; do not repeat:\n- send {\"to\":\"a\"} -> {\"number\":1}\n\
         Outcome unknown; these may have taken effect, so do not repeat them:\n- send {\"to\":\"c\"}\n</resume>"
    );
}

#[tokio::test]
async fn an_empty_journal_adds_nothing_to_the_request() {
    let gate = Gate::new();
    let mut rig = Rig::script(Database::sqlite(), [Reply::text("Cut off").hold(&gate), Reply::text("Done.")]).await;
    let run_id = rig.say("Go").await.run_id;
    gate.reached().await;
    rig.crash_and_restart().await;
    rig.watch(&run_id).await.finished().await;
    let bodies: Vec<_> = rig.model.requests().iter().map(|request| request.body.to_string()).collect();
    assert_eq!(bodies[0], bodies[1]);
}

#[tokio::test]
async fn calls_that_had_not_started_run_as_they_were_recorded() {
    let calls = call("send", "a").and_call("send", to("b")).and_call("send", to("a")).and_call("send", to("c"));
    let mut rig = Rig::script(Database::sqlite(), [calls, Reply::text("Done.")]).await;
    rig.world.expect([Mishap::None, Mishap::HangAfter]);
    let run_id = rig.say("Go").await.run_id;
    rig.world.wait_for_tries(2).await;
    rig.crash_and_restart().await;

    let run = rig.watch(&run_id).await.finished().await;
    assert_eq!(rig.world.effects(), ["a", "b", "a", "c"].map(to));
    let unknown: Vec<_> = run.of_type("tool_done").iter().map(|done| done["unknown"].clone()).collect();
    assert_eq!(unknown, [Value::Null, json!(true), Value::Null, Value::Null]);
    let records = ledger::read(rig.engine.store(), &run_id, 0).await.unwrap();
    assert_eq!(records.iter().filter(|record| matches!(record.event, ledger::Event::Interrupted(_))).count(), 1);
}
