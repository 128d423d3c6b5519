//! The way in for the program around this crate.

use std::sync::{Arc, atomic::AtomicBool};

use switchboard_engine::{Engine, Error, Node, Result};
use switchboard_store::{Schema, Store};
use switchboard_workspace::{Settings, Transcriber, vault::Vault};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Outbox, Webhook,
    connections::Connections,
    inbox::{Intake, Reader},
    lanes::Lanes,
    listeners, notes,
    outbox::Courier,
    platform::{Kind, Received},
};

/// The tables of the inbox, the outbox, links and destinations. They come after the engine's.
pub const SCHEMA: Schema = Schema { name: "channels", migrations: &[include_str!("../migrations/001.sql")] };

/// Every chat platform, in front of one agent. Clones share everything.
#[derive(Clone)]
pub struct Channels(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) engine: Engine,
    /// The app whose agent answers.
    pub(crate) app: String,
    pub(crate) outbox: Outbox,
    pub(crate) connections: Connections,
    pub(crate) transcriber: Option<Transcriber>,
    integrations_url: String,
    pub(crate) inbox_lanes: Lanes,
    pub(crate) is_inbox_full: AtomicBool,
    /// Messages that one sender may put to the agent in one chat, in an hour.
    pub(crate) chat_budget: u32,
    pub(crate) tasks: TaskTracker,
    pub(crate) shutdown: CancellationToken,
}

/// The work of [`Channels`] in this process.
pub struct Running(Channels);

/// What [`Channels`] are made of.
pub struct Setup<'a> {
    /// The engine.
    pub engine: &'a Engine,
    /// Its mailbox.
    pub outbox: Outbox,
    /// The app whose agent answers.
    pub app: &'a str,
    /// The operator's settings.
    pub settings: &'a Settings,
    /// Where credentials are read from, and saved.
    pub vault: &'a Vault,
    /// A client that follows no redirect.
    pub http: reqwest::Client,
    /// With `/PLATFORM/webhook` after it, where a platform reaches this server.
    pub integrations_url: String,
}

impl Channels {
    /// A platform is connected whenever its credentials are set.
    pub fn new(Setup { engine, outbox, app, settings, vault, http, integrations_url }: Setup<'_>) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            engine: engine.clone(),
            app: app.into(),
            outbox,
            transcriber: Transcriber::new(settings, &http)?,
            connections: Connections::new(vault.clone(), http),
            integrations_url,
            inbox_lanes: Lanes::new(engine.duty().clone()),
            is_inbox_full: AtomicBool::new(false),
            chat_budget: settings.parse("CHANNEL_MESSAGES_PER_HOUR")?.unwrap_or(120),
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
        })))
    }

    /// Verifies a webhook and commits what it holds. Returns the plain text to answer with, under status 200.
    pub async fn webhook(&self, platform: &str, webhook: &Webhook) -> Result<String> {
        let intake = Intake { channels: self.clone(), platform: Kind::named(platform)?.name };
        match self.0.connections.get(platform).await?.platform.receive(webhook).await {
            Ok(Received::Challenge(text)) => Ok(text),
            Ok(Received::Events(events)) => intake.accept(events).await.map(|()| String::new()),
            Err(error) => {
                self.report_refusal(platform, &error).await?;
                Err(error)
            }
        }
    }

    /// A wrong secret is the commonest fault in a set-up. Anyone can cause this, so it is written once a minute at most.
    async fn report_refusal(&self, platform: &str, error: &Error) -> Result<()> {
        let recently = jiff::Timestamp::now().as_millisecond() - 60_000;
        if notes::last_error(self.store(), platform).await?.is_none_or(|(_, at)| at < recently) {
            notes::report_now(self.store(), platform, &format!("a webhook was refused: {error}")).await?;
        }
        Ok(())
    }

    pub(crate) fn webhook_url(&self, kind: &Kind) -> String {
        format!("{}/{}/webhook", self.0.integrations_url, kind.name)
    }

    /// Starts reading the inbox and sending the outbox, beginning with whatever an earlier process left.
    pub fn start(&self, node: &Node) -> Running {
        let Shared { tasks, shutdown, outbox, inbox_lanes, .. } = &*self.0;
        tasks.spawn(inbox_lanes.clone().work(Reader(self.clone()), shutdown.clone()));
        tasks.spawn(outbox.lanes.clone().work(Courier { channels: self.clone(), node: node.id() }, shutdown.clone()));
        self.spawn(listeners::supervise(self.clone(), node.id()));
        Running(self.clone())
    }

    /// Looks at once for whatever waits in the inbox or the outbox.
    pub fn look_for_work(&self) {
        self.0.inbox_lanes.wake_all();
        self.0.outbox.lanes.wake_all();
    }

    pub(crate) fn store(&self) -> &Store {
        self.0.engine.store()
    }

    /// Runs a task that is safe to drop at shutdown.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(self.0.shutdown.clone().run_until_cancelled_owned(task));
    }
}

impl Running {
    /// Lets sends in flight finish. Call it before the node shuts down, whose lease covers them.
    pub async fn shut_down(self) {
        let Shared { tasks, shutdown, .. } = &*self.0.0;
        shutdown.cancel();
        tasks.close();
        tasks.wait().await;
    }
}
