//! Finding runs. A member finds their own. An admin finds everyone's, but the words in them only in their own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{
    Context, Error, Paging, Result, Status, first_id_at,
    search::{self, Facet, Search},
};
use switchboard_store::{Json, Name, ToValue, sql};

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
    ($($rest:literal),+) => {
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
            $($rest,)+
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
    /// The starts of words in a message, an answer or an error; a thread's id, or a run's id or its last eight digits.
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

/// Every filter of a list. `$leading` repeats the one that an index serves, with `$10`.
macro_rules! listed_where {
    ($leading:literal) => {
        runs_where!(
            $leading,
            " AND id < $2 AND id >= $3 AND parent_id IS NULL AND (requester = $4 OR $4 IS NULL)
              AND (status = $5 OR $5 IS NULL) AND (surface = $6 OR $6 IS NULL)
              AND (app = $7 OR $7 IS NULL
                   OR EXISTS (SELECT 1 FROM runs WHERE root_id = r.id AND parent_id IS NOT NULL AND app = $7))
              AND (requester = $1 OR $8) ORDER BY id DESC LIMIT $9"
        )
    };
}

const ALL: &str = listed_where!("CAST($10 AS TEXT) IS NULL");
const OF_PERSON: &str = listed_where!("requester = $10");
const NOT_DONE: &str = listed_where!("status = $10 AND status <> 'done'");
const AMONG: &str = listed_where!("id IN (SELECT value FROM {list}($10))");

pub(super) async fn list_runs(cx: Context, input: ListRuns) -> Result<Runs> {
    let (reader, store) = (cx.requester(), cx.store());
    let person = match &input.person {
        Some(email) => {
            let query =
                sql!("SELECT id FROM people WHERE email = $1", email.trim().to_lowercase()).optional(store).await;
            Some(query?.unwrap_or_default())
        }
        None => (!reader.is_admin()).then(|| reader.id.clone()),
    };
    let list = List { cx: &cx, input: &input, person: person.as_deref() };
    let typed = input.query.as_deref().unwrap_or_default().trim();
    let named = if typed.is_empty() { Vec::new() } else { named(&cx, typed).await? };
    let not_done = input.status.filter(|status| *status != Status::Done);
    let facets = [input.app.as_deref().map(Facet::App), input.surface.as_deref().map(Facet::Surface)];
    let search = Search::runs(reader, typed);

    if !named.is_empty() {
        list.page(AMONG, Json(named)).await
    } else if !typed.is_empty() {
        let facets = facets.into_iter().flatten().filter(|_| search.longest_word().is_some()).collect::<Vec<_>>();
        list.found(search.led_by(facets)).await
    } else if let Some(status) = not_done {
        list.page(NOT_DONE, Name(status)).await
    } else if let Some(person) = &person {
        list.page(OF_PERSON, person).await
    } else if facets.iter().any(Option::is_some) {
        let search = search.led_by(facets.into_iter().flatten());
        list.found(search).await
    } else {
        list.page(ALL, None::<&str>).await
    }
}

/// The reader's runs that `typed` is the id of, or the thread's id.
async fn named(cx: &Context, typed: &str) -> Result<Vec<String>> {
    let (reader, id) = (cx.requester(), search::run_with_short_id(cx.store(), typed).await?);
    let query = "SELECT id FROM runs WHERE (id = $1 OR thread_id = $2) AND (requester = $3 OR $4)";
    Ok(sql!(query, id.as_deref().unwrap_or(typed), typed, reader.id, reader.is_admin()).all(cx.store()).await?)
}

#[derive(Clone, Copy)]
struct List<'a> {
    cx: &'a Context,
    input: &'a ListRuns,
    /// The id of the one requester whose runs are listed.
    person: Option<&'a str>,
}

impl List<'_> {
    async fn page(self, query: &'static str, leading: impl ToValue) -> Result<Runs> {
        let paging = &self.input.paging;
        let before = Some(paging.before()?.1).filter(|id| !id.is_empty());
        let mut runs = self.read(query, leading, before, paging.rows()).await?;
        let next_cursor = paging.cut(&mut runs, |last| (last.created_at, &last.id));
        Ok(Runs { runs, next_cursor })
    }

    async fn found(self, search: Search<'_>) -> Result<Runs> {
        let load = |ids: Json<Vec<String>>| {
            let count = ids.0.len() as u32;
            self.read(AMONG, ids, None, count)
        };
        let (runs, next_cursor) = search.page(self.cx.store(), &self.input.paging, load, |run: &Run| &run.id).await?;
        Ok(Runs { runs, next_cursor })
    }

    async fn read(
        self,
        query: &'static str,
        leading: impl ToValue,
        before: Option<&str>,
        rows: u32,
    ) -> Result<Vec<Run>> {
        let (reader, ListRuns { status, surface, app, since, .. }) = (self.cx.requester(), self.input);
        let (before, first) =
            (before.map_or_else(|| first_id_at(i64::MAX), Into::into), first_id_at(since.unwrap_or(0)));
        let (status, is_admin) = (status.map(Name), reader.is_admin());
        let query = sql!(query, reader.id, before, first, self.person, status, surface, app, is_admin, rows, leading);
        Ok(query.slow().all(self.cx.store()).await?)
    }
}
