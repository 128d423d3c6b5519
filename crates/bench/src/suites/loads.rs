//! The loads that peers are compared on.

use std::{cell::RefCell, time::Duration};

use crate::{
    Bench,
    measure::{Cost, ms, percentile, row},
    subject::Subject,
};

const STARTS: usize = 7;

/// The median of several.
pub(super) async fn time_to_start(subject: &mut Subject) -> Duration {
    let mut times = Vec::new();
    for _ in 0..STARTS {
        times.push(subject.restart().await);
    }
    percentile(&mut times, 50)
}

pub(crate) async fn start(bench: &Bench) {
    let mut subject = Subject::started(bench).await;
    row("Start to first answer", ms(time_to_start(&mut subject).await), format_args!("The median of {STARTS}"));
    tokio::time::sleep(bench.span()).await;
    let postgres = subject.database.megabytes_in_memory().map(|it| format!("PostgreSQL has {it:.0} MB more"));
    row("Idle memory", format_args!("{:.1} MB", subject.megabytes()), postgres.unwrap_or_default());
    subject.stop().await;
}

pub(crate) async fn turn(bench: &Bench) {
    let (mut subject, count) = (Subject::started(bench).await, bench.options.count);
    // A peer makes its tables on first use.
    subject.owner.standard_turn().await;
    let before = subject.database.bytes().await;
    let cost = Cost::counted(&subject, count, bench.options.clients, async |_| subject.owner.standard_turn().await);
    cost.await.print("Standard turn");
    let stored = (subject.database.bytes().await - before) as f64 / (count + count / 10) as f64;
    row("Stored for a turn", format_args!("{:.2} KB", stored / 1e3), "Tables and indexes");
    subject.stop().await;
}

pub(crate) async fn read(bench: &Bench) {
    action(bench, "Read action", Subject::started(bench).await, async |subject| subject.owner.list_notes().await).await;
}

pub(crate) async fn write(bench: &Bench) {
    action(bench, "Write action", Subject::started(bench).await, async |subject| subject.owner.add_note().await).await;
}

pub(crate) async fn mcp(bench: &Bench) {
    let subject = Subject::started(bench).await;
    let token = match &bench.options.token {
        Some(token) => token.clone(),
        None => subject.owner.access_token().await,
    };
    action(bench, "MCP call", subject, async |subject| subject.owner.list_notes_over_mcp(&token).await).await;
}

async fn action(bench: &Bench, what: &str, mut subject: Subject, call: impl AsyncFn(&Subject)) {
    subject.owner.fill_notes().await;
    let cost = Cost::counted(&subject, 10 * bench.options.count, bench.options.clients, async |_| call(&subject).await);
    cost.await.print(what);
    subject.stop().await;
}

pub(crate) async fn slack(bench: &Bench) {
    let (mut subject, count, waits) = (Subject::started(bench).await, bench.options.count, RefCell::new(Vec::new()));
    let ask = async |index| {
        let acknowledged = bench.slack.standard_turn(&subject.owner).await;
        waits.borrow_mut().extend((index < count).then_some(acknowledged));
    };
    Cost::counted(&subject, count, bench.options.clients, ask).await.print("Slack event to reply");
    let [p50, p99] = [50, 99].map(|percent| ms(percentile(&mut waits.borrow_mut(), percent)));
    row("Slack acknowledgement, p99", p99, format_args!("p50 {p50}"));
    subject.stop().await;
}
