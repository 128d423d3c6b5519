//! Slack conversations across `kill -9`, and across nodes.

use std::time::Instant;

use serde_json::{Value, json};
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    platform::Moment,
    sink::Sink,
};

use super::{
    echo,
    slack::{Team, ts},
};
use crate::support::{notes, notes_with};

fn mail() -> Value {
    json!({"to": "ada@example.test", "body": "Hello"})
}

/// Asks for the same send a second time, whatever it was told about the first.
async fn stubborn(gate: &Gate) -> FakeModel {
    let gate = gate.clone();
    FakeModel::start(move |request| match request.results().len() {
        0 => Reply::call("send-email", mail()),
        1 => Reply::call("send-email", mail()).hold(&gate),
        _ => Reply::text("Sent."),
    })
    .await
}

/// Kills the server in the middle of a send, which leaves the run asking what became of it.
pub(super) async fn in_doubt(database: &Database, sink: &Sink, ask: impl AsyncFnOnce(&Team)) -> (Team, FakeModel) {
    let gate = Gate::new();
    let model = stubborn(&gate).await;
    let mut team = Team::open(notes_with(database, &model, sink), &model).await;
    sink.hold(true);
    ask(&team).await;
    sink.wait_for(1).await;
    team.server.kill().await;
    sink.hold(false);
    gate.open();
    team.server.start().await;
    team.fake.wait_for_text("can't tell whether").await;
    (team, model)
}

on_both_databases! {
    async fn a_crash_after_a_send_gives_one_mail_and_one_reply(database) {
        let (gate, sink) = (Gate::new(), Sink::start().await);
        let model = stubborn(&gate).await;
        let mut team = Team::open(notes_with(&database, &model, &sink), &model).await;
        team.dm("mail Ada").await;
        gate.reached().await;
        team.server.kill().await;
        gate.open();

        let restart = Instant::now();
        team.server.start().await;
        team.fake.wait_for_posts(1).await;
        println!("the reply came {:?} after the restart began", restart.elapsed());
        assert_eq!(team.fake.texts(), ["Sent."]);
        assert_eq!(sink.received(), [mail()]);
    }

    async fn a_question_asked_in_slack_is_answered_there_by_its_words(database) {
        let sink = Sink::start().await;
        let (team, _model) = in_doubt(&database, &sink, async |team| team.dm("mail Ada").await).await;
        team.dm("It happened.").await;
        team.fake.wait_for_text("Sent.").await;
        assert_eq!((sink.received().len(), team.fake.posts().len()), (1, 2));
    }

    async fn in_a_channel_the_answer_needs_no_mention(database) {
        let (sink, mut thread) = (Sink::start().await, String::new());
        let ask = async |team: &Team| {
            let mention = team.fake.mention("U1", "C1", None, "mail Ada");
            thread = ts(&mention).into();
            team.send(&mention).await;
        };
        let (team, _model) = in_doubt(&database, &sink, ask).await;
        team.add_member().await;
        for (user, words) in [("U2", "skip"), ("U1", "run it")] {
            team.send(&team.fake.message(user, "C1", words, json!({"thread_ts": thread}))).await;
        }
        assert_eq!(team.fake.wait_for_text("Sent.").await.thread, Some(thread));
        assert_eq!((sink.received().len(), team.fake.posts().len()), (2, 2));
    }

    async fn a_crash_on_either_side_of_a_post_gives_one_post(database) {
        let (model, sink) = (echo().await, Sink::start().await);
        let mut team = Team::open(notes_with(&database, &model, &sink), &model).await;
        for (moment, text) in [(Moment::Before, "lost"), (Moment::After, "landed")] {
            let mut hold = team.fake.hold_next(moment);
            team.dm(text).await;
            hold.reached().await;
            team.server.kill().await;
            drop(hold);
            team.server.start().await;
            team.fake.wait_for_text(text).await;
        }
        team.dm("last").await;
        team.fake.wait_for_text("last").await;
        assert_eq!(team.fake.texts(), ["Re: lost", "Re: landed", "Re: last"]);
    }
}

#[tokio::test]
async fn a_crash_as_a_stream_starts_leaves_one_message() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("all of it").hold_after(1, &held)).await;
    let mut team = Team::open(notes(), &model).await;
    let mut hold = team.fake.hold_next(Moment::After);
    team.send(&team.fake.mention("U1", "C1", None, "go")).await;
    hold.reached().await;
    team.server.kill().await;
    gate.open();
    team.server.start().await;
    team.fake.wait_for_posts(1).await;
    assert_eq!(team.fake.texts(), ["all of it"]);
}

#[tokio::test]
async fn two_nodes_answer_once_and_in_order_and_one_takes_over_from_the_other() {
    let (database, model, sink) = (Database::postgres().await, echo().await, Sink::start().await);
    let node = || notes_with(&database, &model, &sink).with_env([("NODE_LEASE", "3")]);
    let mut team = Team::open(node(), &model).await;
    let mut hold = team.fake.hold_next(Moment::After);
    team.dm("0").await;
    hold.reached().await;

    let other = node().with_env(team.fake.env()).started().await;
    for number in 1..10 {
        let event = team.fake.direct_message("U1", &number.to_string());
        let (_, second) = tokio::join!(team.send(&event), team.fake.send(other.url(), &event));
        second.ok();
    }
    assert_eq!(team.fake.posts().len(), 1);
    team.server.kill().await;
    team.fake.wait_for_text("Re: 9").await;
    assert_eq!(team.fake.texts(), (0..10).map(|number| format!("Re: {number}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_post_that_is_slow_to_appear_after_a_crash_is_not_sent_again() {
    let model = echo().await;
    let mut team = Team::open(notes(), &model).await;
    let mut hold = team.fake.hold_next(Moment::Before);
    team.dm("slow").await;
    hold.reached().await;
    team.server.set_env("SLACK_POST_WAIT", "");
    team.server.crash_and_restart().await;
    team.fake.wait_for_call("conversations.history", 2).await;
    hold.release();
    team.ask("next").await;
    assert_eq!(team.fake.texts(), ["Re: slow", "Re: next"]);
}
