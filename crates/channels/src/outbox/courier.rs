//! Sends the outbox. `sending` is durable before a send, so a crash leaves a doubt and never a blind repeat.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use switchboard_engine::{Error, Outage, QuestionKind, Result, scrub, text};
use switchboard_store::{Json, Name, sql};
use tracing::Instrument;

use super::State;
use crate::{
    Channels,
    connections::Connection,
    lanes::Queue,
    notes,
    platform::{Address, Failure, Found, Outgoing},
};

/// How long a message is tried. Resend remembers an idempotency key for twice as long.
const PATIENCE: Duration = Duration::from_hours(12);
/// The time that a send in flight is given to land before it is looked for.
const SETTLE: Duration = Duration::from_secs(1);
/// How often to look at a row that another node is sending.
const POLL: Duration = Duration::from_millis(250);

const INTERRUPTED: &str = "the server stopped while it was sending this";

/// Works the outbox for one node.
pub(crate) struct Courier {
    pub(crate) channels: Channels,
    pub(crate) node: i64,
}

#[derive(Deserialize)]
struct Row {
    id: i64,
    mark: String,
    platform: String,
    target: Json<Value>,
    run_id: Option<String>,
    is_draft: bool,
    is_fallback: bool,
    question: Option<QuestionKind>,
    body: String,
    state: State,
    epoch: i64,
    attempts: u32,
    error: Option<String>,
    tried_at: Option<i64>,
    queued_at: i64,
    due_at: i64,
    now: i64,
    is_held_elsewhere: bool,
}

/// A row's next state.
#[derive(Clone)]
enum Next {
    Sent(String),
    /// It stays at the head of its lane.
    Again(State, Duration, String),
    /// It gives way to the next message.
    Over(State, String),
}

impl Queue for Courier {
    async fn lanes(&self, overdue: Option<i64>) -> Result<Vec<String>> {
        let query =
            "SELECT DISTINCT lane FROM outbox WHERE due_at IS NOT NULL AND due_at <= COALESCE({now} - $1, due_at)";
        Ok(sql!(query, overdue).all(self.channels.store()).await?)
    }

    async fn step(&self, lane: &str) -> Result<Option<Duration>> {
        let query =
            "SELECT id, mark, platform, target, run_id, is_draft, is_fallback, question_kind, body, state, epoch,
                            attempts, error, tried_at, queued_at, due_at, {now},
                            EXISTS (SELECT 1 FROM nodes WHERE nodes.id = outbox.node AND nodes.id <> $2)
                     FROM outbox WHERE lane = $1 AND due_at IS NOT NULL ORDER BY id LIMIT 1";
        let Some(mut row) = sql!(query, lane, self.node).optional::<Row>(self.channels.store()).await? else {
            return Ok(None);
        };
        if row.is_held_elsewhere {
            return Ok(Some(POLL));
        }
        let connection = self.channels.0.connections.get(&row.platform).await;
        let pause = connection.as_ref().map_or(Duration::ZERO, |connection| connection.remaining_pause());
        if let wait @ 1.. = (row.ready_at() - row.now).max(pause.as_millis() as i64) {
            return Ok(Some(Duration::from_millis(wait as u64)));
        }
        if row.state == State::Sending && !self.take_over(&mut row).await? {
            return Ok(Some(POLL));
        }
        let message = self.message(&row, lane).await?;
        let next = match (connection, row.state) {
            (Err(error), _) => Some(row.after(row.state.unclaimed(), &error.into())),
            (Ok(connection), State::Pending) => self.send(&mut row, &connection, &message).await?,
            (Ok(connection), _) => Some(look_for(&row, &connection, &message).await),
        };
        let Some(next) = next else { return Ok(Some(POLL)) };
        // Forgetting how a send ended would leave it in doubt.
        let (mut outage, span) = (Outage::default(), tracing::error_span!("delivery", run_id = row.run_id));
        while let Err(error) = self.record(&row, next.clone()).instrument(span.clone()).await {
            if !outage.wait_out(&error).await {
                return Err(error);
            }
        }
        Ok(Some(Duration::ZERO))
    }
}

impl Courier {
    async fn message(&self, row: &Row, lane: &str) -> Result<Outgoing> {
        let query = "SELECT CASE WHEN is_draft THEN remote_id END FROM outbox WHERE run_id = $1 AND id < $2
                     ORDER BY id DESC LIMIT 1";
        Ok(Outgoing {
            address: Address {
                platform: row.platform.clone(),
                conversation: lane.into(),
                target: row.target.0.clone(),
            },
            mark: row.mark.clone(),
            body: row.body.clone(),
            question: row.question,
            is_draft: row.is_draft,
            replaces: sql!(query, row.run_id, row.id).optional(self.channels.store()).await?.flatten(),
            is_fallback: row.is_fallback,
            tried_at: row.tried_at,
        })
    }

    /// Keeps a node that was only frozen from sending after the look-up has found nothing.
    async fn take_over(&self, row: &mut Row) -> Result<bool> {
        let mut tx = self.channels.store().begin().await?;
        let query = "UPDATE outbox SET epoch = epoch + 1, node = $3 WHERE id = $1 AND epoch = $2";
        let is_taken = sql!(query, row.id, row.epoch, self.node).execute(&mut tx).await? == 1;
        row.epoch += 1;
        Ok(tx.commit().await.map(|()| is_taken)?)
    }

