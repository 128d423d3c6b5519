//! Whatever takes time is a row in one queue. A run that waits holds no task and no memory.
//!
//! Rows are locked in the order thread, run, question.

mod due;
mod heartbeat;
pub(crate) mod keys;
mod lease;
pub(crate) mod node;
pub(crate) mod restored;
pub(crate) mod slots;
pub(crate) mod submit;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slots::Slot;
use switchboard_store::{Name, Tx, sql};

use crate::{Audience, Engine, Error, Person, Result, cluster::Signal, search, text};

/// The state of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It waits for its turn, or for its next attempt.
    Queued,
    /// A worker has it.
    Running,
    /// It waits for a person, another agent or a time.
    Waiting,
    /// It was answered.
    Done,
    /// It gave up.
    Failed,
    /// A person or a processor stopped it.
    Stopped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunKind {
    /// A person's message.
    Turn,
    /// A task from another run.
    Child,
    /// One direct call, with no model.
    Call,
    /// The steps of a [`Routine`](crate::Routine).
    Routine,
}

/// A run, as its claim returned it.
#[derive(Debug, Deserialize)]
pub(crate) struct Run {
    pub(crate) id: String,
    pub(crate) kind: RunKind,
    pub(crate) root_id: String,
    pub(crate) turn_id: Option<String>,
    pub(crate) parent_id: Option<String>,
    pub(crate) thread_id: Option<String>,
    pub(crate) position: Option<i64>,
    pub(crate) app: String,
    pub(crate) requester: String,
    pub(crate) surface: String,
    pub(crate) audience: Audience,
    pub(crate) reply_to: Option<String>,
    pub(crate) epoch: i64,
    pub(crate) attempts: u32,
    pub(crate) interruption: Option<String>,
    pub(crate) stop: bool,
    pub(crate) claimed_at: i64,
}

/// A root that is about to be queued.
pub(crate) struct NewRun<'a> {
    pub(crate) id: &'a str,
    pub(crate) kind: RunKind,
    pub(crate) turn_id: Option<&'a str>,
    /// Its thread, and its position there.
    pub(crate) thread: Option<(&'a str, i64)>,
    /// The message, or the name of what is run. Its start is the title.
    pub(crate) request: &'a str,
    pub(crate) app: &'a str,
    pub(crate) requester: &'a str,
    pub(crate) surface: &'a str,
    pub(crate) audience: Audience,
    pub(crate) reply_to: Option<&'a str>,
    /// If not, the run before it wakes it.
    pub(crate) is_due: bool,
}

pub(crate) fn title_of(message: &str) -> String {
    text::one_line(message, 100)
}

impl NewRun<'_> {
    /// A run that is due, where this node has room for it, is claimed by the same commit.
    pub(crate) async fn insert(&self, engine: &Engine, tx: &mut Tx) -> Result<()> {
        let (thread_id, position) = self.thread.unzip();
        let slot = self.is_due.then(|| engine.reserve(self)).flatten();
        let now = sql!(
            "INSERT INTO runs (id, kind, root_id, turn_id, thread_id, position, title, app, requester, surface, audience,
                               reply_to, wake_at, created_at, status, node, epoch)
             VALUES ($1, $2, $1, $3, $4, $5, $6, $7, $8, $9, $10, $11, CASE WHEN $12 THEN {now} END, {now}, $13, $14, $15)
             RETURNING created_at",
            self.id,
            Name(self.kind),
            self.turn_id,
            thread_id,
            position,
            title_of(self.request),
            self.app,
            self.requester,
            self.surface,
            Name(self.audience),
            self.reply_to,
            self.is_due && slot.is_none(),
            if slot.is_some() { "running" } else { "queued" },
            slot.as_ref().map(Slot::node),
            i64::from(slot.is_some())
        )
        .one(&mut *tx)
        .await?;
        match slot {
            Some(slot) => {
                let run = self.claimed_at(now);
                tx.after_commit(move || slot.work_on(run));
            }
            None if self.is_due => call_node(engine, tx),
            None => {}
        }
        search::index::request(tx, self).await
    }

    fn claimed_at(&self, claimed_at: i64) -> Run {
        Run {
            id: self.id.into(),
            kind: self.kind,
            root_id: self.id.into(),
            turn_id: self.turn_id.map(Into::into),
            parent_id: None,
            thread_id: self.thread.map(|(id, _)| id.into()),
            position: self.thread.map(|(_, position)| position),
            app: self.app.into(),
            requester: self.requester.into(),
            surface: self.surface.into(),
            audience: self.audience,
            reply_to: self.reply_to.map(Into::into),
            epoch: 1,
            attempts: 0,
            interruption: None,
            stop: false,
            claimed_at,
        }
    }
}

/// Refuses a person who has too many runs waiting for room. That is only counted while this node cannot start one at once.
pub(crate) async fn check_room(engine: &Engine, tx: &mut Tx, requester: &Person) -> Result<()> {
    let limit = engine.limits().queued;
    // The `||` keeps the planner on the runs that are due, and off the index of all that the person ever ran.
    let query = "SELECT 1 FROM runs WHERE requester || '' = $1 AND wake_at <= {now} LIMIT 1 OFFSET $2";
    if (engine.0.slots.has_backlog() || !engine.duty().is_on())
        && sql!(query, requester.id, limit as i64 - 1).optional::<i64>(tx).await?.is_some()
    {
        return Err(Error::too_many(format!(
            "the server is busy, and {limit} of your requests are waiting; try again later"
        )));
    }
    Ok(())
}

