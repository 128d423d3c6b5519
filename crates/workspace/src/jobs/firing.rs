//! A firing is one commit, which queues the run and moves the job's next time on. So it happens once, on one node.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Engine, Error, Person, Result, Turn};
use switchboard_store::{Json, Tx, sql};

use super::{JobFile, SURFACE};
use crate::resources::Resources;

/// The longest sleep, since the clock may be set, or another node may save a job and then die.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);
/// When another node holds the row that is due.
const SHORTEST_SLEEP: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
pub(super) struct Job {
    id: String,
    path: String,
    pub(super) app: String,
    creator: String,
    content: String,
    last_run: Option<String>,
    reach: Option<Json<Vec<String>>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Started {
    run_id: String,
    /// A routine has none.
    thread_id: Option<String>,
}

/// Fires jobs as they fall due, until the engine closes.
pub async fn keep_firing(engine: Engine, resources: Resources) {
    let mut edits = resources.revision().watch();
    loop {
        let sleep = fire_next(&engine).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot fire jobs");
            LONGEST_SLEEP
        });
        tokio::select! {
            biased;
            () = engine.closed() => return,
            _ = tokio::time::timeout(sleep, edits.changed()) => {}
        }
    }
}

/// Fires every job that is due now.
pub async fn fire_due(engine: &Engine) -> Result<()> {
    while fire_next(engine).await?.is_zero() {}
    Ok(())
}

/// Fires one job if any is due, and returns how long there is nothing to do.
async fn fire_next(engine: &Engine) -> Result<Duration> {
    let query = "SELECT next_at - {now} FROM jobs WHERE next_at IS NOT NULL ORDER BY next_at LIMIT 1";
    if let wait @ 1.. = sql!(query).optional(engine.store()).await?.unwrap_or(i64::MAX) {
        return Ok(LONGEST_SLEEP.min(Duration::from_millis(wait as u64)));
    }
    let mut tx = engine.store().begin().await?;
    let query = "SELECT id, path, app, creator, content, last_run, reach, {now} FROM jobs WHERE next_at <= {now}
                 ORDER BY next_at LIMIT 1 {skip_locked}";
    let Some((job, now)) = sql!(query).optional::<(Job, i64)>(&mut tx).await? else { return Ok(SHORTEST_SLEEP) };
    let problem = match job.fire(engine, &mut tx).await {
        Err(error) if !error.is_refusal() => return Err(error),
        fired => fired.err().map(|refusal| format!("A firing was skipped: {refusal}")),
    };
    move_on(&mut tx, &job.id, &job.content, now, problem.as_deref()).await?;
    tx.commit().await?;
    Ok(Duration::ZERO)
}

/// Sets a job's next time. Counting from `now` makes one catch-up of all the firings that were missed.
pub(super) async fn move_on(tx: &mut Tx, id: &str, content: &str, now: i64, problem: Option<&str>) -> Result<()> {
    let next_at = JobFile::parse(content).ok().and_then(|file| file.schedule.next_after(now));
    let query = "UPDATE jobs SET next_at = $2, fired_at = $3, problem = $4 WHERE id = $1";
    sql!(query, id, next_at, now, problem).execute(tx).await?;
    Ok(())
}

impl Job {
    /// The job, kept to `limit` as well as to its own.
    pub(super) fn within(self, limit: Option<&[String]>) -> Self {
        let Some(limit) = limit else { return self };
        let both = limit.iter().filter(|app| self.reach.as_ref().is_none_or(|Json(own)| own.contains(app)));
        Self { reach: Some(Json(both.cloned().collect())), ..self }
    }

    /// Queues a run. The caller has locked the job's row.
    pub(super) async fn fire(&self, engine: &Engine, tx: &mut Tx) -> Result<Started> {
        let creator = Person::active(&mut *tx, &self.creator).await?;
        let creator = creator.ok_or_else(|| Error::conflict("the job's creator was deactivated"))?;
        // A Retry is a new run in the same thread.
        let query = "SELECT 1 FROM runs WHERE finished_at IS NULL AND surface = $2
                     AND thread_id = (SELECT thread_id FROM runs WHERE id = $1)";
        if sql!(query, self.last_run, SURFACE).optional::<i64>(&mut *tx).await?.is_some() {
            return Err(Error::conflict("the job's last run has not ended"));
        }
        let context =
            format!("This is a firing of the scheduled job {}. Do the task now; nobody is there to ask.", self.path);
        let JobFile { prompt, routine, .. } = JobFile::parse(&self.content)?;
        let (run_id, thread_id) = match routine {
            Some(routine) => (engine.start_routine(tx, &routine, &self.app, &creator, SURFACE).await?, None),
            None => {
                let reach = self.reach.as_ref().map(|Json(apps)| &apps[..]);
                let turn = Turn { context: Some(&context), reach, ..Turn::new(&self.app, &creator, SURFACE, prompt) };
                engine.submit(tx, turn).await.map(|it| (it.run_id, Some(it.thread_id)))?
            }
        };
        sql!("UPDATE jobs SET last_run = $2, problem = NULL WHERE id = $1", self.id, run_id).execute(tx).await?;
        Ok(Started { run_id, thread_id })
    }
}
