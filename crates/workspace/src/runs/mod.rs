//! Finding runs, reading them, and what a person can do about one. None of it is a tool: a model can ask, but never decide.

mod detail;
mod list;
mod questions;
mod timeline;
mod usage;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Result, Role};
use switchboard_store::Schema;

pub(crate) const SCHEMA: Schema = Schema { name: "runs", migrations: &[include_str!("001.sql")] };

/// In milliseconds.
pub(crate) const DAY: i64 = 24 * 60 * 60 * 1000;

pub(crate) fn actions() -> Vec<Action> {
    let control = [
        Action::transactional("stop-run", "Stops a run. A write in flight finishes first", stop_run),
        Action::transactional("retry-run", "Runs a message again, without repeating what was done", retry_run),
    ];
    control.into_iter().chain(questions::actions()).map(Action::hidden).collect()
}

pub(crate) fn console_actions() -> Vec<Action> {
    let open = "Lets you read someone else's run for an hour. The audit log shows it";
    vec![
        Action::read("list-runs", "Finds runs: your own, and for an admin everyone's", list::list_runs),
        Action::read("get-run", "Gives a run, and its timeline if you may read that", detail::get_run),
        Action::transactional("open-run", open, detail::open_run).require(Role::Admin),
        Action::read("get-usage", "Counts runs, latency and tokens by day, app and person", usage::get_usage),
    ]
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
