//! Repeats a call, and prints what it cost as a row of a Markdown table.

use std::{
    fmt::{self, Display},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};

use crate::{process, subject::Subject};

pub(crate) fn heading() {
    println!("| Measure | Figure | Detail |\n|---|---|---|");
}

pub(crate) fn row(measure: impl Display, figure: impl Display, detail: impl Display) {
    println!("| {measure} | {figure} | {detail} |");
}

/// In milliseconds, to three figures.
pub(crate) fn ms(time: Duration) -> String {
    let ms = time.as_secs_f64() * 1e3;
    let decimals = [100.0, 10.0, 1.0, 0.1].iter().filter(|&&bound| ms < bound).count();
    format!("{ms:.decimals$} ms")
}

pub(crate) fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort_unstable();
    times[times.len() * percent / 100]
}

/// Makes each call, `clients` at a time, and returns how long each took.
pub(crate) async fn drive(
    calls: impl Iterator<Item = usize>,
    clients: usize,
    call: impl AsyncFn(usize),
) -> Vec<Duration> {
    let timed = async |index| {
        let began = Instant::now();
        call(index).await;
        began.elapsed()
    };
    stream::iter(calls).map(timed).buffer_unordered(clients).collect().await
}

/// Counts up until `span` has passed, and at least once.
pub(crate) fn during(span: Duration) -> impl Iterator<Item = usize> {
    let end = Instant::now() + span;
    (0..).take_while(move |&index| index == 0 || Instant::now() < end)
}

/// What a load cost.
pub(crate) struct Cost {
    /// For each call: the server's, with PostgreSQL's.
    pub(crate) cpu: Duration,
    pub(crate) p50: Duration,
    p99: Duration,
    postgres_cpu: Duration,
    driver_cpu: Duration,
    per_second: f64,
}

impl Cost {
    pub(crate) async fn of(subject: &Subject, load: impl Future<Output = Vec<Duration>>) -> Self {
        let clocks = || [subject.cpu(), subject.database.cpu(), process::own_cpu()];
        let (before, began) = (clocks(), Instant::now());
        let mut waits = load.await;
        let (elapsed, after) = (began.elapsed(), clocks());
        let [server_cpu, postgres_cpu, driver_cpu] =
            [0, 1, 2].map(|clock| after[clock].saturating_sub(before[clock]) / waits.len() as u32);
        Self {
            cpu: server_cpu + postgres_cpu,
            p50: percentile(&mut waits, 50),
            p99: percentile(&mut waits, 99),
            postgres_cpu,
            driver_cpu,
            per_second: waits.len() as f64 / elapsed.as_secs_f64(),
        }
    }

    /// After a tenth as many calls to warm up.
    pub(crate) async fn counted(subject: &Subject, count: usize, clients: usize, call: impl AsyncFn(usize)) -> Self {
        drive(count..count + count / 10, clients, &call).await;
        Self::of(subject, drive(0..count, clients, &call)).await
    }

    /// From one client, after one call to warm up.
    pub(crate) async fn repeated(subject: &Subject, span: Duration, call: impl AsyncFn(usize)) -> Self {
        call(0).await;
        Self::of(subject, drive(during(span).map(|index| index + 1), 1, &call)).await
    }

    pub(crate) fn print(&self, what: &str) {
        row(format_args!("{what}, CPU"), ms(self.cpu), self);
    }
}

impl Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.postgres_cpu.is_zero() {
            write!(out, "{} of it PostgreSQL's; ", ms(self.postgres_cpu))?;
        }
        let [p50, p99, driver] = [self.p50, self.p99, self.driver_cpu].map(ms);
        write!(out, "{:.0} a second; p50 {p50}, p99 {p99}; driver and fakes {driver}", self.per_second)
    }
}
