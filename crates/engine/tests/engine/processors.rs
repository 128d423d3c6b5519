use switchboard_engine::{Processor, Tripwire, Verdict};
use switchboard_model::Call;
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Gate, Reply},
};

use crate::rig::{Options, Rig, call, to};

struct NoSecret;

impl Processor for NoSecret {
    type State = String;

    fn on_text(&self, seen: &mut String, piece: &str) -> Verdict {
        seen.push_str(piece);
        if seen.contains("secret") { Err(Tripwire("a secret".into())) } else { Ok(()) }
    }

    async fn on_result(&self, _: &mut String, answer: &str) -> Verdict {
        assert!(answer != "Panic", "a processor that panics");
        if answer.ends_with('!') { Err(Tripwire("too loud".into())) } else { Ok(()) }
    }
}

struct TwoCalls;

impl Processor for TwoCalls {
    type State = usize;

    async fn on_calls(&self, count: &mut usize, calls: &[&Call]) -> Verdict {
        *count += calls.len();
        if *count > 2 { Err(Tripwire(format!("{count} calls"))) } else { Ok(()) }
    }
}

async fn watched(script: impl IntoIterator<Item = Reply>) -> Rig {
    let apps = Box::new(|world: &crate::world::World| {
        vec![world.app("shop").with_processor(NoSecret).with_processor(TwoCalls)]
    });
    Rig::start(Database::sqlite(), FakeModel::script(script).await, Options { apps, ..Options::default() }).await
}

#[tokio::test]
async fn text_and_a_result_that_trip_are_neither_kept_nor_delivered() {
    let rig = watched([Reply::deltas(["The sec", "ret is 7"]), Reply::text("Hello!"), Reply::text("Hello.")]).await;
    for reason in ["a secret", "too loud"] {
        let run = rig.say("Go").await.finished().await;
        assert_eq!((run.text(), &run.of_type("tripwire")[0]["reason"]), (String::new(), &reason.into()));
        assert!(!serde_json::to_string(&run.seen).unwrap().contains("is 7"));
    }
    rig.say("Go").await.finished().await;
    assert_eq!(rig.letters(3).await, ["This run was stopped: a secret", "This run was stopped: too loud", "Hello."]);
    assert!(!rig.model.requests()[2].mentions("The sec"));
}

#[tokio::test]
async fn state_lasts_through_a_crash_and_not_into_the_next_run() {
    let gate = Gate::new();
    let script = [call("send", "a"), Reply::text("Cut off").hold(&gate), call("send", "b").and_call("send", to("c"))];
    let mut rig =
        watched(script.into_iter().chain([call("send", "d").and_call("send", to("e")), Reply::text("Done.")])).await;
    let run_id = rig.say("Go").await.run_id;
    gate.reached().await;
    rig.crash_and_restart().await;
    assert_eq!(rig.watch(&run_id).await.until("tripwire").await["reason"], "3 calls");
    rig.say("Go").await.finished().await;
    assert_eq!(rig.world.effects(), ["a", "d", "e"].map(to));
}

#[tokio::test]
async fn a_processor_that_panics_lets_nothing_through() {
    let rig = watched([(); 3].map(|()| Reply::text("Panic"))).await;
    let run = rig.say("Go").await.finished().await;
    assert_eq!((run.text(), &run.seen.last().unwrap()["status"]), (String::new(), &"failed".into()));
}
