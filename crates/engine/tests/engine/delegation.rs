use serde_json::json;
use switchboard_engine::{Action, App, Called, Invocation, Limits};
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
};

use crate::{
    rig::{Options, Rig, ada, call, to},
    world::{Mishap, Object, World},
};

fn ask(agent: &str) -> Reply {
    Reply::call("call-agent", json!({"agent": agent, "message": "Tell a"}))
}

async fn workspace(database: Database, script: impl IntoIterator<Item = Reply>) -> Rig {
    let apps = Box::new(|world: &World| {
        let delegate = || Action::call_agent("Asks another agent", &["dispatch", "shop", "depot", "yard"]);
        let table = async |_, _: Object| Ok(json!({"type": "data-table", "columns": ["n"], "rows": [[41]]}));
        let shop = world.app("shop").with_action(Action::read("table", "Gives a table", table));
        let apps = [App::new("dispatch"), shop, App::new("depot"), App::new("yard")];
        apps.map(|app| app.with_action(delegate())).into()
    });
    let limits = Limits { depth: 3, ..Limits::default() };
    Rig::start(database, FakeModel::script(script).await, Options { apps, limits, ..Options::default() }).await
}

on_both_databases! {
    async fn the_parent_waits_across_a_crash_and_gets_the_answer_once(database) {
        let gate = Gate::new();
        let child = [Reply::call("table", json!({})), Reply::text("Cut off").hold(&gate), Reply::text("There are 41.")];
        let mut rig = workspace(database, [ask("shop")].into_iter().chain(child).chain([Reply::text("41.")])).await;
        let run_id = rig.say("A private question").await.run_id;
        gate.reached().await;
        rig.crash_and_restart().await;

        let run = rig.watch(&run_id).await.finished().await;
        let result = &run.of_type("tool_done")[0]["result"];
        assert_eq!((&result["answer"], &result["data"]["rows"]), (&json!("There are 41."), &json!([[41]])));
        assert_eq!(run.of_type("child_tool_done")[0]["app"], "shop");
        assert_eq!((run.text(), rig.letters(1).await), ("41.".into(), vec!["41.".into()]));
        let requests = rig.model.requests();
        assert!(requests[1].system.starts_with("You are shop.") && !requests[1].mentions("private"));
        assert_eq!(requests[4].last_results()[0].json(), json!({"answer": "There are 41."}));
    }

    async fn delegating_again_cannot_repeat_an_unknown_send(database) {
        let script = [ask("shop"), call("send", "a"), Reply::text("Not sure."), ask("shop"), call("send", "a")];
        let rig = workspace(database, script.into_iter().chain([Reply::text("Left it."), Reply::text("Sent!")])).await;
        rig.world.expect([Mishap::FailAfter]);
        assert_eq!(rig.say("Go").await.until("outcome_unknown").await["app"], "shop");
        assert!(rig.model.requests()[4].mentions("Outcome unknown"));
        assert!(rig.say("skip").await.finished().await.text().contains("The outcome of `send` is unknown"));
        assert_eq!(rig.world.effects(), [to("a")]);
    }

    async fn stop_reaches_a_child_that_is_working_or_waiting(database) {
        let gate = Gate::new();
        let rig = workspace(database, [ask("shop"), Reply::text("Slow").hold(&gate), ask("shop"), call("publish", "a")]).await;
        let mut working = rig.say("Go").await;
        gate.reached().await;
        rig.stop(&working.run_id).await;
        assert_eq!(working.until("done").await["status"], "stopped");

        let mut waiting = rig.say("Again").await;
        waiting.until("approval_required").await;
        rig.stop(&waiting.run_id).await;
        assert_eq!(waiting.until("done").await["status"], "stopped");
        assert_eq!(rig.column("SELECT status FROM runs").await, ["stopped"; 4]);
    }
}

#[tokio::test]
async fn a_child_that_fails_is_a_result_and_its_writes_are_not_repeated() {
    let script =
        [ask("shop"), call("send", "a"), Reply::error(401), ask("shop"), call("send", "a"), Reply::text("Sent.")];
    let rig = workspace(Database::sqlite(), script.into_iter().chain([Reply::text("Done.")])).await;
    let run = rig.say("Go").await.finished().await;
    assert!(run.of_type("tool_done")[0]["result"].to_string().contains("shop did not finish"));
    assert_eq!((run.text(), rig.world.effects()), ("Done.".into(), vec![to("a")]));
}

#[tokio::test]
async fn a_send_that_was_blocked_in_one_child_is_blocked_in_the_next() {
    let first = [ask("shop"), call("send", "a"), Reply::error(504), call("send", "a"), Reply::text("Sent.")];
    let second = [ask("shop"), call("send", "a"), Reply::text("Sent."), Reply::text("Done.")];
    let rig = workspace(Database::sqlite(), first.into_iter().chain(second)).await;
    assert_eq!(rig.say("Go").await.finished().await.text(), "Done.");
    assert_eq!(rig.world.effects(), [to("a")]);
}

#[tokio::test]
async fn a_send_made_after_the_interruption_is_blocked_in_the_next_child() {
    let first = [ask("shop"), Reply::error(504), call("send", "a"), Reply::text("Sent.")];
    let second = [ask("shop"), call("send", "a"), Reply::text("Sent."), Reply::text("Done.")];
    let rig = workspace(Database::sqlite(), first.into_iter().chain(second)).await;
    assert_eq!(rig.say("Go").await.finished().await.text(), "Done.");
    assert_eq!(rig.world.effects(), [to("a")]);
}

#[tokio::test]
async fn a_child_rides_out_a_passing_error() {
    let rig =
        workspace(Database::sqlite(), [ask("shop"), Reply::error(504), Reply::text("Here."), Reply::text("Done.")])
            .await;
    assert_eq!(rig.say("Go").await.until("tool_done").await["result"], json!({"answer": "Here."}));
}

#[tokio::test]
async fn a_child_has_only_the_requester_s_rights() {
    let rig =
        workspace(Database::sqlite(), [ask("shop"), call("ban", "a"), Reply::text("No."), Reply::text("No.")]).await;
    let run = rig.say("Go").await.finished().await;
    assert!(run.of_type("child_tool_done")[0]["result"].to_string().contains("ada@example.test is a member"));
}

#[tokio::test]
async fn a_circle_and_a_long_chain_are_stopped_with_the_chain_named() {
    let too_far = ask("shop").and_call("call-agent", json!({"agent": "yard", "message": "Tell a"}));
    let unwind = ["3", "2", "1"].map(Reply::text);
    let rig = workspace(Database::sqlite(), [ask("shop"), ask("depot"), too_far].into_iter().chain(unwind)).await;
    assert_eq!(rig.say("Go").await.finished().await.text(), "1");
    let request = &rig.model.requests()[3];
    assert!(request.mentions("circle: dispatch → shop → depot → shop"));
    assert!(request.mentions("3 agents: dispatch → shop → depot → yard"));
}

#[tokio::test]
async fn a_direct_delegation_says_when_an_outcome_is_unknown() {
    let rig = workspace(Database::sqlite(), [call("send", "a"), Reply::text("Sent!")]).await;
    rig.world.expect([Mishap::FailAfter]);
    let (app, action, input) = ("dispatch", "call-agent", json!({"agent": "shop", "message": "Tell a"}));
    let called = rig.engine.call(Invocation { app, action, input, requester: ada(), surface: "http", key: None }).await;
    let Ok(Called::Done(result)) = called else { panic!("{called:?}") };
    assert!(result["answer"].as_str().unwrap().starts_with("Sent!\n\nThe outcome of `send` is unknown"), "{result}");
}
