//! What this process has done, and the queries that say how the whole database stands.

use std::{collections::HashSet, sync::OnceLock, time::Duration};

use parking_lot::RwLock;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};
use switchboard_model::Usage;

use super::OTHER;
use crate::queue::Run;

/// Seconds, from a cached answer to a run that waited for a person.
const BUCKETS: [f64; 13] = [0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 600.0, 3_600.0];

static METRICS: OnceLock<Metrics> = OnceLock::new();

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(super) struct Metrics {
    runs: Family<Labels<3>, Counter>,
    run_seconds: Family<Labels<1>, Histogram>,
    interruptions: Counter,
    calls: Family<Labels<3>, Counter>,
    unknown_outcomes: Counter,
    responses: Family<Labels<2>, Counter>,
    response_seconds: Family<Labels<1>, Histogram>,
    first_chunk_seconds: Family<Labels<1>, Histogram>,
    tokens: Family<Labels<2>, Counter>,
    names: Names<1_000>,
    /// Apart from the rest, since any member's profile can name one.
    models: Names<50>,
}

/// A figure that is read from the database at each scrape, and so is the same on every node.
pub struct Gauge {
    /// Its name, without the prefix.
    pub name: &'static str,
    /// What it is.
    pub help: &'static str,
    /// Gives one integer or null: a count, or milliseconds if the name ends in `_seconds`. It must read only an index of
    /// what is unfinished, and no more than 100,000 rows of that.
    pub query: &'static str,
}

/// The engine's gauges.
pub const GAUGES: &[Gauge] = &[
    Gauge {
        name: "queue_depth",
        help: "Runs that are due and that no node has taken",
        query: "SELECT COUNT(*) FROM (SELECT 1 FROM runs WHERE wake_at <= {now} ORDER BY wake_at LIMIT 100000) due",
    },
    Gauge {
        name: "queue_age_seconds",
        help: "How long the oldest of those has been due",
        query: "SELECT {now} - MIN(wake_at) FROM runs WHERE wake_at <= {now}",
    },
    Gauge {
        name: "runs_active",
        help: "Runs that a node is working on",
        query: "SELECT COUNT(*) FROM (SELECT 1 FROM runs WHERE node IS NOT NULL ORDER BY node LIMIT 100000) active",
    },
    Gauge {
        name: "open_approvals",
        help: "Calls that wait for approval",
        query: "SELECT COUNT(CASE WHEN kind = 'approval' THEN 1 END)
                FROM (SELECT kind FROM questions WHERE answer IS NULL ORDER BY thread_id LIMIT 100000) unanswered",
    },
    Gauge {
        name: "open_unknown_outcomes",
        help: "Writes of unknown outcome that nobody has settled",
        query: "SELECT COUNT(CASE WHEN kind = 'outcome' THEN 1 END)
                FROM (SELECT kind FROM questions WHERE answer IS NULL ORDER BY thread_id LIMIT 100000) unanswered",
    },
    Gauge { name: "nodes", help: "Server processes on this database", query: "SELECT COUNT(*) FROM nodes" },
];

/// Starts counting, and adds the counts to `registry`.
pub fn register_metrics(registry: &mut Registry) {
    let timings = || Family::<_, Histogram>::new_with_constructor(|| Histogram::new(BUCKETS));
    let it = METRICS.get_or_init(|| Metrics {
        runs: Family::default(),
        run_seconds: timings(),
        interruptions: Counter::default(),
        calls: Family::default(),
        unknown_outcomes: Counter::default(),
        responses: Family::default(),
        response_seconds: timings(),
        first_chunk_seconds: timings(),
        tokens: Family::default(),
        names: Names::default(),
        models: Names::default(),
    });
    registry.register("runs", "Runs that ended", it.runs.clone());
    registry.register("run_duration_seconds", "From a request to the end of its run", it.run_seconds.clone());
    registry.register("run_interruptions", "Times that those runs broke off and resumed", it.interruptions.clone());
    registry.register("calls", "Calls of actions that ended", it.calls.clone());
    registry.register("unknown_outcomes", "Writes that may or may not have happened", it.unknown_outcomes.clone());
    registry.register("model_requests", "Requests to models", it.responses.clone());
    registry.register("model_duration_seconds", "The time that a whole response took", it.response_seconds.clone());
    registry.register("model_first_chunk_seconds", "The wait for a response to begin", it.first_chunk_seconds.clone());
    registry.register("model_tokens", "Tokens used, of which cached ones are also input", it.tokens.clone());
}

pub(super) fn get() -> Option<&'static Metrics> {
    METRICS.get()
}

impl Metrics {
    pub(super) fn count_run(&self, run: &Run, outcome: &'static str, seconds: f64, interruptions: usize) {
        let (app, surface) = (("app", self.names.of(&run.app)), ("surface", self.names.of(&run.surface)));
        self.runs.get_or_create(&[app, surface, ("outcome", outcome)]).inc();
        self.run_seconds.get_or_create(&[app]).observe(seconds);
        self.interruptions.inc_by(interruptions as u64);
    }

    pub(super) fn count_call(&self, app: &str, action: &str, outcome: &'static str) {
        let labels = [("app", self.names.of(app)), ("action", self.names.of(action)), ("outcome", outcome)];
        self.calls.get_or_create(&labels).inc();
        if outcome == "unknown" {
            self.unknown_outcomes.inc();
        }
    }

    pub(super) fn count_response(
        &self,
        model: &str,
        ending: Result<Usage, &'static str>,
        took: Duration,
        first_chunk: Option<Duration>,
    ) {
        let model = ("model", self.models.of(model));
        self.responses.get_or_create(&[model, ("outcome", ending.err().unwrap_or("succeeded"))]).inc();
        let Ok(usage) = ending else { return };
        self.response_seconds.get_or_create(&[model]).observe(took.as_secs_f64());
        self.first_chunk_seconds.get_or_create(&[model]).observe(first_chunk.unwrap_or(took).as_secs_f64());
        for (kind, tokens) in [("input", usage.input), ("cached", usage.cached), ("output", usage.output)] {
            self.tokens.get_or_create(&[model, ("type", kind)]).inc_by(tokens);
        }
    }
}

/// The values that labels may take: the first `LIMIT` that are seen.
#[derive(Default)]
struct Names<const LIMIT: usize>(RwLock<HashSet<&'static str>>);

impl<const LIMIT: usize> Names<LIMIT> {
    fn of(&self, name: &str) -> &'static str {
        if let Some(known) = self.0.read().get(name) {
            return known;
        }
        let mut names = self.0.write();
        if names.len() < LIMIT && name.len() <= 200 && !names.contains(name) {
            names.insert(name.to_owned().leak());
        }
        names.get(name).copied().unwrap_or(OTHER)
    }
}

#[cfg(test)]
mod tests {
    use super::Names;

    #[test]
    fn names_beyond_the_limit_share_one_label() {
        let names = Names::<2>::default();
        assert_eq!(["a", "b", "c", "a"].map(|name| names.of(name)), ["a", "b", "other", "a"]);
    }
}
