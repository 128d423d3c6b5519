//! What an evaluation made of a run. A low score makes the run a candidate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Result, scrub, text};
use switchboard_store::{Store, sql};

const LOW: f64 = 0.5;
const SCORES_OF_A_RUN: i64 = 50;

pub(super) fn action() -> Action {
    Action::transactional("record-run-score", "Records an evaluation of your run or, for an admin, of anyone's", record)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Score {
    pub(super) run_id: String,
    /// What was measured. A later score of the same name replaces this one.
    #[schemars(length(min = 1, max = 100))]
    pub(super) name: String,
    /// From 0, the worst, to 1. A verdict is one or the other.
    #[schemars(range(min = 0, max = 1))]
    pub(super) score: f64,
    #[serde(default)]
    #[schemars(length(max = 4000))]
    pub(super) comment: String,
}

async fn record(cx: Context, score: Score) -> Result<Score> {
    let (mut tx, person) = (cx.tx().await?, cx.requester());
    let query = "SELECT (SELECT COUNT(*) FROM run_scores WHERE run_id = $1 AND name <> $4) FROM runs
                 WHERE id = $1 AND kind = 'turn' AND (requester = $2 OR $3)";
    match sql!(query, score.run_id, person.id, person.is_admin(), score.name).optional(&mut tx).await? {
        None => return Err(Error::not_found(format!("you have no run {:?} that began with a message", score.run_id))),
        Some(SCORES_OF_A_RUN..) => return Err(Error::too_large(format!("a run can have {SCORES_OF_A_RUN} scores"))),
        Some(_) => {}
    }
    let comment = text::one_line(&scrub::text(&score.comment), usize::MAX);
    let query = "INSERT INTO run_scores (run_id, name, score, comment) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (run_id, name) DO UPDATE SET score = $3, comment = $4";
    sql!(query, score.run_id, score.name, score.score, comment).execute(&mut tx).await?;
    Ok(score)
}

/// The low scores of a person's runs from the id `first` on, the lowest first.
pub(super) async fn low(store: &Store, person: &str, first: &str) -> Result<Vec<Score>> {
    let query = "SELECT s.run_id, s.name, s.score, s.comment FROM run_scores s CROSS JOIN runs r
                 WHERE r.id = s.run_id AND s.run_id >= $2 AND r.requester = $1 AND s.score < $3 ORDER BY s.score, s.name";
    Ok(sql!(query, person, first, LOW).slow().all(store).await?)
}
