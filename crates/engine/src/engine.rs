//! The engine, and what it needs from the program around it.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_model::Model;
use switchboard_store::{Schema, Store, Tx};
use tokio::sync::{Notify, broadcast};
use tokio_util::sync::CancellationToken;

use crate::{
    App, Briefer, Duty, Error, Limits, Person, Question, Result,
    cluster::{Peers, Signal},
    fence::Pulse,
    live::Live,
    queue::slots::Slots,
};

/// The engine's tables.
pub const SCHEMA: Schema = Schema { name: "engine", migrations: &[include_str!("../migrations/001.sql")] };

/// Runs agents and actions on one database. Clones share everything.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) models: Arc<dyn ModelSource>,
    pub(crate) mailbox: Arc<dyn Mailbox>,
    pub(crate) briefer: OnceLock<Arc<dyn Briefer>>,
    pub(crate) routines: RwLock<BTreeMap<&'static str, Arc<dyn crate::Routine>>>,
    pub(crate) limits: Limits,
    pub(crate) live: Live,
    pub(crate) slots: Slots,
    pub(crate) peers: Peers,
    pub(crate) pulse: Pulse,
    duty: Duty,
    /// Cancelled once this process has handed its runs back.
    pub(crate) closed: CancellationToken,
    pub(crate) changes: broadcast::Sender<Change>,
    pub(crate) activity: broadcast::Sender<Arc<str>>,
    apps: RwLock<BTreeMap<String, Arc<App>>>,
    installed: Notify,
}

/// Chooses the model, before each response.
#[async_trait]
pub trait ModelSource: Send + Sync {
    /// The model for this person. A refusal fails the run with its message; after any other error the run tries again.
    async fn model(&self, requester: &Person) -> Result<Arc<dyn Model>>;

    /// The same, for an agent that names its own as `provider/model`.
    async fn named_model(&self, _requester: &Person, name: &str) -> Result<Arc<dyn Model>> {
        Err(Error::unavailable(format!("this server has one model, and cannot use {name}")))
    }
}

/// Takes what a run has to say to someone who is not watching its stream.
#[async_trait]
pub trait Mailbox: Send + Sync {
    /// Records `letter` in the transaction that commits the run's step. Delivery comes after the commit.
    async fn post(&self, tx: &mut Tx, letter: Letter<'_>) -> Result<()>;
}

/// A reply, a notice or a question.
#[derive(Debug, Clone, Copy)]
pub struct Letter<'a> {
    /// The [`Turn::reply_to`](crate::Turn::reply_to) of the message that began the run.
    pub to: &'a str,
    /// That run.
    pub run_id: &'a str,
    /// Markdown, never empty.
    pub text: &'a str,
    /// The question that the text asks, if it does.
    pub question: Option<&'a Question>,
}

/// A write that has succeeded. Both names are empty when some may have been missed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// The app that it was made in.
    pub app: String,
    /// The action's name.
    pub action: String,
}

impl Engine {
    /// An engine with no apps, on a store that has [`SCHEMA`]. Runs wait until a [`Node`](crate::Node) starts.
    pub fn new(
        store: Store,
        models: Arc<dyn ModelSource>,
        mailbox: Arc<dyn Mailbox>,
        limits: Limits,
        duty: Duty,
    ) -> Self {
        let peers = Peers::default();
        Self(Arc::new(Shared {
            store,
            models,
            mailbox,
            briefer: OnceLock::new(),
            routines: RwLock::default(),
            limits,
            live: Live::new(peers.clone()),
            slots: Slots::default(),
            peers,
            pulse: Pulse::default(),
            duty,
            closed: CancellationToken::new(),
            changes: broadcast::Sender::new(1024),
            activity: broadcast::Sender::new(1024),
            apps: RwLock::default(),
            installed: Notify::new(),
        }))
    }

    /// Has `briefer` prepare the agent of every run from now on. An engine has one.
    pub fn brief_with(&self, briefer: Arc<dyn Briefer>) {
        assert!(self.0.briefer.set(briefer).is_ok(), "an engine has one briefer");
    }

    /// The database.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// The bounds on a run.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// When this process may work.
    pub fn duty(&self) -> &Duty {
        &self.0.duty
    }

    /// Adds an app, or replaces the one with its id. A run sees the change when it is next claimed.
    pub fn install(&self, app: App) {
        self.0.apps.write().insert(app.id().into(), Arc::new(app));
        self.0.installed.notify_waiters();
    }

    /// Removes an app. Its unfinished runs will fail.
    pub fn uninstall(&self, id: &str) {
        self.0.apps.write().remove(id);
        self.0.installed.notify_waiters();
    }

    /// The app with this id, once it is no longer [starting](crate::Readiness::Starting).
    pub async fn started_app(&self, id: &str) -> Result<Arc<App>> {
        loop {
            let installed = self.0.installed.notified();
            match self.app(id)? {
                app if app.is_starting() => installed.await,
                app => return Ok(app),
            }
        }
    }

    /// The app with this id.
    pub fn app(&self, id: &str) -> Result<Arc<App>> {
        let apps = self.0.apps.read();
        apps.get(id).cloned().ok_or_else(|| {
            let known = apps.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Error::not_found(format!("there is no app {id:?}; the apps are {known}"))
        })
    }

    /// Every app, in the order of their ids.
    pub fn apps(&self) -> Vec<Arc<App>> {
        self.0.apps.read().values().cloned().collect()
    }

    /// The ids of the apps whose runs are this process's to work on.
    pub(crate) fn served_apps(&self) -> Vec<String> {
        self.0.apps.read().values().filter(|app| app.is_served_here()).map(|app| app.id().into()).collect()
    }

    /// The writes that succeed from now on, on any node.
    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.0.changes.subscribe()
    }

    /// The id of a person, each time that one of their runs is queued, asks, is answered or ends, on any node.
    pub fn activity(&self) -> broadcast::Receiver<Arc<str>> {
        self.0.activity.subscribe()
    }

    /// Reports on [`Self::activity`], once `tx` has committed, that something changed for this person alone.
    pub fn report_activity(&self, tx: &mut Tx, person_id: &str) {
        let (Self(shared), person_id) = (self.clone(), Arc::<str>::from(person_id));
        tx.after_commit(move || {
            shared.peers.tell(|| Signal::Activity(Arc::clone(&person_id)));
            let _ = shared.activity.send(person_id);
        });
    }

    /// Resolves when this process has handed its runs back, and open streams should end.
    pub async fn closed(&self) {
        self.0.closed.cancelled().await;
    }

    pub(crate) async fn model(&self, requester: &Person, agent: Option<&App>) -> Result<Arc<dyn Model>> {
        match agent.and_then(|agent| agent.model.as_deref()) {
            Some(name) => self.0.models.named_model(requester, name).await,
            None => self.0.models.model(requester).await,
        }
    }

    pub(crate) async fn post(&self, tx: &mut Tx, letter: Letter<'_>) -> Result<()> {
        // A model can write a character that the store cannot hold.
        let text = letter.text.trim().replace('\0', "\u{fffd}");
        self.0.mailbox.post(tx, Letter { text: &text, ..letter }).await
    }
}