/// Queues a child with its parent's requester, audience and address, and hands it the ledger.
pub(crate) async fn delegate(
    engine: &Engine,
    tx: &mut Tx,
    parent_id: &str,
    child_id: &str,
    app: &str,
    message: &str,
) -> Result<()> {
    sql!(
        "INSERT INTO runs (id, kind, root_id, turn_id, parent_id, thread_id, position, title, app, requester, surface,
                           audience, reply_to, wake_at, created_at)
         SELECT $2, 'child', root_id, turn_id, id, thread_id, position, $3, $4, requester, surface,
                audience, reply_to, {now}, {now}
         FROM runs WHERE id = $1",
        parent_id,
        child_id,
        title_of(message),
        app
    )
    .execute(tx)
    .await?;
    sql!("UPDATE runs SET status = 'waiting', node = NULL, delegating = TRUE WHERE id = $1", parent_id)
        .execute(tx)
        .await?;
    call_node(engine, tx);
    search::index::delegation(tx, parent_id.split('.').next().unwrap_or(parent_id), app).await
}

/// Lets go of a run until `time`, or not at all if it was woken while it ran.
pub(crate) async fn park(engine: &Engine, tx: &mut Tx, run_id: &str, time: i64) -> Result<()> {
    let query = "UPDATE runs SET status = 'waiting', node = NULL, wake_at = CASE WHEN woken THEN {now} ELSE $2 END
                 WHERE id = $1";
    sql!(query, run_id, time).execute(tx).await?;
    call_node(engine, tx);
    Ok(())
}

/// Why a run is handed back, and when it is tried again.
#[derive(Debug, Default)]
pub(crate) struct HandBack {
    /// What interrupted it, if anything had begun.
    pub(crate) cause: Option<String>,
    /// Whether this uses one of its attempts.
    pub(crate) counts: bool,
    pub(crate) delay: std::time::Duration,
}

impl HandBack {
    /// Does nothing if the run has moved on from `epoch`.
    pub(crate) async fn apply(&self, engine: &Engine, tx: &mut Tx, run_id: &str, epoch: i64) -> Result<()> {
        sql!(
            "UPDATE runs SET status = 'queued', node = NULL, epoch = epoch + 1, attempts = attempts + $3,
                 interruption = COALESCE($4, interruption), wake_at = {now} + CASE WHEN woken THEN 0 ELSE $5 END
             WHERE id = $1 AND epoch = $2 AND node IS NOT NULL",
            run_id,
            epoch,
            u32::from(self.counts),
            self.cause.as_deref().map(|cause| text::one_line(cause, 1_000)),
            self.delay.as_millis() as i64
        )
        .execute(tx)
        .await?;
        call_node(engine, tx);
        Ok(())
    }
}

/// Ends a run, and wakes what waited for it: its parent, or the next message in its thread.
pub(crate) async fn finish(engine: &Engine, tx: &mut Tx, run: &Run, status: Status, error: Option<&str>) -> Result<()> {
    let query = "UPDATE runs SET status = $2, error = $3, node = NULL, finished_at = {now} WHERE id = $1";
    sql!(query, run.id, Name(status), error.map(|error| text::one_line(error, 1_000))).execute(tx).await?;
    let woken = if let Some(parent_id) = &run.parent_id {
        sql!("UPDATE runs SET delegating = FALSE, wake_at = {now} WHERE id = $1", parent_id).execute(tx).await?
    } else if let Some(thread_id) = &run.thread_id {
        let query = "UPDATE runs SET wake_at = {now} WHERE status = 'queued' AND wake_at IS NULL AND id = (
                         SELECT id FROM runs WHERE thread_id = $1 AND finished_at IS NULL AND parent_id IS NULL
                         ORDER BY position LIMIT 1)";
        sql!(query, thread_id).execute(tx).await?
    } else {
        0
    };
    if woken > 0 {
        call_node(engine, tx);
    }
    Ok(())
}

/// Makes a run look at its questions and its stop flag, whether it is asleep or about to be.
pub(crate) async fn wake(engine: &Engine, tx: &mut Tx, run_id: &str) -> Result<()> {
    let query = "UPDATE runs SET woken = TRUE, wake_at = CASE WHEN node IS NULL AND NOT delegating THEN {now} END
                 WHERE id = $1 AND finished_at IS NULL";
    sql!(query, run_id).execute(tx).await?;
    call_node(engine, tx);
    Ok(())
}

fn call_node(engine: &Engine, tx: &mut Tx) {
    let engine = engine.clone();
    tx.after_commit(move || engine.look_for_work());
}

impl Engine {
    /// Stops a run and everything it delegated to, for its requester or an admin. A write in flight finishes first.
    pub async fn stop(&self, tx: &mut Tx, person: &Person, run_id: &str) -> Result<()> {
        let query = "UPDATE runs SET stop = TRUE
                     WHERE id = (SELECT root_id FROM runs WHERE id = $1) AND (requester = $2 OR $3) RETURNING id";
        let root_id = sql!(query, run_id, person.id, person.is_admin()).optional::<String>(&mut *tx).await?;
        let root_id = root_id.ok_or_else(|| Error::not_found(format!("you have no run {run_id:?}")))?;

        let query = "SELECT id FROM runs WHERE root_id = $1 AND parent_id IS NOT NULL AND finished_at IS NULL";
        let children: Vec<String> = sql!(query, root_id).all(&mut *tx).await?;
        for id in children.iter().chain([&root_id]) {
            wake(self, tx, id).await?;
        }
        let engine = self.clone();
        tx.after_commit(move || {
            engine.0.slots.stop(&root_id);
            engine.0.peers.tell(|| Signal::Stop(root_id));
        });
        Ok(())
    }
}
