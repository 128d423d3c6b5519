//! What a person said in private on one surface is known on the others. None of it enters a shared conversation.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{
    Action, Audience, Context, Error, Paging, Person, Result,
    ledger::{self, Event},
    search, text,
};
use switchboard_store::{Store, sql};

use crate::Channels;

/// How many exchanges count as recent, and for how long.
const RECENT: u32 = 8;
const RECENT_AGE: Duration = Duration::from_hours(7 * 24);
/// The person's latest threads that are looked through for them, which bounds the cost of every turn.
const RECENT_THREADS: u32 = 50;
/// Bytes of a message, and of its answer.
const EXCERPT_BYTES: usize = 800;
/// Exchanges that a search returns.
const MATCHES: u32 = 10;

#[derive(Deserialize)]
struct Run {
    id: String,
    surface: String,
    created_at: i64,
}

/// A message and its answer.
#[derive(Serialize, JsonSchema)]
struct Exchange {
    surface: String,
    /// In UTC.
    time: String,
    person: String,
    agent: String,
}

impl Channels {
    /// What the agent should know of a person's other surfaces when they write in a chat, which is always private.
    pub async fn recall(
        &self,
        person: &Person,
        app: &str,
        surface: &str,
        thread_id: Option<&str>,
    ) -> Result<Option<String>> {
        if app != self.0.app || !self.0.connections.any().await? {
            return Ok(None);
        }
        let thread_id = thread_id.unwrap_or_default();
        elsewhere(self.store(), person, app, surface, thread_id, last_turn_at(self.store(), thread_id).await?).await
    }
}

pub(crate) async fn last_turn_at(store: &Store, thread_id: &str) -> Result<Option<i64>> {
    let query = "SELECT created_at FROM runs WHERE thread_id = $1 AND parent_id IS NULL ORDER BY position DESC LIMIT 1";
    Ok(sql!(query, thread_id).optional(store).await?)
}

/// The person's recent private exchanges on other surfaces. A thread hears of each once: after its turn at `since`.
pub(crate) async fn elsewhere(
    store: &Store,
    person: &Person,
    app: &str,
    surface: &str,
    thread_id: &str,
    since: Option<i64>,
) -> Result<Option<String>> {
    let since = since.unwrap_or(0).max(jiff::Timestamp::now().as_millisecond() - RECENT_AGE.as_millis() as i64);
    let query = "SELECT r.id, r.surface, r.created_at
                 FROM (SELECT id, surface, audience, turns FROM threads WHERE owner = $1 AND app = $2 AND updated_at >= $5
                       ORDER BY updated_at DESC LIMIT $6) t
                 CROSS JOIN runs r
                 WHERE t.audience = 'private' AND t.surface <> $3 AND t.id <> $4
                   AND (t.surface IN ('chat', 'cli') OR t.id LIKE '%:%')
                   AND r.thread_id = t.id AND r.position > t.turns - 2 * $7 AND r.parent_id IS NULL
                   AND COALESCE(r.finished_at, r.created_at) >= $5
                 ORDER BY r.created_at DESC LIMIT $7";
    let runs: Vec<Run> =
        sql!(query, person.id, app, surface, thread_id, since, RECENT_THREADS, RECENT).all(store).await?;
    let mut lines = Vec::new();
    for run in runs.into_iter().rev() {
        let Exchange { surface, time, person, agent } = Exchange::read(store, run).await?.around("");
        lines.push(format!("[{surface}, {time}]\nThey: {person}\nYou: {agent}"));
    }
    Ok((!lines.is_empty())
        .then(|| format!("Recent private exchanges with this person elsewhere:\n{}", lines.join("\n"))))
}

pub(crate) fn search_action() -> Action {
    Action::read("search-history", "Searches this person's earlier private conversations", search).unlisted()
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A few words that must all appear.
    #[schemars(length(max = 200))]
    query: String,
}

#[derive(Serialize, JsonSchema)]
struct Matches {
    /// Newest first.
    exchanges: Vec<Exchange>,
}

async fn search(cx: Context, Search { query }: Search) -> Result<Matches> {
    if cx.audience() == Audience::Shared {
        return Err(Error::forbidden(
            "others can read this conversation; private history can be searched only in private",
        ));
    }
    let (person, store, this_run) = (cx.requester(), cx.store(), cx.run_id().unwrap_or_default());
    let search = search::Search::runs(person, &query);
    let longest = search.longest_word().ok_or_else(|| Error::invalid("the query has no words"))?;
    let load = |ids| async move {
        let query = "SELECT r.id, r.surface, r.created_at FROM {list}($1) found CROSS JOIN runs r CROSS JOIN threads t
                     WHERE r.id = found.value AND t.id = r.thread_id AND t.owner = $2 AND t.audience = 'private' AND r.id <> $3";
        Ok(sql!(query, ids, person.id, this_run).all::<Run>(store).await?)
    };
    let (runs, _) = search.page(store, &Paging { limit: Some(MATCHES), cursor: None }, load, |run| &run.id).await?;
    let mut exchanges = Vec::new();
    for run in runs {
        exchanges.push(Exchange::read(store, run).await?.around(longest));
    }
    Ok(Matches { exchanges })
}

impl Exchange {
    async fn read(store: &Store, run: Run) -> Result<Self> {
        let time = jiff::Timestamp::from_millisecond(run.created_at)?.strftime("%Y-%m-%d %H:%M").to_string();
        let mut exchange = Self { surface: run.surface, time, person: String::new(), agent: String::new() };
        for record in ledger::read(store, &run.id, 0).await?.into_iter().filter(ledger::Record::is_root) {
            match record.event {
                Event::Input(input) => exchange.person = input.message,
                Event::Response(response) => exchange.agent = response.text(),
                _ => {}
            }
        }
        Ok(exchange)
    }

    /// Cuts both sides down to the part that has `word`, or else to their start.
    fn around(self, word: &str) -> Self {
        let excerpt = |said: &str| {
            let start = said.to_lowercase().find(word).unwrap_or(0).saturating_sub(EXCERPT_BYTES / 2);
            let excerpt = text::one_line(&said[said.floor_char_boundary(start)..], EXCERPT_BYTES);
            if start == 0 { excerpt } else { format!("…{excerpt}") }
        };
        Self { person: excerpt(&self.person), agent: excerpt(&self.agent), ..self }
    }
}
