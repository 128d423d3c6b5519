//! The way in for the program around this crate.

use std::{sync::Arc, time::Duration};

use switchboard_engine::{Engine, Node, Result};
use switchboard_store::{Schema, Store, sql};
use switchboard_workspace::Settings;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Outbox, Webhook,
    connections::Connections,
    inbox::{self, Reader},
    lanes::Lanes,
    outbox::Courier,
    platform::Received,
};

/// The tables of the inbox, the outbox and links. They come after the engine's.
pub const SCHEMA: Schema = Schema { name: "channels", migrations: &[include_str!("../migrations/001.sql")] };

/// How long messages are remembered: well past WhatsApp's seven days of retries.
const RETENTION: Duration = Duration::from_hours(30 * 24);

/// Every chat platform, in front of one agent. Clones share everything.
#[derive(Clone)]
pub struct Channels(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) engine: Engine,
    /// The app whose agent answers.
    pub(crate) app: String,
    pub(crate) outbox: Outbox,
    pub(crate) connections: Connections,
    pub(crate) inbox_lanes: Lanes,
    /// Messages that one sender may put to the agent in one chat, in an hour.
    pub(crate) chat_budget: u32,
    pub(crate) tasks: TaskTracker,
    pub(crate) shutdown: CancellationToken,
}

/// The work of [`Channels`] in this process.
pub struct Running(Channels);

impl Channels {
    /// Connects the platforms whose credentials are in `settings` to the agent of `app`. `outbox` is the engine's mailbox.
    pub fn new(engine: Engine, outbox: Outbox, app: &str, settings: &Settings, http: reqwest::Client) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            engine,
            app: app.into(),
            outbox,
            connections: Connections::new(settings, &http)?,
            inbox_lanes: Lanes::default(),
            chat_budget: settings.parse("CHANNEL_MESSAGES_PER_HOUR")?.unwrap_or(120),
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
        })))
    }

    /// Verifies a webhook and commits what it holds. Returns the plain text to answer with, under status 200.
    pub async fn webhook(&self, platform: &str, webhook: &Webhook) -> Result<String> {
        match self.0.connections.get(platform)?.platform.receive(webhook).await? {
            Received::Challenge(text) => Ok(text),
            Received::Events(events) => inbox::accept(self, platform, events).await.map(|()| String::new()),
        }
    }

    /// Starts reading the inbox and sending the outbox, beginning with whatever an earlier process left.
    pub fn start(&self, node: &Node) -> Running {
        let Shared { tasks, shutdown, outbox, inbox_lanes, .. } = &*self.0;
        tasks.spawn(inbox_lanes.clone().work(Reader(self.clone()), shutdown.clone()));
        tasks.spawn(outbox.lanes.clone().work(Courier { channels: self.clone(), node: node.id() }, shutdown.clone()));
        self.spawn(self.clone().forget_old_messages());
        Running(self.clone())
    }

    pub(crate) fn store(&self) -> &Store {
        self.0.engine.store()
    }

    /// Runs a task that is safe to drop at shutdown.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(self.0.shutdown.clone().run_until_cancelled_owned(task));
    }

    async fn forget_old_messages(self) {
        let forget = async || {
            let (mut tx, age) = (self.store().begin().await?, RETENTION.as_millis() as i64);
            sql!("DELETE FROM inbox WHERE created_at < {now} - $1 AND due_at IS NULL", age).execute(&mut tx).await?;
            sql!("DELETE FROM outbox WHERE queued_at < {now} - $1 AND due_at IS NULL", age).execute(&mut tx).await?;
            sql!("DELETE FROM channel_notes WHERE expires_at < {now}").execute(&mut tx).await?;
            tx.commit().await
        };
        loop {
            tokio::time::sleep(Duration::from_hours(1)).await;
            if let Err(error) = forget().await {
                tracing::warn!(%error, "cannot delete old messages");
            }
        }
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
