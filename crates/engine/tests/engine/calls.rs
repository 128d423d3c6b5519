use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use switchboard_engine::{Action, App, Audience, Context, Turn};
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
};
use tokio::sync::Barrier;

use crate::{
    rig::{Options, Rig, ada, admin, call, other_member, to},
    world::{Mishap, Object},
};

#[tokio::test]
async fn reads_run_together_and_writes_wait_their_turn() {
    // Neither read can end until the other has begun.
    let both = Arc::new(Barrier::new(2));
    let apps = Box::new(move |world: &crate::world::World| {
        let (both, seen) = (Arc::clone(&both), world.clone());
        let meet = move |_, input: Object| {
            let (both, seen) = (Arc::clone(&both), seen.clone());
            async move {
                both.wait().await;
                Ok(json!([input["to"], seen.effects().len()]))
            }
        };
        vec![world.app("shop").with_action(Action::read("meet", "Waits for another", meet))]
    });
    let calls = call("send", "a").and_call("meet", to("b")).and_call("meet", to("c")).and_call("send", to("d"));
    let model = FakeModel::script([calls, Reply::text("Done.")]).await;
    let rig = Rig::start(Database::sqlite(), model, Options { apps, ..Options::default() }).await;

    rig.say("Go").await.finished().await;
    let results: Vec<_> = rig.model.requests()[1].last_results().iter().map(|result| result.json()).collect();
    assert_eq!(results, [json!({"number": 1}), json!(["b", 1]), json!(["c", 1]), json!({"number": 2})]);
}

#[tokio::test]
async fn a_bad_call_goes_back_to_the_model_as_a_result() {
    let too_deep = (0..100).fold(json!(1), |inner, _| json!({"a": inner}));
    let calls = call("fly", "a").and_call("internal", to("a")).and_call("ban", to("a"));
    let calls = calls.and_raw_call("send", "{\"to\": ").and_call("send", too_deep);
    let rig = Rig::script(Database::sqlite(), [calls, Reply::text("Sorry.")]).await;

    assert_eq!(rig.say("Go").await.finished().await.text(), "Sorry.");
    let requests = rig.model.requests();
    let causes = ["no tool \"fly\"", "no tool \"internal\"", "needs the admin role", "invalid input", "invalid input"];
    assert_eq!(requests[1].last_results().len(), causes.len());
    for (result, cause) in requests[1].last_results().iter().zip(causes) {
        assert!(result.is_error && result.content.contains(cause), "{result:?}");
    }
    assert!(!requests[0].has_tool("internal") && !requests[0].has_tool("ban"));
    assert_eq!(rig.world.tries().len(), 0);
}

#[tokio::test]
async fn a_handler_knows_who_is_asking_and_from_where() {
    let whoami = async |cx: Context, _: Object| Ok(json!([cx.requester().email, cx.surface(), cx.app()]));
    let apps = Box::new(move |_: &_| vec![App::new("shop").with_action(Action::read("whoami", "Says who", whoami))]);
    let model = FakeModel::script([Reply::call("whoami", json!({})), Reply::text("You.")]).await;
    let rig = Rig::start(Database::sqlite(), model, Options { apps, ..Options::default() }).await;
    let done = rig.send(Turn::new("shop", &admin(), "slack", "Who am I?")).await.until("tool_done").await;
    assert_eq!(done["result"], json!(["cy@example.test", "slack", "shop"]));
}

