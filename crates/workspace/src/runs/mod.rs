//! What a person can do about a run. None of it is a tool: a model can ask, but never decide.

mod questions;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Result};

pub(crate) fn actions() -> Vec<Action> {
    let control = [
        Action::transactional("stop-run", "Stops a run. A write in flight finishes first", stop_run),
        Action::transactional("retry-run", "Runs a message again, without repeating what was done", retry_run),
    ];
    control.into_iter().chain(questions::actions()).map(Action::hidden).collect()
}

#[derive(Deserialize, JsonSchema)]
struct ById {
    id: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RunId {
    run_id: String,
}

async fn stop_run(cx: Context, input: ById) -> Result<RunId> {
    cx.engine().stop(&mut *cx.tx().await?, cx.requester(), &input.id).await?;
    Ok(RunId { run_id: input.id })
}

async fn retry_run(cx: Context, input: ById) -> Result<RunId> {
    let submitted = cx.engine().retry(&mut *cx.tx().await?, cx.requester(), &input.id).await?;
    Ok(RunId { run_id: submitted.run_id })
}
