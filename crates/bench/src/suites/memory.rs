//! Whether memory stays small and flat.

use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::json;

use crate::{
    Bench,
    calls::{self, length, new_id},
    fakes::{STANDARD_ANSWER, Script},
    measure::{Cost, drive, during, ms, row},
    subject::Subject,
};

/// Of memory, during the mixed load.
const SAMPLES: u32 = 10;

pub(crate) async fn streams(bench: &Bench) {
    let (mut subject, count) = (Subject::started(bench).await, bench.options.streams);
    let message = bench.model.learn(Script::answer(&STANDARD_ANSWER).after_note().together(count));
    let turn = async |_| subject.owner.say(&new_id(), &message, &STANDARD_ANSWER).await;
    let cost = Cost::of(&subject, drive(0..count, count, turn)).await;
    let (peak, detail) = (subject.peak_megabytes(), format!("None failed; {} of CPU each", ms(cost.cpu)));
    row(format_args!("{count} turns streaming at once, peak memory"), format_args!("{peak:.1} MB"), detail);
    subject.stop().await;
}

/// Each run is a request to turn the approval policy off, which the policy makes wait for an admin.
pub(crate) async fn waiting(bench: &Bench) {
    let (mut subject, count) = (Subject::started(bench).await, bench.options.waiting);
    subject.owner.action("set-dispatch-approval-policy", json!({"enabled": true})).await;
    subject.restart().await;
    idle(bench, &subject, "No run waiting").await;

    let ask = async |_| {
        let request = subject.owner.request(Method::POST, "/actions/set-dispatch-approval-policy");
        calls::body(request.json(&json!({"enabled": false})), 202).await;
    };
    Cost::of(&subject, drive(0..count, bench.options.clients, ask)).await.print("A call that waits for approval");
    idle(bench, &subject, &format!("{count} runs waiting")).await;
    subject.restart().await;
    idle(bench, &subject, &format!("{count} runs waiting, after a restart")).await;

    let waiting = subject.database.connect().await.number("SELECT COUNT(*) FROM runs WHERE status = 'waiting'").await;
    assert_eq!(waiting, count as u64, "runs that wait");
    subject.stop().await;
}

async fn idle(bench: &Bench, subject: &Subject, what: &str) {
    tokio::time::sleep(bench.span()).await;
    let cpu = || subject.cpu() + subject.database.cpu();
    let (before, began) = (cpu(), Instant::now());
    tokio::time::sleep(10 * bench.span()).await;
    let share = 100.0 * cpu().saturating_sub(before).div_duration_f64(began.elapsed());
    row(
        format_args!("{what}, memory"),
        format_args!("{:.1} MB", subject.megabytes()),
        format_args!("Idle CPU {share:.2}% of a core"),
    );
}

pub(crate) async fn mixed(bench: &Bench) {
    let mut subject = Subject::started(bench).await;
    let (owner, token) = (&subject.owner, subject.owner.access_token().await);
    owner.fill_notes().await;
    owner.standard_turn().await;
    let call = async |index: usize| match index % 16 {
        0..3 => owner.standard_turn().await,
        3 => _ = bench.slack.standard_turn(owner).await,
        4..8 => owner.list_notes().await,
        8..10 => owner.add_note().await,
        10..13 => owner.list_notes_over_mcp(&token).await,
        13 => assert!(length(&owner.get("/agent-chat/threads").await["threads"]) > 0),
        14 => assert!(length(&owner.action("search-threads", json!({"query": "milk"})).await["threads"]) > 0),
        _ => assert!(length(&owner.action("list-runs", json!({})).await["runs"]) > 0),
    };
    let span = Duration::from_secs_f64(60.0 * bench.options.minutes) / SAMPLES;
    for sample in 1..=SAMPLES {
        let cost = Cost::of(&subject, drive(during(span), bench.options.clients, &call)).await;
        let what = format!("Mixed load, memory after {:.0?}", span * sample);
        row(
            what,
            format_args!("{:.1} MB", subject.megabytes()),
            format_args!("{} of CPU a request; {cost}", ms(cost.cpu)),
        );
    }
    subject.stop().await;
}
