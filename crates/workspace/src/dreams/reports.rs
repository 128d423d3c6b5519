//! Starting a pass, and reading what it made. A report is its own person's: it tells of their private threads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, NoInput, Paging, Result, Status};
use switchboard_store::{Json, sql};

use super::{
    ById, ROUTINE,
    proposals::{self, ListedProposal},
    settings::DreamSettings,
};

pub(super) fn actions() -> Vec<Action> {
    vec![
        Action::transactional("create-dream-report", "Starts a dream pass over your runs. It only proposes", create),
        Action::read("list-dreams", "Lists your dream passes, newest first", list),
        Action::read("get-dream", "Shows a pass's progress, report and proposals", get),
    ]
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    Gathering,
    Drawing,
    Replaying,
    Finished,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    /// Runs that were looked at.
    pub(super) scanned: usize,
    /// Candidates that the model read.
    pub(super) read: usize,
    pub(super) model: Option<String>,
    pub(super) left_out: Vec<String>,
    /// Lessons that are not new.
    pub(super) skipped: Vec<Remark>,
    /// Output that failed a check.
    pub(super) dropped: Vec<Remark>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Remark {
    pub(super) lesson: String,
    pub(super) cause: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Dream {
    /// Also its run's id, which `stop-run` takes.
    id: String,
    status: Status,
    stage: Stage,
    error: Option<String>,
    /// `job`, if the schedule began it.
    surface: String,
    tokens: i64,
    proposed: i64,
    pending: i64,
    created_at: i64,
    finished_at: Option<i64>,
}

/// A query for [`Dream`], and for more columns after it.
macro_rules! dreams {
    ($more:literal, $condition:literal) => {
        concat!(
            "SELECT d.id, r.status, d.stage, r.error, r.surface, r.input_tokens + r.output_tokens,
                    (SELECT COUNT(*) FROM dream_proposals WHERE dream_id = d.id),
                    (SELECT COUNT(*) FROM dream_proposals WHERE dream_id = d.id AND status = 'pending'),
                    d.created_at, r.finished_at",
            $more,
            " FROM dreams d JOIN runs r ON r.id = d.id WHERE d.person = $1 AND ",
            $condition
        )
    };
}

#[derive(Serialize, JsonSchema)]
struct Started {
    id: String,
}

async fn create(cx: Context, _: NoInput) -> Result<Started> {
    let mut tx = cx.tx().await?;
    Ok(Started { id: cx.engine().start_routine(&mut tx, ROUTINE, cx.app(), cx.requester(), cx.surface()).await? })
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Page {
    dreams: Vec<Dream>,
    next_cursor: Option<String>,
}

async fn list(cx: Context, paging: Paging) -> Result<Page> {
    let (before, id) = paging.before()?;
    let query = dreams!("", "(d.created_at, d.id) < ($2, $3) ORDER BY d.created_at DESC, d.id DESC LIMIT $4");
    let mut dreams: Vec<Dream> = sql!(query, cx.requester().id, before, id, paging.rows()).all(cx.store()).await?;
    let next_cursor = paging.cut(&mut dreams, |last| (last.created_at, &last.id));
    Ok(Page { dreams, next_cursor })
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Detail {
    #[serde(flatten)]
    dream: Dream,
    token_budget: u32,
    replays: i64,
    replays_done: i64,
    report: Report,
    proposals: Vec<ListedProposal>,
}

async fn get(cx: Context, ById { id }: ById) -> Result<Detail> {
    let query = dreams!(", d.settings, d.report", "d.id = $2");
    let row = sql!(query, cx.requester().id, id).optional::<(Dream, Json<DreamSettings>, _)>(cx.store()).await?;
    let (dream, Json(settings), Json(report)) =
        row.ok_or_else(|| Error::not_found(format!("you have no dream {id:?}")))?;
    let query = "SELECT COUNT(*), COUNT(d.result) FROM dream_replays d JOIN dream_proposals p ON p.id = d.proposal_id
                 WHERE p.dream_id = $1";
    let (replays, replays_done) = sql!(query, id).one(cx.store()).await?;
    let proposals = proposals::of_dream(&cx, &id).await?;
    Ok(Detail { dream, token_budget: settings.token_budget, replays, replays_done, report, proposals })
}
