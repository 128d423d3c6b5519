//! Seeing and running jobs. They are made and changed as resources.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Paging, Result, Review, Status};
use switchboard_store::{Tx, sql};

use super::{
    JobFile,
    firing::{Job, Started},
};
use crate::resources::{Change, Edit, Place, Resources, Saved, Scope};

/// The actions that every app has for jobs.
pub fn actions(resources: &Resources) -> [Action; 3] {
    let (applier, reviewer) = (resources.clone(), resources.clone());
    let enable = move |cx, input| set_enabled(applier.clone(), cx, input);
    [
        Action::transactional("set-job-enabled", "Pauses or resumes a job", enable)
            .unlisted()
            .reviewed(move |cx, tx, input| Box::pin(review_switch(reviewer.clone(), cx, tx, input))),
        Action::read("list-jobs", "Lists scheduled jobs, with their next and last runs", list).unlisted(),
        Action::transactional("run-job", "Runs one of your jobs now", run_now).unlisted(),
    ]
}

#[derive(Deserialize)]
struct Row {
    id: String,
    scope: Scope,
    path: String,
    app: String,
    creator: String,
    content: String,
    next_at: Option<i64>,
    problem: Option<String>,
    created_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: String,
    scope: Scope,
    path: String,
    app: String,
    /// The address of the person that it runs as.
    creator: String,
    schedule: String,
    timezone: &'static str,
    in_words: String,
    enabled: bool,
    next_run_at: Option<i64>,
    last_run: Option<LastRun>,
    /// Why the last firing began no run, or why its run failed.
    last_error: Option<String>,
    created_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct LastRun {
    id: String,
    status: Status,
    at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Page {
    jobs: Vec<Listed>,
    next_cursor: Option<String>,
}

/// A member sees their own and the shared ones. An admin, in person, sees that the others exist, but no prompt is listed.
async fn list(cx: Context, paging: Paging) -> Result<Page> {
    let ((before, id), sees_all) = (paging.before()?, cx.requester().is_admin() && cx.is_in_person());
    let query = "SELECT j.id, j.scope, j.path, j.app, p.email, j.content, j.next_at, j.problem, j.created_at,
                        r.id, r.status, r.created_at, CASE WHEN j.creator = $1 OR $2 THEN r.error END
                 FROM jobs j JOIN people p ON p.id = j.creator LEFT JOIN runs r ON r.id = j.last_run
                 WHERE j.content IS NOT NULL AND (j.scope <> 'personal' OR j.creator = $1 OR $2)
                   AND (j.created_at, j.id) < ($3, $4)
                 ORDER BY j.created_at DESC, j.id DESC LIMIT $5";
    type Run = (Option<String>, Option<Status>, Option<i64>, Option<String>);
    let mut rows: Vec<(Row, Run)> =
        sql!(query, crate::resources::reader(&cx), sees_all, before, id, paging.rows()).slow().all(cx.store()).await?;
    let next_cursor = paging.cut(&mut rows, |(last, _)| (last.created_at, &last.id));
    let listed = |(row, (id, status, at, error)): (Row, Run)| {
        let JobFile { schedule, is_enabled, .. } = JobFile::parse(&row.content)?;
        Ok(Listed {
            id: row.id,
            scope: row.scope,
            path: row.path,
            app: row.app,
            creator: row.creator,
            in_words: schedule.in_words(),
            schedule: schedule.pattern,
            timezone: schedule.zone_name,
            enabled: is_enabled,
            next_run_at: row.next_at,
            last_run: id.zip(status).zip(at).map(|((id, status), at)| LastRun { id, status, at }),
            last_error: row.problem.or(error),
            created_at: row.created_at,
        })
    };
    Ok(Page { jobs: rows.into_iter().map(listed).collect::<Result<_>>()?, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
struct ById {
    /// The job's id, or its path.
    id: String,
}

/// It has its creator's rights, so only they can start it. The schedule is not affected.
async fn run_now(cx: Context, input: ById) -> Result<Started> {
    let mut tx = cx.tx().await?;
    let query = "SELECT id, path, app, creator, content, last_run, reach FROM jobs
                 WHERE (id = $1 OR path = $1) AND creator = $2 AND content IS NOT NULL ORDER BY scope LIMIT 1 {for_update}";
    let job = sql!(query, input.id, cx.requester().id).optional::<Job>(&mut tx).await?;
    let job =
        job.ok_or_else(|| Error::not_found(format!("you have no job {:?}; only its creator can run one", input.id)))?;
    super::check_reach(&cx, &job.app)?;
    job.within(cx.reach()).fire(cx.engine(), &mut tx).await
}

#[derive(Deserialize, JsonSchema)]
struct SetEnabled {
    /// The job's id, or the path of one of your own.
    id: String,
    enabled: bool,
}

impl SetEnabled {
    /// The holder of the job's file, and its edit. An admin can pause anyone's job, and resume only their own.
    async fn edit(self, cx: &Context, tx: &mut Tx) -> Result<(String, Edit)> {
        let may_pause_any = cx.requester().is_admin() && !self.enabled;
        let query = "SELECT scope, holder, path FROM jobs
                     WHERE (id = $1 AND $3 OR (id = $1 OR path = $1) AND creator = $2) AND content IS NOT NULL
                     ORDER BY scope LIMIT 1";
        let job = sql!(query, self.id, cx.requester().id, may_pause_any).optional(tx).await?;
        let (scope, holder, path) = job.ok_or_else(|| Error::not_found(format!("you have no job {:?}", self.id)))?;
        Ok((holder, Edit { scope, path, change: Change::Enable(self.enabled), version: None, reach: None }))
    }
}

async fn review_switch(resources: Resources, cx: &Context, tx: &mut Tx, input: SetEnabled) -> Result<Review> {
    let (holder, edit) = input.edit(cx, tx).await?;
    resources.review_in(cx, tx, Place { scope: edit.scope, holder: &holder }, &edit).await
}

async fn set_enabled(resources: Resources, cx: Context, input: SetEnabled) -> Result<Saved> {
    let mut tx = cx.tx().await?;
    let (holder, edit) = input.edit(&cx, &mut tx).await?;
    resources.apply_in(&cx, &mut tx, Place { scope: edit.scope, holder: &holder }, &edit).await
}
