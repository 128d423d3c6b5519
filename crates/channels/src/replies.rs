//! What became of a run's replies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Result};
use switchboard_store::sql;

use crate::outbox::State;

/// `list-run-replies`, for a run's requester and for admins. It gives no text: that is in the run's timeline.
pub fn replies_action() -> Action {
    Action::read("list-run-replies", "Lists what a run sent to a platform, and whether it arrived", list).hidden()
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OfRun {
    run_id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Reply {
    id: i64,
    platform: String,
    is_question: bool,
    status: State,
    error: Option<String>,
    queued_at: i64,
}

#[derive(Serialize, JsonSchema)]
struct Replies {
    replies: Vec<Reply>,
}

async fn list(cx: Context, OfRun { run_id }: OfRun) -> Result<Replies> {
    let query = "SELECT o.id, o.platform, o.question_id IS NOT NULL, o.state, o.error, o.queued_at
                 FROM outbox o JOIN runs r ON r.id = o.run_id
                 WHERE o.run_id = $1 AND NOT o.is_draft AND (r.requester = $2 OR $3) ORDER BY o.id";
    let reader = cx.requester();
    Ok(Replies { replies: sql!(query, run_id, reader.id, reader.is_admin()).all(cx.store()).await? })
}
