use serde_json::json;
use switchboard_engine::Limits;
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Reply, Request},
};

use crate::rig::{Options, Rig, call};

async fn run(limits: Limits, respond: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> (String, usize) {
    let rig =
        Rig::start(Database::sqlite(), FakeModel::start(respond).await, Options { limits, ..Options::default() }).await;
    rig.say("Go").await.finished().await;
    (rig.letters(1).await.remove(0), rig.world.effects().len())
}

fn count_up(request: &Request) -> Reply {
    Reply::call("send", json!({"number": request.results().len()})).usage(1_000, 900, 100)
}

#[tokio::test]
async fn a_job_of_120_different_calls_finishes_even_if_it_keeps_checking() {
    let job = |request: &Request| match request.results().len() {
        240 => Reply::text("Done."),
        _ => count_up(request).and_call("look", json!({})),
    };
    assert_eq!(run(Limits::default(), job).await, ("Done.".into(), 240));
}

#[tokio::test]
async fn a_model_that_repeats_itself_is_stopped_early() {
    let alternate = |request: &Request| call("send", ["a", "b"][request.results().len() % 2]);
    let all_at_once = |_: &Request| (0..40).fold(Reply::empty(), |reply, _| reply.and_call("send", json!({})));
    let limits = Limits::default();
    for (letter, effects) in
        [run(limits, |_| call("send", "a")).await, run(limits, alternate).await, run(limits, all_at_once).await]
    {
        assert!(letter.contains("repeated the same \"send\" call") && effects <= 17, "{effects}: {letter}");
    }
}

#[tokio::test]
async fn steps_and_tokens_have_limits() {
    let (letter, effects) = run(Limits { steps: 4, ..Limits::default() }, count_up).await;
    assert!(letter.contains("limit of 4 steps") && effects == 4, "{effects}: {letter}");
    let (letter, effects) = run(Limits { tokens: 500, ..Limits::default() }, count_up).await;
    assert!(letter.contains("limit of 500 tokens") && effects == 3, "{effects}: {letter}");
}
