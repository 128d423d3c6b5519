//! One server process: it keeps its lease, and claims runs as they fall due.

use std::{sync::Arc, time::Duration};

use switchboard_store::{Store, sql};
use tokio::{runtime::Handle, task::JoinHandle, time::Instant};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use super::{due, lease::Lease, slots::Crew};
use crate::{Engine, Result, cluster};

/// How a [`Node`] works.
#[derive(Debug, Clone)]
pub struct NodeOptions {
    /// Where this process answers HTTP on its own machine, if it does.
    pub url: Option<String>,
    /// Claims only runs from this surface. A command that is soon over takes no one else's work.
    pub only_surface: Option<&'static str>,
    /// Runs that it works on at once.
    pub concurrency: usize,
    /// How long it may be silent before another node takes its runs. It renews three times as often.
    pub lease: Duration,
}

impl Default for NodeOptions {
    fn default() -> Self {
        Self { url: None, only_surface: None, concurrency: 4_096, lease: Duration::from_secs(6) }
    }
}

/// A process's share in working the queue.
pub struct Node {
    crew: Arc<Crew>,
    task: JoinHandle<()>,
}

impl Node {
    /// Takes over from processes that have died, and starts working. Fails if another server has the SQLite file.
    pub async fn start(engine: &Engine, options: NodeOptions) -> Result<Self> {
        let (workers, shutdown) = (TaskTracker::new(), CancellationToken::new());
        let crew = Arc::new(Crew { node: fastrand::i64(1..), options, workers, shutdown, runtime: Handle::current() });
        let lease = Lease::take(engine, &crew).await?;
        let mut upkeep = Vec::new();
        if engine.store().is_shared() {
            let own = engine.clone();
            upkeep.push(AbortOnDropHandle::new(tokio::spawn(async move { own.0.pulse.keep().await })));
            upkeep.push(cluster::join(engine).await?);
        }
        engine.0.slots.staff(Some(Arc::clone(&crew)));
        let (engine, its_crew) = (engine.clone(), Arc::clone(&crew));
        let task = tokio::spawn(async move {
            work(&engine, &its_crew, lease).await;
            drop(upkeep);
        });
        Ok(Self { crew, task })
    }

    /// Its row in `nodes`, which lasts as long as its lease.
    pub fn id(&self) -> i64 {
        self.crew.node
    }

    /// Stops claiming, lets writes in flight finish, and hands the runs back.
    pub async fn shut_down(self) {
        self.crew.shutdown.cancel();
        let _ = self.task.await;
    }

    /// The addresses of the servers that were last seen on this database, the latest first.
    pub async fn urls(store: &Store) -> Result<Vec<String>> {
        Ok(sql!("SELECT url FROM nodes WHERE url IS NOT NULL ORDER BY expires_at DESC").all(store).await?)
    }
}

/// Claims and patrols share one task, so a run that is ours and has no slot is really an orphan.
async fn work(engine: &Engine, crew: &Arc<Crew>, mut lease: Lease) {
    let (Crew { options, workers, shutdown, .. }, duty, slots) = (&**crew, engine.duty(), &engine.0.slots);
    let (mut next_patrol, mut busy) = (Instant::now() + options.lease / 6, None);
    while !(shutdown.is_cancelled() && workers.is_empty()) {
        let call = slots.take_call();
        busy = if call.is_some() || busy.is_some() || duty.is_on() { duty.take_on() } else { None };
        drop(call);
        if next_patrol <= Instant::now() {
            next_patrol = Instant::now() + options.lease / 6;
            if let Err(error) = lease.patrol().await {
                tracing::warn!(%error, "cannot look for interrupted runs");
            }
        }
        let mut pause = None;
        if busy.is_some() && !shutdown.is_cancelled() {
            pause = due::claim(engine, crew).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot claim runs");
                Some(options.lease / 3)
            });
        }
        busy.take_if(|_| !lease.awaits_rescue && pause.is_none_or(|pause| !duty.can_wait(pause)));
        tokio::select! {
            biased;
            () = shutdown.cancelled(), if !workers.is_closed() => drop(workers.close()),
            () = workers.wait() => {}
            () = slots.nudged() => {}
            () = duty.ended(), if busy.is_some() => {}
            () = tokio::time::sleep_until(pause.map_or(next_patrol, |it| next_patrol.min(Instant::now() + it))) => {}
        }
    }
    slots.staff(None);
    if let Err(error) = lease.give_up().await {
        tracing::warn!(%error, "cannot sign off; another node will take over when the lease ends");
    }
    engine.0.closed.cancel();
}
