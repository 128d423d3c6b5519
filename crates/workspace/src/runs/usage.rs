//! Runs, latency and tokens over time, by app and by person.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Context, Result, first_id_at};
use switchboard_store::sql;

use super::DAY;

const HOUR: i64 = DAY / 24;
/// Beyond this many runs, latency comes from an even sample of them.
const TIMED: i64 = 10_000;
/// Apps, and people, in an answer.
const LISTED: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct GetUsage {
    /// How far back. One day is given by the hour.
    #[schemars(range(min = 1, max = 90))]
    days: u8,
    /// Minutes by which the reader's clock is ahead of UTC, so that days are theirs.
    #[serde(default)]
    utc_offset: i16,
}

/// A member's own, and for an admin everyone's.
#[derive(Serialize, JsonSchema)]
pub(super) struct Usage {
    total: Tally,
    /// Oldest first.
    periods: Vec<Period>,
    /// Those with the most tokens. A delegation counts as a run of the app that took it.
    apps: Vec<Share>,
    people: Vec<Share>,
}

#[derive(Serialize, JsonSchema)]
struct Period {
    start: i64,
    #[serde(flatten)]
    tally: Tally,
}

#[derive(Serialize, JsonSchema)]
struct Share {
    name: String,
    #[serde(flatten)]
    tally: Tally,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Tally {
    runs: i64,
    failed: i64,
    tokens: i64,
    /// Milliseconds from a message to its answer.
    median_latency: Option<i64>,
    p95_latency: Option<i64>,
    #[serde(skip)]
    latencies: Vec<i64>,
}

/// Which tallies a row belongs to.
#[derive(Deserialize)]
struct Place {
    period: usize,
    app: String,
    person: String,
    is_root: bool,
}

#[derive(Default)]
struct Tallies {
    total: Tally,
    periods: HashMap<usize, Tally>,
    apps: HashMap<String, Tally>,
    people: HashMap<String, Tally>,
}

pub(super) async fn get_usage(cx: Context, input: GetUsage) -> Result<Usage> {
    let (step, count) = if input.days == 1 { (HOUR, 24) } else { (DAY, i64::from(input.days)) };
    let (now, offset) = (jiff::Timestamp::now().as_millisecond(), i64::from(input.utc_offset) * 60_000);
    let start = ((now + offset) / step + 1 - count) * step - offset;
    let (reader, sees_all) = (cx.requester(), cx.requester().is_admin());
    let (first_id, mut tallies) = (first_id_at(start), Tallies::default());

    let query = "SELECT (created_at - $1) / $2, app, requester, parent_id IS NULL, COUNT(*),
                        COUNT(CASE WHEN status = 'failed' THEN 1 END), CAST(SUM(input_tokens + output_tokens) AS BIGINT)
                 FROM runs WHERE id >= $3 AND created_at >= $1 AND (requester = $4 OR $5) GROUP BY 1, 2, 3, 4";
    let sums = sql!(query, start, step, first_id, reader.id, sees_all).slow();
    for (place, runs, failed, tokens) in sums.all::<(Place, i64, i64, i64)>(cx.store()).await? {
        for (tally, counts) in tallies.at(place) {
            tally.tokens += tokens;
            if counts {
                (tally.runs, tally.failed) = (tally.runs + runs, tally.failed + failed);
            }
        }
    }

    let query = "SELECT (created_at - $1) / $2, app, requester, parent_id IS NULL, finished_at - created_at
                 FROM runs WHERE id >= $3 AND created_at >= $1 AND (requester = $4 OR $5)
                   AND status = 'done' AND kind <> 'call' AND finished_at % $6 = 0";
    let one_in = tallies.total.runs / TIMED + 1;
    let sample = sql!(query, start, step, first_id, reader.id, sees_all, one_in);
    for (place, latency) in sample.slow().all::<(Place, i64)>(cx.store()).await? {
        tallies.at(place).into_iter().filter(|(_, counts)| *counts).for_each(|(it, _)| it.latencies.push(latency));
    }

    let Tallies { total, mut periods, apps, people } = tallies;
    let mut people = largest(people);
    for person in &mut people {
        person.name = sql!("SELECT email FROM people WHERE id = $1", person.name).one(cx.store()).await?;
    }
    let periods = (0..count).map(|index| Period {
        start: start + index * step,
        tally: periods.remove(&(index as usize)).unwrap_or_default().summed_up(),
    });
    Ok(Usage { total: total.summed_up(), periods: periods.collect(), apps: largest(apps), people })
}

impl Tallies {
    /// Each tally that a run adds tokens to, and whether it counts there as a run.
    fn at(&mut self, Place { period, app, person, is_root }: Place) -> [(&mut Tally, bool); 4] {
        [
            (&mut self.total, is_root),
            (self.periods.entry(period).or_default(), is_root),
            (self.people.entry(person).or_default(), is_root),
            (self.apps.entry(app).or_default(), true),
        ]
    }
}

impl Tally {
    fn summed_up(mut self) -> Self {
        self.latencies.sort_unstable();
        let rank = |percent: usize| (self.latencies.len() * percent).div_ceil(100).checked_sub(1);
        [self.median_latency, self.p95_latency] = [50, 95].map(|percent| Some(self.latencies[rank(percent)?]));
        self
    }
}

fn largest(tallies: HashMap<String, Tally>) -> Vec<Share> {
    let mut shares: Vec<_> =
        tallies.into_iter().map(|(name, tally)| Share { name, tally: tally.summed_up() }).collect();
    shares.sort_by(|a, b| (b.tally.tokens, b.tally.runs, &a.name).cmp(&(a.tally.tokens, a.tally.runs, &b.name)));
    shares.truncate(LISTED);
    shares
}
