//! A person's own care of their threads: search, rename, delete and feedback. None of these is a model's tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{
    Action, Context, Error, Feedback, Paging, Result, Thread, ThreadPage, search, takes_part_in, text,
};
use switchboard_store::{Json, sql};

pub(super) fn actions() -> [Action; 4] {
    [
        Action::read("search-threads", "Finds your threads by words in their titles and messages", search),
        Action::transactional("rename-thread", "Renames one of your threads", rename),
        Action::transactional("delete-thread", "Deletes one of your threads, with its runs and files", delete),
        Action::transactional("rate-run", "Records what you thought of an answer", rate),
    ]
    .map(Action::hidden)
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A thread matches if each of these starts one of its words, in any case. If this is empty, every thread does.
    #[serde(default)]
    #[schemars(length(max = 200))]
    query: String,
    #[serde(flatten)]
    paging: Paging,
}

async fn search(cx: Context, Search { query, paging }: Search) -> Result<ThreadPage> {
    let (reader, app, store) = (cx.requester(), cx.app(), cx.store());
    if query.trim().is_empty() {
        return cx.engine().threads(reader, app, &paging).await;
    }
    let load = |ids| async move {
        let query = concat!(
            "SELECT t.id, t.title, t.surface, t.updated_at FROM {list}($1) found CROSS JOIN threads t
             WHERE t.id = found.value AND t.app = $2 AND ",
            takes_part_in!("t", "$3")
        );
        Ok(sql!(query, ids, app, reader.id).all::<Thread>(store).await?)
    };
    let (threads, next_cursor) =
        search::Search::threads(reader, &query).page(store, &paging, load, |it| &it.id).await?;
    Ok(ThreadPage { threads, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
struct Rename {
    id: String,
    #[schemars(length(max = 200))]
    title: String,
}

async fn rename(cx: Context, Rename { id, title }: Rename) -> Result<Thread> {
    let title = text::one_line(&title, usize::MAX);
    if title.is_empty() {
        return Err(Error::invalid("the title is empty"));
    }
    let mut tx = cx.tx().await?;
    cx.engine().report_activity(&mut tx, &cx.requester().id);
    let query = "UPDATE threads SET title = $3 WHERE id = $1 AND owner = $2 RETURNING id, title, surface, updated_at";
    let thread = sql!(query, id, cx.requester().id, title).optional(&mut tx).await?.ok_or_else(|| no_thread(&id))?;
    search::retitle(&mut tx, &id, &title).await?;
    Ok(thread)
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Id {
    id: String,
}

async fn delete(cx: Context, Id { id }: Id) -> Result<Id> {
    let mut tx = cx.tx().await?;
    // The lock keeps a new message out until the thread is gone.
    let query = "SELECT 1 FROM threads WHERE id = $1 AND owner = $2 {for_update}";
    sql!(query, id, cx.requester().id).optional::<i64>(&mut tx).await?.ok_or_else(|| no_thread(&id))?;
    let query = "SELECT 1 FROM runs WHERE thread_id = $1 AND finished_at IS NULL LIMIT 1";
    if sql!(query, id).optional::<i64>(&mut tx).await?.is_some() {
        return Err(Error::conflict("the agent is still at work in this thread; stop it first"));
    }
    crate::budgets::keep_tokens_of(&mut tx, &id).await?;
    sql!("DELETE FROM threads WHERE id = $1", id).execute(&mut tx).await?;
    cx.engine().report_activity(&mut tx, &cx.requester().id);
    Ok(Id { id })
}

#[derive(Deserialize, JsonSchema)]
struct Rate {
    /// The run's id.
    id: String,
    /// Without it, earlier feedback is withdrawn.
    feedback: Option<Feedback>,
}

async fn rate(cx: Context, Rate { id, feedback }: Rate) -> Result<Id> {
    let query = "UPDATE runs SET feedback = $3 WHERE id = $1 AND requester = $2";
    let feedback = feedback.map(Json);
    match sql!(query, id, cx.requester().id, feedback).execute(&mut *cx.tx().await?).await? {
        0 => Err(Error::not_found(format!("you have no run {id:?}"))),
        _ => Ok(Id { id }),
    }
}

fn no_thread(id: &str) -> Error {
    Error::not_found(format!("you have no thread {id:?}"))
}
