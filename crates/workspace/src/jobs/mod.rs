//! Scheduled jobs. Each is a resource, `jobs/NAME.md`, and each firing is one run with its creator's rights.

mod actions;
mod file;
mod firing;
mod restored;

pub use actions::actions;
pub(crate) use file::JobFile;
pub use firing::{fire_due, keep_firing};
pub use restored::skip_missed_firings;
use switchboard_engine::{Context, Error, Result, new_id};
use switchboard_store::{Json, Name, Schema, Tx, sql};

use crate::resources::Place;

pub(crate) const SCHEMA: Schema = Schema { name: "jobs", migrations: &[include_str!("001.sql")] };

/// The statement that turns off every job of the person whose id is `$1`, until its file is saved again.
pub const END_FOR_PERSON: &str = "UPDATE jobs SET next_at = NULL, problem = 'It was turned off when the access of its creator was ended' WHERE creator = $1";

/// The surface of a job's runs.
pub const SURFACE: &str = "job";

/// Jobs of one person.
const JOBS: i64 = 100;
/// A last firing that is further ahead than this was made under a wrong clock, and a save forgets it.
const CLOCK_ERROR_MS: i64 = 24 * 3_600_000;

/// A job has its creator's rights, so nobody else may put words in it. An admin may stop it.
pub(crate) async fn check_editor(cx: &Context, tx: &mut Tx, place: Place<'_>, path: &str, stops: bool) -> Result<()> {
    let query = "SELECT p.email FROM jobs j JOIN people p ON p.id = j.creator
                 WHERE j.scope = $1 AND j.holder = $2 AND j.path = $3 AND j.content IS NOT NULL AND j.creator <> $4";
    match sql!(query, Name(place.scope), place.holder, path, cx.requester().id).optional::<String>(tx).await? {
        Some(creator) if !(stops && cx.requester().is_admin()) => {
            Err(Error::forbidden(format!("this job runs as {creator}, so only they can change it")))
        }
        _ => Ok(()),
    }
}

/// A personal job is seen from every app, and runs in one.
fn check_reach(cx: &Context, app: &str) -> Result<()> {
    if app == cx.app() || cx.reach().is_none_or(|apps| apps.iter().any(|it| it == app)) {
        return Ok(());
    }
    Err(Error::forbidden("this job runs in an app that this request may not reach"))
}

/// Brings a job in line with its file, in the commit that saves or deletes that.
pub(crate) async fn follow_file(
    cx: &Context,
    tx: &mut Tx,
    place: Place<'_>,
    path: &str,
    content: Option<&str>,
) -> Result<()> {
    let creator = &cx.requester().id;
    let query =
        "INSERT INTO jobs (id, scope, holder, path, app, creator, created_at) VALUES ($1, $2, $3, $4, $5, $6, {now})
                 ON CONFLICT (scope, holder, path) DO UPDATE SET
                     app = CASE WHEN jobs.content IS NULL THEN $5 ELSE jobs.app END,
                     creator = CASE WHEN jobs.content IS NULL THEN $6 ELSE jobs.creator END
                 RETURNING id, app, content, next_at, fired_at, {now}";
    let (id, app, earlier, next_at, fired_at, now): (String, String, Option<String>, Option<i64>, i64, i64) =
        sql!(query, new_id(), Name(place.scope), place.holder, path, cx.app(), creator).one(&mut *tx).await?;

    let earlier = earlier.as_deref().and_then(|earlier| JobFile::parse(earlier).ok());
    let job = content.map(JobFile::parse).transpose()?;
    if job.as_ref().is_some_and(|job| earlier.as_ref().is_none_or(|earlier| earlier.prompt != job.prompt)) {
        check_reach(cx, &app)?;
        sql!("UPDATE jobs SET reach = $2 WHERE id = $1", id, cx.reach().map(Json)).execute(tx).await?;
    }
    let earlier = earlier.map(|job| job.schedule);
    if let Some(routine) = job.as_ref().and_then(|job| job.routine.as_ref()) {
        cx.engine().routine(routine)?;
    }
    let next_at = match job.filter(|job| job.is_enabled) {
        // A firing that is due is not lost to an edit of the prompt.
        Some(job) if next_at.is_some_and(|next_at| next_at <= now) && earlier.as_ref() == Some(&job.schedule) => {
            next_at
        }
        Some(job) => job.schedule.next_after(if fired_at > now + CLOCK_ERROR_MS { now } else { now.max(fired_at) }),
        None => None,
    };
    sql!("UPDATE jobs SET content = $2, next_at = $3, problem = NULL WHERE id = $1", id, content, next_at)
        .execute(tx)
        .await?;
    if sql!("SELECT COUNT(*) FROM jobs WHERE creator = $1 AND content IS NOT NULL", creator).one::<i64>(tx).await?
        > JOBS
    {
        return Err(Error::too_large(format!("a person can have {JOBS} jobs; delete one first")));
    }
    Ok(())
}
