//! Layer 3: what follows an unknown outcome, for each kind of action and each kind of interruption.

use std::time::Duration;

use serde_json::json;
use switchboard_engine::{Answer, ErrorKind, Limits};
use switchboard_testkit::{
    client::Events,
    database::Database,
    model::{FakeModel, Reply, Request},
    on_both_databases,
};

use crate::{
    rig::{Options, Rig, ada, admin, call, other_member, to},
    world::Mishap,
};

async fn crash_in(database: Database, action: &str, mishap: Mishap) -> (Rig, Events) {
    let mut rig = Rig::script(database, [call(action, "a"), Reply::text("Done.")]).await;
    rig.world.expect([mishap]);
    let run_id = rig.say("Go").await.run_id;
    rig.world.wait_for_tries(1).await;
    rig.crash_and_restart().await;
    let run = rig.watch(&run_id).await.finished().await;
    (rig, run)
}

/// A send to `a` is unknown, and the model goes on with `then`.
async fn in_doubt(database: Database, then: Vec<Reply>) -> (Rig, Events) {
    let rig = Rig::script(database, [call("send", "a")].into_iter().chain(then)).await;
    rig.world.expect([Mishap::FailAfter]);
    let run = rig.say("Go").await;
    (rig, run)
}

on_both_databases! {
    async fn after_a_crash_a_read_runs_again(database) {
        let (rig, run) = crash_in(database, "look", Mishap::HangBefore).await;
        assert_eq!((run.text(), rig.world.tries().len()), ("Done.".into(), 2));
    }

    async fn after_a_crash_a_transactional_write_is_there_once(database) {
        let save_once = |request: &Request| if request.results().is_empty() { call("save", "a") } else { Reply::text("Done.") };
        let mut rig = Rig::start(database, FakeModel::start(save_once).await, Options::default()).await;
        rig.world.expect([Mishap::HangAfter]);
        let run_id = rig.say("Go").await.run_id;
        rig.world.wait_for_tries(1).await;
        rig.crash_and_restart().await;
        assert_eq!(rig.watch(&run_id).await.finished().await.text(), "Done.");
        assert_eq!(rig.column("SELECT input FROM saved").await, [to("a").to_string()]);
    }

    async fn after_a_crash_an_idempotent_write_runs_again_with_the_same_key(database) {
        let (rig, run) = crash_in(database, "charge", Mishap::HangAfter).await;
        let tries = rig.world.tries();
        assert!(tries.len() == 2 && tries[0] == tries[1], "{tries:?}");
        assert_eq!((run.text(), rig.world.effects()), ("Done.".into(), vec![to("a")]));
    }

    async fn after_a_crash_a_checkable_write_is_looked_up(database) {
        let (rig, run) = crash_in(database, "book", Mishap::HangAfter).await;
        assert_eq!(run.of_type("tool_done")[0]["result"], json!({"found": true}));
        assert_eq!((run.text(), rig.world.tries().len()), ("Done.".into(), 1));
    }

    async fn after_a_crash_any_other_write_is_left_and_the_reply_says_so(database) {
        let (rig, run) = crash_in(database, "send", Mishap::HangAfter).await;
        assert_eq!(rig.world.tries().len(), 1);
        assert!(rig.model.requests()[1].last_results()[0].content.contains("outcome is unknown"));
        let letter = &rig.letters(1).await[0];
        assert!(letter.starts_with("Done.\n\nThe outcome of `send` is unknown.") && letter.contains(r#"{"to":"a"}"#));
        assert_eq!(*letter, run.text());
    }

    async fn only_the_requester_or_an_admin_resolves_and_the_wait_survives_a_crash(database) {
        let (mut rig, mut run) = in_doubt(database, vec![call("send", "A"), Reply::text("Done.")]).await;
        let question = run.until("outcome_unknown").await;
        assert_eq!([&question["tool"], &question["input"], &question["nextInput"]], [&json!("send"), &to("a"), &to("A")]);
        rig.crash_and_restart().await;

        let refused = rig.answer(&other_member(), &question, Answer::Retry).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Forbidden);
        assert_eq!(rig.answer(&ada(), &question, Answer::Approved).await.unwrap_err().kind(), ErrorKind::NotFound);
        rig.answer(&admin(), &question, Answer::Retry).await.unwrap();
        assert!(rig.watch(&run.run_id).await.finished().await.text().starts_with("Done."));
        assert_eq!(rig.world.effects(), [to("a"), to("A")]);
    }

    async fn what_a_person_said_after_the_run_holds_for_a_retry(database) {
        let (rig, run) = in_doubt(database, vec![Reply::text("Not sure."), call("send", "a"), Reply::text("Done.")]).await;
        let run = run.finished().await;
        rig.answer(&ada(), run.of_type("tool_done")[0], Answer::Happened).await.unwrap();
        assert_eq!(rig.retry(&run.run_id).await.finished().await.text(), "Done.");
        assert_eq!(rig.world.effects(), [to("a")]);
    }
}

#[tokio::test]
async fn a_checkable_write_that_did_not_happen_is_run_once_its_deadline_has_passed() {
    let rig = Rig::script(Database::sqlite(), [call("book", "a"), Reply::text("Done.")]).await;
    rig.world.expect([Mishap::HangBefore]);
    let run = rig.say("Go").await.finished().await;
    assert_eq!((run.text(), rig.world.effects()), ("Done.".into(), vec![to("a")]));

    let records = switchboard_engine::ledger::read(rig.engine.store(), &run.run_id, 0).await.unwrap();
    let tries = records.iter().filter_map(|record| match record.event {
        switchboard_engine::ledger::Event::Started { deadline, .. } => Some((record.at, deadline.unwrap())),
        _ => None,
    });
    let tries: Vec<_> = tries.collect();
    assert!(tries.len() == 2 && tries[1].0 >= tries[0].1, "{tries:?}");
}

#[tokio::test]
async fn a_timeout_a_server_error_and_a_panic_are_unknown() {
    for (action, mishap, cause) in [
        ("hurried-send", Mishap::HangAfter, "did not finish"),
        ("send", Mishap::FailAfter, "502"),
        ("send", Mishap::PanicAfter, "crashed"),
    ] {
        let rig = Rig::script(Database::sqlite(), [call(action, "a"), call(action, "a")]).await;
        rig.world.expect([mishap]);
        let mut run = rig.say("Go").await;
        let done = run.until("tool_done").await;
        assert!(done["unknown"] == true && done["result"].to_string().contains(cause), "{done}");
        run.until("outcome_unknown").await;
        assert_eq!(rig.world.tries().len(), 1);
    }
}

#[tokio::test]
async fn a_read_and_an_idempotent_write_get_three_tries() {
    for (action, last, is_unknown) in
        [("look", Mishap::FailAfter, false), ("charge", Mishap::FailAfter, true), ("charge", Mishap::Refuse, true)]
    {
        let rig = Rig::script(Database::sqlite(), [call(action, "a"), Reply::text("Gave up.")]).await;
        rig.world.expect([Mishap::PanicAfter, Mishap::FailAfter, last]);
        let run = rig.say("Go").await.finished().await;
        let done = run.of_type("tool_done")[0];
        assert_eq!((rig.world.tries().len(), &done["isError"], done["unknown"] == true), (3, &json!(true), is_unknown));
    }
}

#[tokio::test]
async fn it_happened_blocks_that_call_for_good_and_frees_the_action() {
    let then = vec![call("send", "A"), call("send", "a"), call("send", "a"), call("send", "b"), Reply::text("Done.")];
    let (rig, mut run) = in_doubt(Database::sqlite(), then).await;
    run.until("outcome_unknown").await;
    let letter = &rig.letters(1).await[0];
    assert!(
        ["`send`", r#"{"to":"a"}"#, r#"{"to":"A"}"#, "**it happened**"].iter().all(|it| letter.contains(it)),
        "{letter}"
    );

    let rest = rig.say(" It happened. ").await.finished().await;
    assert_eq!((&rest.run_id, rest.text()), (&run.run_id, "Done.".into()));
    assert_eq!(rig.world.effects(), [to("a"), to("b")]);
}

#[tokio::test]
async fn skip_holds_for_the_same_call_and_another_asks_again() {
    let then = vec![call("send", "A"), call("send", "a"), call("send", "A"), call("send", "b"), Reply::text("Done.")];
    let (rig, mut run) = in_doubt(Database::sqlite(), then).await;
    run.until("outcome_unknown").await;
    assert_eq!(rig.say("skip").await.until("outcome_unknown").await["nextInput"], to("b"));
    assert!(rig.say("skip").await.finished().await.text().contains("is unknown"));
    assert_eq!(rig.world.effects(), [to("a")]);
}

#[tokio::test]
async fn any_other_message_ends_the_wait_and_is_answered_next() {
    let then = vec![call("send", "a"), Reply::text("Left it."), Reply::text("It is noon.")];
    let (rig, mut run) = in_doubt(Database::sqlite(), then).await;
    run.until("outcome_unknown").await;
    assert_eq!(rig.say("run it later; what time is it?").await.finished().await.text(), "It is noon.");
    assert_eq!(run.until("answered").await["answer"], "skip");
    assert_eq!(rig.world.effects(), [to("a")]);
}

#[tokio::test]
async fn a_question_is_repeated_once_and_then_expires() {
    let limits = Limits { question_expiry: Duration::from_secs(2), ..Limits::default() };
    let model = FakeModel::script([call("send", "a"), call("send", "a"), Reply::text("Left it.")]).await;
    let rig = Rig::start(Database::sqlite(), model, Options { limits, ..Options::default() }).await;
    rig.world.expect([Mishap::FailAfter]);
    let run = rig.say("Go").await.finished().await;

    let letters = rig.letters(3).await;
    assert!(letters[1].starts_with("Reminder") && letters[2].contains("Nobody answered in time"), "{letters:?}");
    assert_eq!((run.of_type("outcome_unknown").len(), rig.world.effects().len()), (2, 1));
    let late = rig.answer(&ada(), run.of_type("outcome_unknown")[0], Answer::Retry).await;
    assert!(late.unwrap_err().to_string().contains("expired"));
}

#[tokio::test]
async fn a_retry_does_not_repeat_an_unknown_send() {
    let (rig, run) = in_doubt(Database::sqlite(), vec![Reply::text("Not sure."), call("send", "a")]).await;
    rig.retry(&run.finished().await.run_id).await.until("outcome_unknown").await;
    assert_eq!(rig.world.effects(), [to("a")]);
}

#[tokio::test]
async fn stop_lets_the_write_in_flight_end_and_starts_no_other() {
    let rig = Rig::script(Database::sqlite(), [call("hurried-send", "a").and_call("publish", to("b"))]).await;
    rig.world.expect([Mishap::HangAfter]);
    let run = rig.say("Go").await;
    rig.world.wait_for_tries(1).await;
    rig.stop(&run.run_id).await;
    let run = run.finished().await;
    assert!(run.of_type("tool_done")[0]["result"].to_string().contains("did not finish"));
    assert!(run.text().contains("is unknown") && rig.world.effects() == [to("a")]);
}

#[tokio::test]
async fn leave_for_a_different_call_does_not_free_the_one_in_doubt() {
    let then = vec![call("send", "b").and_call("send", to("a")), Reply::text("Done.")];
    let (rig, mut run) = in_doubt(Database::sqlite(), then).await;
    run.until("outcome_unknown").await;
    assert_eq!(rig.say("run it").await.until("outcome_unknown").await["nextInput"], to("a"));
    assert_eq!(rig.world.effects(), [to("a"), to("b")]);
    assert_eq!(rig.say("run it").await.finished().await.text(), "Done.");
}

#[tokio::test]
async fn saying_afterwards_that_it_happened_holds_up_no_other_call() {
    let (rig, run) =
        in_doubt(Database::sqlite(), vec![Reply::error(401), call("send", "b"), Reply::text("Done.")]).await;
    let run = run.finished().await;
    rig.answer(&ada(), run.of_type("tool_done")[0], Answer::Happened).await.unwrap();
    assert_eq!(rig.retry(&run.run_id).await.finished().await.text(), "Done.");
    assert_eq!(rig.world.effects(), [to("a"), to("b")]);
}

#[tokio::test]
async fn a_retry_asks_again_about_what_was_skipped_unless_it_was_answered_since() {
    let script =
        vec![call("send", "a"), Reply::text("Left it."), call("send", "a"), call("send", "a"), Reply::text("Done.")];
    let (rig, mut first) = in_doubt(Database::sqlite(), script).await;
    first.until("outcome_unknown").await;
    rig.say("skip").await.finished().await;
    let mut second = rig.retry(&first.run_id).await;
    second.until("outcome_unknown").await;
    rig.stop(&second.run_id).await;
    second.until("done").await;

    rig.answer(&ada(), first.of_type("tool_done")[0], Answer::Retry).await.unwrap();
    assert_eq!(rig.retry(&second.run_id).await.finished().await.text(), "Done.");
    assert_eq!(rig.world.effects(), [to("a"), to("a")]);
}
