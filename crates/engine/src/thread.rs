//! A person's conversations.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_store::{Json, sql};

use crate::{
    ChatEvent, Engine, Error, Paging, Person, Result, Status,
    fold::transcript::Transcript,
    ledger::{self, Attachment, Event},
    takes_part_in,
};

/// A conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    /// Its id.
    pub id: String,
    /// The start of its first message, unless it was renamed.
    pub title: String,
    /// Where it began.
    pub surface: String,
    /// When it last had a message or an answer.
    pub updated_at: i64,
}

/// Some of a person's threads, newest first.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadPage {
    /// The threads.
    pub threads: Vec<Thread>,
    /// Leads to older ones, if there are any.
    pub next_cursor: Option<String>,
}

/// A thread, with some of its runs.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadView {
    /// The thread.
    #[serde(flatten)]
    pub thread: Thread,
    /// The runs, oldest first.
    pub runs: Vec<ThreadRun>,
    /// Leads to earlier ones, if there are any.
    pub next_cursor: Option<String>,
}

/// A message, and what has come of it.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadRun {
    /// The run's id.
    pub id: String,
    /// Its state.
    pub status: Status,
    /// What the person wrote.
    pub message: String,
    /// The files that they sent with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The run that this one tries again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
    /// What the person thought of the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feedback: Option<Feedback>,
    /// When it was sent.
    pub created_at: i64,
    /// Its stream, as far as that is committed.
    pub events: Vec<ChatEvent>,
}

/// What a person thought of an answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Feedback {
    /// Their verdict.
    pub rating: Rating,
    /// Their words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4000))]
    pub comment: Option<String>,
}

/// Thumbs up, or down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Rating {
    Up,
    Down,
}

impl Engine {
    /// A page of a person's threads with an app, and of the shared ones that they have written in.
    pub async fn threads(&self, owner: &Person, app: &str, paging: &Paging) -> Result<ThreadPage> {
        let (before, id) = paging.before()?;
        // Without the inner limit, PostgreSQL sorts all of the person's threads.
        let query = "SELECT * FROM (SELECT id, title, surface, updated_at FROM threads
                                    WHERE owner = $1 AND app = $2 AND (updated_at, id) < ($3, $4)
                                    ORDER BY updated_at DESC, id DESC LIMIT $5) own
                     UNION ALL
                     SELECT id, title, surface, updated_at FROM thread_guests CROSS JOIN threads
                     WHERE person = $1 AND id = thread_id AND app = $2 AND (updated_at, id) < ($3, $4)
                     ORDER BY updated_at DESC, id DESC LIMIT $5";
        let mut threads: Vec<Thread> = sql!(query, owner.id, app, before, id, paging.rows()).all(self.store()).await?;
        let next_cursor = paging.cut(&mut threads, |last| (last.updated_at, &last.id));
        Ok(ThreadPage { threads, next_cursor })
    }

    /// A person's thread, with a page of its latest runs. Someone else's private runs are left out.
    pub async fn thread(&self, owner: &Person, id: &str, paging: &Paging) -> Result<ThreadView> {
        let query = concat!(
            "SELECT id, title, surface, updated_at FROM threads t WHERE id = $1 AND ",
            takes_part_in!("t", "$2")
        );
        let thread = sql!(query, id, owner.id).optional(self.store()).await?;
        let thread = thread.ok_or_else(|| Error::not_found(format!("you have no thread {id:?}")))?;

        let (before, _) = paging.before()?;
        let query = "SELECT id, position, status, created_at, feedback FROM runs
                     WHERE thread_id = $1 AND position < $2 AND parent_id IS NULL AND (requester = $4 OR audience = 'shared')
                     ORDER BY position DESC LIMIT $3";
        type Row = (String, i64, Status, i64, Option<Json<Feedback>>);
        let mut rows: Vec<Row> = sql!(query, id, before, paging.rows(), owner.id).all(self.store()).await?;
        let next_cursor = paging.cut(&mut rows, |(_, position, ..)| (*position, ""));

        let mut runs = Vec::new();
        for (id, _, status, created_at, feedback) in rows.into_iter().rev() {
            let mut records = ledger::read(self.store(), &id, 0).await?.into_iter();
            let Some(Event::Input(input)) = records.next().map(|first| first.event) else { continue };
            let mut transcript = Transcript::default();
            let events = records.filter_map(|record| transcript.push(record)).collect();
            let (message, attachments, retry_of) = (input.message, input.attachments, input.retry_of);
            let feedback = feedback.map(|Json(feedback)| feedback);
            runs.push(ThreadRun { id, status, message, attachments, retry_of, feedback, created_at, events });
        }
        Ok(ThreadView { thread, runs, next_cursor })
    }
}