    /// Returns `None` if another node has the row, or this one has no lease to hold it by.
    async fn send(&self, row: &mut Row, connection: &Connection, message: &Outgoing) -> Result<Option<Next>> {
        let (store, fence) = (self.channels.store(), self.channels.0.engine.fence());
        let mut tx = store.begin().await?;
        let query = "UPDATE outbox SET state = 'sending', epoch = epoch + 1, node = $3, tried_at = {now}
                     WHERE id = $1 AND epoch = $2 AND EXISTS (SELECT 1 FROM nodes WHERE id = $3 AND expires_at > {now})";
        if sql!(query, row.id, row.epoch, self.node).execute(&mut tx).await? == 0 {
            return Ok(None);
        }
        tx.commit().await?;
        row.epoch += 1;
        let confirm = || async {
            let query = "SELECT 1 FROM outbox JOIN nodes ON nodes.id = outbox.node WHERE outbox.id = $1 AND epoch = $2";
            let held = sql!(query, row.id, row.epoch).optional::<i64>(store).await?;
            held.map(drop).ok_or_else(|| Error::conflict("this node was frozen for longer than its lease"))
        };
        Ok(Some(match fence.guard(confirm, connection.platform.send(message)).await? {
            Ok(remote_id) => Next::Sent(remote_id),
            Err(failure @ Failure::Unknown(_)) => {
                Next::Again(State::Checking, failure.pause(row.attempts).max(SETTLE), failure.to_string())
            }
            // The answer is close behind, and does as well without a draft.
            Err(failure) if row.is_draft => Next::Over(State::Failed, failure.to_string()),
            Err(failure) => {
                if let Failure::Throttled { wait, is_global: true } = failure {
                    connection.pause(wait);
                }
                row.after(State::Pending, &failure)
            }
        }))
    }

    async fn record(&self, row: &Row, next: Next) -> Result<()> {
        let (state, pause, remote_id, error) = match next {
            Next::Sent(remote_id) => (State::Sent, None, Some(text::one_line(&remote_id, 1_000)), None),
            Next::Again(state, pause, error) => (state, Some(pause.as_millis() as i64), None, Some(error)),
            Next::Over(state, error) => (state, None, None, Some(error)),
        };
        let error = error.map(|error| text::one_line(&scrub::text(&error), 1_000));
        let mut tx = self.channels.store().begin().await?;
        let query = "UPDATE outbox SET state = $3, due_at = {now} + $4, remote_id = $5, error = $6, node = NULL,
                         epoch = epoch + 1, attempts = attempts + 1
                     WHERE id = $1 AND epoch = $2";
        let changed = sql!(query, row.id, row.epoch, Name(state), pause, remote_id, error).execute(&mut tx).await?;
        if let Some(error) = error.filter(|error| changed == 1 && !row.is_draft && row.error.as_ref() != Some(error)) {
            notes::report(&mut tx, &row.platform, &format!("a message is not delivered: {error}")).await?;
        }
        Ok(tx.commit().await?)
    }
}

/// Settles a send that may have arrived.
async fn look_for(row: &Row, connection: &Connection, message: &Outgoing) -> Next {
    let cause = row.error.clone().filter(|_| row.state == State::Checking).unwrap_or_else(|| INTERRUPTED.into());
    let waited = Duration::from_millis((row.now - row.tried_at.unwrap_or(0)).max(0) as u64);
    match connection.platform.find(message).await {
        Ok(Found::Sent(remote_id)) => Next::Sent(remote_id),
        // Each look comes twice as long after the send as the one before.
        Ok(Found::Absent(lag)) if waited < lag => Next::Again(State::Checking, waited.min(lag - waited), cause),
        Ok(Found::Absent(_) | Found::SafeToSend) if row.is_draft => Next::Over(State::Failed, cause),
        Ok(Found::Absent(_) | Found::SafeToSend) if !row.is_too_old() => {
            Next::Again(State::Pending, Duration::ZERO, cause)
        }
        Ok(_) => Next::Over(State::Unknown, cause),
        Err(failure) => row.after(State::Checking, &failure),
    }
}

impl Row {
    fn ready_at(&self) -> i64 {
        let settled = self.tried_at.filter(|_| self.state == State::Sending).map(|at| at + SETTLE.as_millis() as i64);
        settled.unwrap_or(self.due_at)
    }

    fn is_too_old(&self) -> bool {
        self.now - self.queued_at > PATIENCE.as_millis() as i64
    }

    /// What follows when a step in `state` fails.
    fn after(&self, state: State, failure: &Failure) -> Next {
        if matches!(failure, Failure::Refused(_)) || self.is_too_old() {
            return Next::Over(
                if state == State::Pending { State::Failed } else { State::Unknown },
                failure.to_string(),
            );
        }
        Next::Again(state, failure.pause(self.attempts), failure.to_string())
    }
}

impl State {
    fn unclaimed(self) -> Self {
        if self == Self::Sending { Self::Checking } else { self }
    }
}
