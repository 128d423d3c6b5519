//! One run. Its content is its requester's; an admin reads it only after an opening, which is audited like any write.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use switchboard_engine::{Context, Result, ledger};
use switchboard_store::sql;

use super::{
    ById, RunId,
    list::{self, Run},
    timeline::{self, Step},
};

const OPEN_FOR: Duration = Duration::from_hours(1);

#[derive(Serialize, JsonSchema)]
pub(super) struct Detail {
    run: Run,
    /// Left out of someone else's run, until `open-run`.
    timeline: Option<Vec<Step>>,
}

pub(super) async fn get_run(cx: Context, ById { id }: ById) -> Result<Detail> {
    let run = list::find(&cx, &id).await?;
    let timeline = match may_read(&cx, &run).await? {
        true => Some(timeline::fold(&ledger::read(cx.store(), &run.id, 0).await?, run.is_call)),
        false => None,
    };
    Ok(Detail { run, timeline })
}

async fn may_read(cx: &Context, run: &Run) -> Result<bool> {
    let query = "SELECT 1 FROM run_openings WHERE person = $1 AND run_id = $2 AND expires_at > {now}";
    Ok(run.requester == cx.requester().email
        || sql!(query, cx.requester().id, run.id).optional::<i64>(cx.store()).await?.is_some())
}

pub(super) async fn open_run(cx: Context, ById { id }: ById) -> Result<RunId> {
    let (run_id, person) = (list::find(&cx, &id).await?.id, &cx.requester().id);
    let mut tx = cx.tx().await?;
    sql!("DELETE FROM run_openings WHERE person = $1 AND expires_at < {now}", person).execute(&mut tx).await?;
    let query = "INSERT INTO run_openings (person, run_id, expires_at) VALUES ($1, $2, {now} + $3)
                 ON CONFLICT (person, run_id) DO UPDATE SET expires_at = {now} + $3";
    sql!(query, person, run_id, OPEN_FOR.as_millis() as i64).execute(&mut tx).await?;
    Ok(RunId { run_id })
}
