//! What became of runs' replies: a member's own, and for an admin everyone's. Their text is in each run's timeline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Paging, Result};
use switchboard_store::sql;

use crate::outbox::State;

/// `list-run-replies`.
pub fn replies_action() -> Action {
    Action::read("list-run-replies", "Lists what runs sent to platforms, and whether it arrived", list).hidden()
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListReplies {
    /// Without it, the replies of any run that failed or may have.
    run_id: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Reply {
    id: i64,
    run_id: String,
    /// Their address.
    requester: String,
    platform: String,
    is_question: bool,
    status: State,
    error: Option<String>,
    queued_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Replies {
    replies: Vec<Reply>,
    next_cursor: Option<String>,
}

/// Each condition has an index of its own.
macro_rules! replies_where {
    ($condition:literal) => {
        concat!(
            "SELECT o.id, o.run_id, p.email, o.platform, o.question_id IS NOT NULL, o.state, o.error, o.queued_at
             FROM outbox o JOIN runs r ON r.id = o.run_id JOIN people p ON p.id = r.requester
             WHERE NOT o.is_draft AND (r.requester = $1 OR $2) AND o.id < $3 AND ",
            $condition,
            " ORDER BY o.id DESC LIMIT $4"
        )
    };
}

async fn list(cx: Context, ListReplies { run_id, paging }: ListReplies) -> Result<Replies> {
    let (id, sees_all) = (&cx.requester().id, cx.requester().is_admin());
    let (before, rows) = (paging.before()?.0, paging.rows());
    let undelivered = replies_where!("o.error IS NOT NULL AND o.state IN ('failed', 'unknown')");
    let query = match &run_id {
        Some(_) => sql!(replies_where!("o.run_id = $5"), id, sees_all, before, rows, run_id),
        None => sql!(undelivered, id, sees_all, before, rows),
    };
    let mut replies: Vec<Reply> = query.all(cx.store()).await?;
    let next_cursor = paging.cut(&mut replies, |last| (last.id, ""));
    Ok(Replies { replies, next_cursor })
}
