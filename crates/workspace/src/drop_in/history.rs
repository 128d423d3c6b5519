//! A person's own care of their threads: search, rename, delete and feedback. None of these is a model's tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Feedback, Paging, Result, Thread, ThreadPage, ledger::Event, text};
use switchboard_store::{Json, sql};

/// Threads that one search looks through before it returns a cursor, found or not.
const SEARCHED_AT_ONCE: usize = 2_000;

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
    /// A thread matches if it has every word, in any case. With none, every thread does.
    #[serde(default)]
    #[schemars(length(max = 200))]
    query: String,
    #[serde(flatten)]
    paging: Paging,
}

async fn search(cx: Context, Search { query, paging }: Search) -> Result<ThreadPage> {
    let query = query.to_lowercase();
    let words: Vec<&str> = query.split_whitespace().collect();
    let (mut threads, mut searched, mut next) = (Vec::new(), 0, paging.clone());
    loop {
        let page = cx.engine().threads(cx.requester(), cx.app(), &next).await?;
        searched += page.threads.len();
        for thread in page.threads {
            if threads.len() < paging.rows() as usize && has_words(&cx, &thread, &words).await? {
                threads.push(thread);
            }
        }
        let more_matches = paging.cut(&mut threads, |last| (last.updated_at, &last.id));
        if more_matches.is_some() || page.next_cursor.is_none() || searched >= SEARCHED_AT_ONCE {
            return Ok(ThreadPage { threads, next_cursor: more_matches.or(page.next_cursor) });
        }
        next.cursor = page.next_cursor;
    }
}

/// Only what the person can see counts: not hidden context, nor the results of calls.
async fn has_words(cx: &Context, thread: &Thread, words: &[&str]) -> Result<bool> {
    let title = thread.title.to_lowercase();
    for word in words.iter().filter(|word| !title.contains(**word)) {
        // SQL narrows by the word's longest ASCII piece, which JSON does not escape and both databases can fold.
        let piece = word.split(|it: char| !it.is_ascii_alphanumeric()).max_by_key(|piece| piece.len());
        let query = r#"SELECT e.body FROM runs r JOIN events e ON e.root_id = r.id
                       WHERE r.thread_id = $1 AND e.child_id IS NULL AND (r.requester = $3 OR r.audience = 'shared')
                         AND (e.seq = 1 OR e.body LIKE '{"response":%') AND LOWER(e.body) LIKE $2"#;
        let pattern = format!("%{}%", piece.unwrap_or_default());
        let events = sql!(query, thread.id, pattern, cx.requester().id).slow().all(cx.store()).await?;
        let mut said = events.into_iter().filter_map(|Json(event)| match event {
            Event::Input(input) => Some(input.message),
            Event::Response(response) => Some(response.text()),
            _ => None,
        });
        if !said.any(|text| text.to_lowercase().contains(word)) {
            return Ok(false);
        }
    }
    Ok(true)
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
    sql!(query, id, cx.requester().id, title).optional(&mut tx).await?.ok_or_else(|| no_thread(&id))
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
