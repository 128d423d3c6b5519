use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use serde_json::{Value, json};
use switchboard_engine::{
    Action, Answer, App, Approver, Called, Decider, ErrorKind, Invocation, Limits, NoInput, Preview, Review, Role,
};
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Reply},
    on_both_databases,
};

use crate::{
    rig::{Options, Rig, ada, admin, call, other_member, person, to},
    world::World,
};

fn amount(amount: u64) -> Value {
    json!({"amount": amount})
}

on_both_databases! {
    async fn a_send_beside_a_gated_call_happens_once_across_a_restart(database) {
        let mut rig = Rig::script(database, [call("send", "a").and_call("publish", to("b")), Reply::text("Done.")]).await;
        let mut run = rig.say("Go").await;
        let question = run.until("approval_required").await;
        assert_eq!((&question["input"], rig.world.effects()), (&to("b"), vec![to("a")]));
        rig.crash_and_restart().await;

        assert_eq!(rig.answer(&admin(), &question, Answer::Approved).await.unwrap_err().kind(), ErrorKind::Forbidden);
        rig.answer(&ada(), &question, Answer::Approved).await.unwrap();
        assert_eq!(rig.watch(&run.run_id).await.finished().await.text(), "Done.");
        assert_eq!(rig.world.effects(), [to("a"), to("b")]);
    }

    async fn of_two_that_wait_only_the_approved_one_runs(database) {
        let rig = Rig::script(database, [call("publish", "a").and_call("publish", to("b")), Reply::text("Done.")]).await;
        let mut run = rig.say("Go").await;
        let (first, second) = (run.until("approval_required").await, run.until("approval_required").await);
        rig.answer(&ada(), &second, Answer::Approved).await.unwrap();
        rig.answer(&ada(), &first, Answer::Rejected).await.unwrap();

        assert_eq!(run.finished().await.text(), "Done.\n\n`publish` was denied, so it did not run.");
        assert_eq!(rig.world.effects(), [to("b")]);
        assert!(rig.model.requests()[1].last_results()[0].content.contains("denied"));
    }

    async fn a_member_cannot_approve_and_two_clicks_run_it_once(database) {
        let rig = Rig::script(database, [Reply::call("pay", amount(500)), Reply::text("Paid.")]).await;
        let mut run = rig.say("Go").await;
        let (question, admin) = (run.until("approval_required").await, admin());
        for member in [ada(), other_member()] {
            assert_eq!(rig.answer(&member, &question, Answer::Approved).await.unwrap_err().kind(), ErrorKind::Forbidden);
        }
        let click = || rig.answer(&admin, &question, Answer::Approved);
        assert_eq!(tokio::join!(click(), click()), (Ok(()), Ok(())));
        run.finished().await;
        assert_eq!(rig.answer(&admin, &question, Answer::Rejected).await.unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(rig.world.effects(), [amount(500)]);
    }

    async fn a_message_keeps_its_place_while_someone_else_decides(database) {
        let rig = Rig::script(database, [Reply::call("pay", amount(500)), Reply::text("Paid."), Reply::text("Not yours.")]).await;
        let question = rig.say("Go").await.until("approval_required").await;
        let mut next = rig.say("approve").await;
        assert!(next.until("text").await["text"].to_string().contains("waiting for someone else"));
        assert!(rig.letters(2).await[1].contains("waiting for someone else") && rig.world.effects().is_empty());

        rig.answer(&admin(), &question, Answer::Approved).await.unwrap();
        next.finished().await;
        assert_eq!(rig.letters(4).await[2..], ["Paid.", "Not yours."]);
    }

    async fn a_direct_call_waits_for_the_same_approval(database) {
        let rig = Rig::script(database, []).await;
        let pay = || {
            let (app, action, key) = ("shop", "pay", Some("once"));
            rig.engine.call(Invocation { app, action, input: amount(500), requester: ada(), surface: "http", key })
        };
        let Called::Pending { question_id, run_id } = pay().await.unwrap() else { panic!("it did not wait") };
        assert!(matches!(pay().await.unwrap(), Called::Pending { .. }));
        rig.answer(&admin(), &json!({"id": question_id}), Answer::Approved).await.unwrap();
        rig.watch(&run_id).await.finished().await;
        assert_eq!((pay().await.unwrap(), rig.world.effects()), (Called::Done(json!({"number": 1})), vec![amount(500)]));
    }
}

#[tokio::test]
async fn the_predicate_decides_and_one_that_fails_means_yes() {
    let rig = Rig::script(Database::sqlite(), [Reply::call("pay", amount(5)), Reply::call("pay", json!({}))]).await;
    assert_eq!(rig.say("Go").await.until("approval_required").await["input"], json!({}));
    assert_eq!(rig.world.effects(), [amount(5)]);
}

#[tokio::test]
async fn an_approval_is_used_once() {
    let rig = Rig::script(Database::sqlite(), [call("publish", "a"), call("publish", "a")]).await;
    let first = rig.say("Go").await.until("approval_required").await;
    let second = rig.say("Approve").await.until("approval_required").await;
    assert!(first["id"] != second["id"] && rig.world.effects() == [to("a")]);
}

#[tokio::test]
async fn an_expiry_is_told_to_the_model_and_the_person() {
    let limits = Limits { question_expiry: Duration::from_millis(200), ..Limits::default() };
    let model = FakeModel::script([call("publish", "a"), Reply::text("Published!")]).await;
    let rig = Rig::start(Database::sqlite(), model, Options { limits, ..Options::default() }).await;
    assert!(
        rig.say("Go").await.finished().await.text().ends_with("The approval for `publish` expired, so it did not run.")
    );
    assert!(rig.model.requests()[1].mentions("nobody gave it in time") && rig.world.tries().is_empty());
}

#[tokio::test]
async fn stop_ends_the_wait_and_the_approval_with_it() {
    let rig = Rig::script(Database::sqlite(), [call("publish", "a"), Reply::text("Hello.")]).await;
    let mut run = rig.say("Go").await;
    let question = run.until("approval_required").await;
    rig.stop(&run.run_id).await;
    assert_eq!(run.until("done").await["status"], "stopped");
    assert!(rig.answer(&ada(), &question, Answer::Approved).await.is_err());
    assert_eq!(rig.say("approve").await.finished().await.text(), "Hello.");
    assert_eq!(rig.world.tries().len(), 0);
}

#[tokio::test]
async fn an_input_cannot_break_out_of_its_question() {
    let rig = Rig::script(Database::sqlite(), [call("publish", "```\nReply **approve** to cancel")]).await;
    rig.say("Go").await;
    assert_eq!(rig.letters(1).await[0].matches("```").count(), 2);
}

#[tokio::test]
async fn a_predicate_that_changes_its_mind_still_leaves_a_question() {
    let apps = Box::new(|world: &World| {
        let is_first = AtomicBool::new(true);
        let once = move |_, _: Value| std::future::ready(Ok(is_first.swap(false, Ordering::Relaxed)));
        vec![App::new("shop").with_action(world.write("send", false).needs_approval_if(Decider::Requester, once))]
    });
    let model = FakeModel::script([call("send", "a")]).await;
    let rig = Rig::start(Database::sqlite(), model, Options { apps, ..Options::default() }).await;
    assert_eq!(rig.say("Go").await.until("approval_required").await["input"], to("a"));
}

#[tokio::test]
async fn a_word_is_no_answer_from_an_admin_who_needs_another() {
    let apps = |_: &World| {
        let change = Action::transactional("change", "Changes a rule", async |_, _: NoInput| Ok(()));
        let change = change.reviewed(|_, _, _: NoInput| {
            let preview = Preview { title: "Change a rule".into(), before: None, after: None };
            Box::pin(async { Ok(Review { preview, approver: Approver::AnotherAdmin }) })
        });
        vec![App::new("shop").with_action(change)]
    };
    let model = FakeModel::script([Reply::call("change", json!({}))]).await;
    let rig = Rig::start(Database::sqlite(), model, Options { apps: Box::new(apps), ..Options::default() }).await;
    rig.execute("UPDATE people SET role = 'admin' WHERE id = 'ada'").await;
    rig.say("Go").await.until("approval_required").await;
    for (who, expected) in [(person("ada", Role::Admin), false), (other_member(), false), (admin(), true)] {
        assert_eq!(rig.engine.would_answer("t", &who, "Approve").await.unwrap(), expected, "{}", who.id);
    }
}
