//! The append-only record of a run and the children it delegated to. Only one run of a tree is active at a time, and
//! only its worker appends.
//!
//! `seq` counts bytes of visible text, and one for any other event. So a viewer that has seen part of an answer has a
//! position in it that stays valid once the answer is committed.

pub mod blobs;
mod event;

pub use event::{Attachment, DATA_TYPES, Event, Input, Outcome, Output, Response, is_data};
use switchboard_store::{Json, Name, Query, Store, Tx, sql};

use crate::{Result, limits, queue::Run, visibility::is_known_to};

/// An event in its place.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// The run that it belongs to: the root, or one of its descendants.
    pub run_id: String,
    /// The last position that it covers in the root's stream.
    pub seq: i64,
    /// When it was committed.
    pub at: i64,
    /// What happened.
    pub event: Event,
}

impl Record {
    /// Places `event` after the position `last`.
    pub(crate) fn after(last: i64, run_id: &str, at: i64, event: Event) -> Self {
        let mut record = Self { run_id: run_id.into(), seq: last, at, event };
        record.seq += match record.event {
            // Past whatever a viewer saw of the response that broke off.
            Event::Cleared => limits::RESPONSE_BYTES as i64 + 1,
            _ => record.visible_text().len().max(1) as i64,
        };
        record
    }

    /// Whether it belongs to a run that was not delegated to.
    pub fn is_root(&self) -> bool {
        parent_of(&self.run_id).is_none()
    }

    /// What the person reads. A child's words go to its parent instead.
    pub(crate) fn visible_text(&self) -> String {
        match &self.event {
            Event::Response(response) if self.is_root() => response.text(),
            Event::Notice(text) if self.is_root() => text.clone(),
            _ => String::new(),
        }
    }
}

/// The run that made a call, or that delegated to a child.
pub(crate) fn parent_of(id: &str) -> Option<&str> {
    id.rsplit_once('.').map(|(parent, _)| parent)
}

/// Writes the first events of a new root.
pub(crate) async fn open(tx: &mut Tx, root_id: &str, events: impl IntoIterator<Item = Event>) -> Result<()> {
    let mut last = 0;
    for event in events {
        let record = Record::after(last, root_id, 0, event);
        last = record.seq;
        append(tx, root_id, &record).await?;
    }
    Ok(())
}

pub(crate) async fn append(tx: &mut Tx, root_id: &str, record: &Record) -> Result<()> {
    let (child_id, body) = ((!record.is_root()).then_some(&record.run_id), Json(&record.event));
    sql!(
        "INSERT INTO events (root_id, seq, child_id, at, body) VALUES ($1, $2, $3, {now}, $4)",
        root_id,
        record.seq,
        child_id,
        body
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The events of a root and its children that follow the position `after`. The caller checks who may see them.
pub async fn read(store: &Store, root_id: &str, after: i64) -> Result<Vec<Record>> {
    let query =
        "SELECT COALESCE(child_id, root_id), seq, at, body FROM events WHERE root_id = $1 AND seq > $2 ORDER BY seq";
    records(store, sql!(query, root_id, after)).await
}

/// Everything in the person's turn: the tries before a Retry, then this run's own tree.
pub(crate) async fn read_turn(store: &Store, run: &Run) -> Result<Vec<Record>> {
    let Some(turn_id) = &run.turn_id else { return read(store, &run.root_id, 0).await };
    let query =
        "SELECT COALESCE(e.child_id, e.root_id), e.seq, e.at, e.body FROM runs r JOIN events e ON e.root_id = r.id
                 WHERE r.thread_id = $1 AND r.position <= $2 AND (r.id = $3 OR r.turn_id = $3)
                 ORDER BY r.position, e.seq";
    records(store, sql!(query, run.thread_id, run.position, turn_id)).await
}

/// The roots' own events in the thread's current segment, before this run, that its model may be sent.
pub(crate) async fn read_earlier_turns(store: &Store, run: &Run) -> Result<Vec<Record>> {
    let query = concat!(
        "SELECT e.root_id, e.seq, e.at, e.body FROM runs r JOIN events e ON e.root_id = r.id
         WHERE r.thread_id = $1 AND r.position < $2 AND e.child_id IS NULL
           AND r.position >= (SELECT segment_start FROM threads WHERE id = $1) AND ",
        is_known_to!("r", "$3", "$4"),
        " ORDER BY r.position, e.seq"
    );
    records(store, sql!(query, run.thread_id, run.position, Name(run.audience), run.requester)).await
}

/// For a replay: the same of the few `turns` before a run, and then that run's message.
pub(crate) async fn read_up_to(store: &Store, run_id: &str, turns: i64) -> Result<Vec<Record>> {
    let query = concat!(
        "SELECT e.root_id, e.seq, e.at, e.body
         FROM runs own JOIN runs r ON r.thread_id = own.thread_id JOIN events e ON e.root_id = r.id
         WHERE own.id = $1 AND r.position BETWEEN own.position - $2 AND own.position AND e.child_id IS NULL
           AND (r.id <> own.id OR e.seq = 1) AND ",
        is_known_to!("r", "own.audience", "own.requester"),
        " ORDER BY r.position, e.seq"
    );
    records(store, sql!(query, run_id, turns)).await
}

async fn records(store: &Store, query: Query<'_>) -> Result<Vec<Record>> {
    let rows = query.all(store).await?;
    Ok(rows.into_iter().map(|(run_id, seq, at, Json(event))| Record { run_id, seq, at, event }).collect())
}
