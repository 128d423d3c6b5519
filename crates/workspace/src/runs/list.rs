//! Finding runs. A member finds their own. An admin finds everyone's, but the words in them only in their own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Context, Error, Paging, Result, Status};
use switchboard_store::{Name, sql};

use super::first_id_at;
use crate::search;

/// A run that nothing delegated to, with what its children cost.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Run {
    pub(super) id: String,
    /// A direct call of an action, with no message and no model.
    pub(super) is_call: bool,
    /// The start of the message, or the action's name. Someone else's message is left out.
    title: Option<String>,
    app: String,
    /// The address of the person that it is for.
    pub(super) requester: String,
    surface: String,
    status: Status,
    error: Option<String>,
    thread_id: Option<String>,
    input_tokens: i64,
    output_tokens: i64,
    created_at: i64,
    finished_at: Option<i64>,
    /// The next try of the same message.
    retried_as: Option<String>,
}

/// A query for [`Run`], whose `$1` is the reader's id. The first part chooses the rows, so that only those are summed.
macro_rules! runs_where {
    ($rest:literal) => {
        concat!(
            "SELECT r.id, r.kind = 'call', CASE WHEN r.requester = $1 OR r.kind = 'call' THEN r.title END, r.app,
                    (SELECT email FROM people WHERE id = r.requester), r.surface, r.status, r.error, r.thread_id,
                    r.input_tokens + (SELECT CAST(COALESCE(SUM(input_tokens), 0) AS BIGINT) FROM runs
                                      WHERE root_id = r.id AND parent_id IS NOT NULL),
                    r.output_tokens + (SELECT CAST(COALESCE(SUM(output_tokens), 0) AS BIGINT) FROM runs
                                       WHERE root_id = r.id AND parent_id IS NOT NULL),
                    r.created_at, r.finished_at,
                    (SELECT id FROM runs WHERE thread_id = r.thread_id AND position > r.position AND parent_id IS NULL
                       AND turn_id = COALESCE(r.turn_id, r.id) ORDER BY position LIMIT 1)
             FROM (SELECT * FROM runs r WHERE ",
            $rest,
            ") r ORDER BY r.id DESC"
        )
    };
}

/// The run with this id, or the root of the child with it.
pub(super) async fn find(cx: &Context, id: &str) -> Result<Run> {
    let (reader, root_id) = (cx.requester(), id.split('.').next());
    let query = runs_where!("id = $2 AND (requester = $1 OR $3)");
    let run = sql!(query, reader.id, root_id, reader.is_admin()).optional(cx.store()).await?;
    run.ok_or_else(|| Error::not_found(format!("you have no run {id:?}")))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListRuns {
    /// Words of a title or an error, a thread's id, or a run's id or its last eight digits.
    #[schemars(length(max = 200))]
    query: Option<String>,
    status: Option<Status>,
    /// Runs of this app, and those that delegated to it.
    app: Option<String>,
    /// The requester's address.
    person: Option<String>,
    surface: Option<String>,
    /// Only those that began at or after this time.
    since: Option<i64>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Runs {
    runs: Vec<Run>,
    next_cursor: Option<String>,
}

pub(super) async fn list_runs(cx: Context, input: ListRuns) -> Result<Runs> {
    let (reader, paging) = (cx.requester(), &input.paging);
    let before = match paging.before()? {
        (_, "") => first_id_at(i64::MAX),
        (_, id) => id.into(),
    };
    let mut runs: Vec<Run> = sql!(
        runs_where!(
            r"id < $2 AND id >= $3 AND parent_id IS NULL AND (requester = $1 OR $4)
              AND (status = $5 OR $5 IS NULL) AND (surface = $6 OR $6 IS NULL)
              AND (requester = (SELECT id FROM people WHERE email = $7) OR $7 IS NULL)
              AND (app = $8 OR $8 IS NULL
                   OR EXISTS (SELECT 1 FROM runs WHERE root_id = r.id AND parent_id IS NOT NULL AND app = $8))
              AND (id = $9 OR $9 IS NULL OR SUBSTR(id, 25) = $9 OR thread_id = $9
                   OR LOWER(error) LIKE LOWER($10) ESCAPE '\'
                   OR (requester = $1 OR kind = 'call') AND LOWER(title) LIKE LOWER($10) ESCAPE '\')
              ORDER BY id DESC LIMIT $11"
        ),
        reader.id,
        before,
        first_id_at(input.since.unwrap_or(0)),
        reader.is_admin(),
        input.status.map(Name),
        input.surface,
        input.person.map(|email| email.trim().to_lowercase()),
        input.app,
        input.query.as_deref().map(str::trim).filter(|query| !query.is_empty()),
        search::pattern(input.query.as_deref()),
        paging.rows()
    )
    .slow()
    .all(cx.store())
    .await?;
    let next_cursor = paging.cut(&mut runs, |last| (last.created_at, &last.id));
    Ok(Runs { runs, next_cursor })
}
