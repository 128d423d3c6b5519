//! What a handler knows about its call.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use switchboard_store::{Store, Target, Tx};
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::Instant,
};

use crate::{App, Audience, Engine, Error, Person, Preview, Result};

/// How long a call waits for its turn to write.
const BUSY_AFTER: Duration = Duration::from_mins(1);

/// Who is calling, from where, and what the call may use.
#[derive(Clone)]
pub struct Context {
    pub(crate) origin: Arc<Origin>,
    key: String,
    /// Present for a transactional write. The transaction opens on first use, since on SQLite it holds the only writer.
    pub(crate) tx: Option<Arc<TxSlot>>,
    /// What was shown and approved, for a reviewed call.
    pub(crate) approved: Option<Arc<Preview>>,
    /// The app as this run was briefed, if a model made the call.
    pub(crate) agent: Option<Arc<App>>,
}

/// What all the calls of one run, or one request, have in common.
pub(crate) struct Origin {
    pub(crate) engine: Engine,
    pub(crate) app: String,
    pub(crate) requester: Person,
    pub(crate) surface: String,
    pub(crate) audience: Audience,
    /// No model of ours chose the call.
    pub(crate) is_direct: bool,
    pub(crate) run_id: Option<String>,
    pub(crate) thread_id: Option<String>,
    pub(crate) reach: Option<Vec<String>>,
}

/// Holds a call's transaction, and its deadline.
pub(crate) struct TxSlot {
    pub(crate) tx: Arc<Mutex<Option<Tx>>>,
    /// The wait for the transaction is the server's and not the action's, and moves this on.
    pub(crate) deadline: parking_lot::Mutex<Instant>,
}

/// The transaction of a transactional write. The executor commits it.
pub struct TxGuard(OwnedMutexGuard<Option<Tx>>);

impl Context {
    pub(crate) fn new(origin: &Arc<Origin>, key: impl Into<String>) -> Self {
        Self { origin: Arc::clone(origin), key: key.into(), tx: None, approved: None, agent: None }
    }

    /// The person whose rights the call has.
    pub fn requester(&self) -> &Person {
        &self.origin.requester
    }

    /// Where they asked: `chat`, `http`, `cli`, or a platform such as `slack`.
    pub fn surface(&self) -> &str {
        &self.origin.surface
    }

    /// Whether the requester wrote the input. What their agent writes, here or through MCP or A2A, is a model's text.
    pub fn is_in_person(&self) -> bool {
        self.origin.is_direct && matches!(self.surface(), "http" | "cli")
    }

    /// Whether this [reviewed](crate::Action::reviewed) call's approver has seen its preview, and approved it.
    pub fn is_approved(&self) -> bool {
        self.approved.is_some()
    }

    /// Who may come to see the result.
    pub fn audience(&self) -> Audience {
        self.origin.audience
    }

    /// The id of the app that the call was made in.
    pub fn app(&self) -> &str {
        &self.origin.app
    }

    /// The only other apps that the request may reach, if it is limited. Whatever the call starts must keep to them.
    pub fn reach(&self) -> Option<&[String]> {
        self.origin.reach.as_deref()
    }

    /// A key that is the same for every try of this call, and for no other call.
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }

    /// The run that the person's message began, if the call is part of one.
    pub fn run_id(&self) -> Option<&str> {
        self.origin.run_id.as_deref()
    }

    /// That run's thread.
    pub fn thread_id(&self) -> Option<&str> {
        self.origin.thread_id.as_deref()
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.origin.engine
    }

    /// The server's database, for reading what is committed.
    pub fn store(&self) -> &Store {
        self.engine().store()
    }

    /// The transaction that will commit with this call's result. Only a transactional action has one.
    pub async fn tx(&self) -> Result<TxGuard> {
        let slot = self.tx.as_ref().ok_or_else(|| Error::other("only a transactional action has a transaction"))?;
        let tx = Arc::clone(&slot.tx).try_lock_owned();
        let mut tx = tx.map_err(|_| Error::other("the action already holds its transaction"))?;
        if tx.is_none() {
            let left = std::mem::replace(&mut *slot.deadline.lock(), Instant::now() + 2 * BUSY_AFTER) - Instant::now();
            let begun = tokio::time::timeout(BUSY_AFTER, self.store().begin()).await;
            *slot.deadline.lock() = Instant::now() + left;
            *tx = Some(
                begun.map_err(|_| switchboard_store::Error::Unavailable("it is busy with other writes".into()))??,
            );
        }
        Ok(TxGuard(tx))
    }
}

impl Deref for TxGuard {
    type Target = Tx;

    fn deref(&self) -> &Tx {
        self.0.as_ref().expect("a guard is made only for an open transaction")
    }
}

impl DerefMut for TxGuard {
    fn deref_mut(&mut self) -> &mut Tx {
        self.0.as_mut().expect("a guard is made only for an open transaction")
    }
}

impl<'a> From<&'a mut TxGuard> for Target<'a> {
    fn from(guard: &'a mut TxGuard) -> Self {
        Self::Tx(guard)
    }
}