on_both_databases! {
    async fn every_write_is_audited_with_its_outcome(database) {
        let calls = call("send", "a").and_call("look", to("b")).and_call("save", to("c")).and_call("send", to("d"));
        let rig = Rig::script(database, [calls.and_call("send", to("e")), Reply::text("Done.")]).await;
        rig.world.expect([Mishap::None, Mishap::None, Mishap::None, Mishap::Refuse, Mishap::FailAfter]);
        rig.say("Go").await.finished().await;
        assert_eq!(
            rig.column("SELECT person || ' ' || surface || ' ' || action || ' ' || input || ' ' || outcome FROM audit ORDER BY id").await,
            [
                r#"ada test send {"to":"a"} succeeded"#,
                r#"ada test save {"to":"c"} succeeded"#,
                r#"ada test send {"to":"d"} failed"#,
                r#"ada test send {"to":"e"} unknown"#,
            ]
        );
    }

    async fn a_transactional_write_that_fails_or_panics_leaves_nothing(database) {
        let calls = call("save", "a").and_call("save", to("b")).and_call("save", to("c"));
        let rig = Rig::script(database, [calls, Reply::text("One of three.")]).await;
        rig.world.expect([Mishap::FailAfter, Mishap::PanicAfter]);
        let run = rig.say("Go").await.finished().await;
        assert_eq!(rig.column("SELECT input FROM saved").await, [to("c").to_string()]);
        assert!(run.of_type("tool_done").iter().all(|done| done["unknown"] == Value::Null));
        assert_eq!(run.text(), "One of three.");
    }

    async fn text_that_the_database_cannot_hold_does_not_break_a_run(database) {
        let rig = Rig::script(database, [call("publish", "a\0b"), Reply::text("An\0swer")]).await;
        rig.say("Que\0stion").await.until("approval_required").await;
        assert_eq!(rig.say("approve").await.finished().await.text(), "An\0swer");
        assert_eq!(rig.world.effects(), [to("a\0b")]);
    }

    async fn a_deactivated_person_s_run_does_not_go_on(database) {
        let rig = Rig::script(database, [call("publish", "a")]).await;
        let mut run = rig.say("Go").await;
        let question = run.until("approval_required").await;
        rig.execute("UPDATE people SET active = FALSE WHERE id = 'ada'").await;
        rig.answer(&ada(), &question, switchboard_engine::Answer::Approved).await.unwrap();
        assert!(run.until("error").await["error"].to_string().contains("deactivated"));
        assert_eq!(rig.world.tries().len(), 0);
    }

    async fn nothing_private_reaches_a_shared_run_in_the_same_thread(database) {
        let model = FakeModel::start(|_| Reply::reasoning("Hmm.").and_text("Noted.")).await;
        let (rig, bo) = (Rig::start(database, model, Options::default()).await, other_member());
        let shared = async |message| {
            let turn = Turn { thread_id: Some("t"), audience: Audience::Shared, ..Turn::new("shop", &bo, "test", message) };
            rig.send(turn).await.finished().await;
            rig.model.requests().pop().unwrap()
        };
        let first = rig.say("A secret from before").await.finished().await;
        assert!(!shared("Hello all").await.mentions("secret"));
        rig.say("A secret from the web").await.finished().await;
        assert!(rig.model.requests()[2].mentions("Hello all"));
        rig.retry(&first.run_id).await.finished().await;

        let last = shared("What was it?").await;
        assert!(!last.mentions("secret") && last.mentions("Hello all") && last.mentions("bo@example.test"));
    }

    async fn a_step_that_can_never_be_committed_is_given_up(database) {
        let rig = Rig::start(database, FakeModel::start(|_| call("save", "a")).await, Options::default()).await;
        rig.execute("ALTER TABLE audit RENAME TO gone").await;
        assert!(rig.say("Go").await.until("error").await["error"].to_string().contains("3 times"));
        assert_eq!((rig.model.requests().len(), rig.column("SELECT input FROM saved").await.len()), (3, 0));
    }

    async fn a_stop_that_another_node_took_starts_no_write(database) {
        let gate = Gate::new();
        let rig = Rig::script(database, [call("send", "a").hold(&gate)]).await;
        let mut run = rig.say("Go").await;
        gate.reached().await;
        rig.execute("UPDATE runs SET stop = TRUE").await;
        gate.open();
        assert_eq!((&run.until("done").await["status"], rig.world.tries().len()), (&json!("stopped"), 0));
    }
}

#[tokio::test]
async fn the_wait_for_the_writer_is_not_counted_against_an_action() {
    let asked = Arc::new(Barrier::new(2));
    let its_turn = Arc::clone(&asked);
    let apps = Box::new(move |world: &crate::world::World| {
        let its_turn = Arc::clone(&its_turn);
        let save = move |cx: Context, input: Object| {
            let its_turn = Arc::clone(&its_turn);
            async move {
                its_turn.wait().await;
                its_turn.wait().await;
                cx.tx().await?;
                if input["to"] == "never" { std::future::pending().await } else { Ok("saved") }
            }
        };
        vec![world.app("shop").with_action(Action::transactional("brief", "", save).timeout(Duration::from_secs(1)))]
    });
    let model = FakeModel::script([call("brief", "a").and_call("brief", to("never")), Reply::text("Done.")]).await;
    let rig = Rig::start(Database::sqlite(), model, Options { apps, ..Options::default() }).await;

    let run = rig.say("Go").await;
    for _ in 0..2 {
        asked.wait().await;
        let writer = rig.engine.store().begin().await.unwrap();
        asked.wait().await;
        tokio::time::sleep(Duration::from_millis(1_200)).await;
        drop(writer);
    }
    let results: Vec<_> = run.finished().await.of_type("tool_done").iter().map(|it| it["result"].clone()).collect();
    assert_eq!(results, ["saved", "brief did not finish within 1s"]);
}

#[tokio::test]
async fn a_worker_that_lost_its_run_before_it_began_asks_no_model() {
    let rig = Rig::script(Database::sqlite(), [Reply::text("Once.")]).await;
    let (mut tx, ada) = (rig.engine.store().begin().await.unwrap(), ada());
    let submitted = rig.engine.submit(&mut tx, Turn::new(&rig.root_app, &ada, "test", "Go")).await.unwrap();
    rig.engine.rescue_every_run(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(rig.follow(&submitted).finished().await.text(), "Once.");
    assert_eq!((rig.model.requests().len(), rig.model.refusals()), (1, vec![]));
}
