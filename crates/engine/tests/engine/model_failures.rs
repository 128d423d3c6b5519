use std::time::{Duration, Instant};

use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
};

use crate::rig::{Options, Rig, call, to};

#[tokio::test]
async fn a_response_that_breaks_off_is_cleared_and_the_journal_is_kept() {
    let partial = || Reply::text("Half an answer");
    for broken in [
        partial().cut_after(1),
        partial().end_after(1),
        partial().error_after(1),
        partial().stall_after(1),
        Reply::error(504),
    ] {
        let model = FakeModel::script([call("send", "a"), broken, call("send", "a"), Reply::text("Done.")]).await;
        let options = Options { model_settings: vec![("AGENT_MODEL_TIMEOUT", "2")], ..Options::default() };
        let rig = Rig::start(Database::sqlite(), model, options).await;
        let run = rig.say("Go").await.finished().await;
        assert_eq!((run.text(), rig.world.effects()), ("Done.".into(), vec![to("a")]));
        assert_eq!(rig.letters(1).await, ["Done."]);
    }
}

#[tokio::test]
async fn three_attempts_without_progress_fail_the_run_and_progress_resets_the_count() {
    let broken = || Reply::error(500).retry_after(Duration::ZERO);
    let rig =
        Rig::script(Database::sqlite(), [broken(), broken(), call("look", "a"), broken(), broken(), broken()]).await;
    let run = rig.say("Go").await.finished().await;
    assert_eq!((&run.seen.last().unwrap()["status"], rig.model.requests().len()), (&"failed".into(), 6));
    assert!(rig.letters(1).await[0].contains("interrupted 3 times without progress"));
}

on_both_databases! {
    async fn a_run_that_is_in_every_crash_is_given_up_and_the_person_is_told(database) {
        let gate = Gate::new();
        let mut rig = Rig::script(database, [(); 3].map(|()| Reply::text("Never").hold(&gate))).await;
        rig.say("Go").await;
        for crashes in 1..=3 {
            gate.reached_times(crashes).await;
            rig.crash_and_restart().await;
        }
        assert!(rig.letters(1).await[0].contains("interrupted 3 times"));
    }
}

#[tokio::test]
async fn a_rate_limit_waits_as_long_as_it_is_told_and_is_no_interruption() {
    let busy = |seconds| Reply::error(429).retry_after(Duration::from_secs(seconds));
    let script = [call("send", "a"), busy(1), busy(0), busy(0), busy(0), call("send", "a"), Reply::text("Done.")];
    let rig = Rig::script(Database::sqlite(), script).await;
    let started = Instant::now();
    assert_eq!(rig.say("Go").await.finished().await.text(), "Done.");
    assert!(started.elapsed() >= Duration::from_secs(1));
    assert_eq!(rig.world.effects().len(), 2);
}

#[tokio::test]
async fn a_provider_that_stays_busy_fails_the_run() {
    for (wait, requests, words) in [(0, 6, "unavailable 6 times"), (3_600, 1, "more than 15 minutes")] {
        let model = FakeModel::start(move |_| Reply::error(429).retry_after(Duration::from_secs(wait))).await;
        let rig = Rig::start(Database::sqlite(), model, Options::default()).await;
        assert!(rig.say("Go").await.until("error").await["error"].to_string().contains(words));
        assert_eq!(rig.model.requests().len(), requests);
    }
}

#[tokio::test]
async fn an_answer_that_is_empty_declined_or_cut_short_says_so_and_the_thread_goes_on() {
    let script = [Reply::empty(), Reply::refusal(), Reply::text("Once upon").out_of_tokens(), Reply::text("Fine.")];
    let rig = Rig::script(Database::sqlite(), script).await;
    for message in ["1", "2", "3", "4"] {
        rig.say(message).await;
    }
    let letters = rig.letters(4).await;
    for (letter, words) in
        letters.iter().zip(["without an answer", "declined", "Once upon\n\nThe answer was cut off", "Fine."])
    {
        assert!(letter.contains(words), "{letter}");
    }
}

#[tokio::test]
async fn reasoning_is_replayed_until_the_instructions_change() {
    let thought = |text| Reply::reasoning("Hmm.").and_text(text);
    let rig = Rig::script(Database::sqlite(), [thought("a"), thought("b"), thought("c"), thought("d")]).await;
    for message in ["1", "2", "3", "4"] {
        if message == "3" {
            rig.engine.install(rig.world.app("shop").with_instructions("Be brief."));
        }
        rig.say(message).await.finished().await;
    }
    let replayed = rig.model.requests().into_iter().map(|request| request.body.to_string().matches("Hmm.").count());
    assert_eq!(replayed.collect::<Vec<_>>(), [0, 1, 0, 1]);
}
