//! One server process: it claims due runs, keeps its lease, and rescues the runs of nodes that are gone.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use switchboard_store::{Presence, Store, Tx, sql};
use tokio::{
    sync::Notify,
    task::JoinHandle,
    time::{Instant, MissedTickBehavior},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{HandBack, Run};
use crate::{ABSENCE, Engine, RemoteAgent, Result, worker};

/// Runs that one claim takes, so that a backlog does not hold the writer for long.
const BATCH: usize = 256;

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

/// What this process is working on.
#[derive(Default)]
pub(crate) struct Local {
    work: Notify,
    /// By run and epoch: the root's id, and the worker's stop signal.
    active: Mutex<HashMap<(String, i64), (String, CancellationToken)>>,
}

impl Local {
    pub(crate) fn look_for_work(&self) {
        self.work.notify_one();
    }

    pub(crate) fn stop(&self, root_id: &str) {
        self.active.lock().values().filter(|(root, _)| root == root_id).for_each(|(_, stop)| stop.cancel());
    }
}

/// A process's share in working the queue.
pub struct Node {
    id: i64,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
}

struct Claimer {
    engine: Engine,
    id: i64,
    options: NodeOptions,
    presence: Presence,
    /// When it last renewed its lease, and when it last came back from letting that run out.
    renewed: Instant,
    lapsed: Option<Instant>,
    workers: TaskTracker,
    shutdown: CancellationToken,
}

impl Node {
    /// Takes over from processes that have died, and starts working. Fails if another server has the SQLite file.
    pub async fn start(engine: &Engine, options: NodeOptions) -> Result<Self> {
        let id = fastrand::i64(1..);
        let presence = engine.store().announce(id).await?;
        let shutdown = CancellationToken::new();
        let workers = TaskTracker::new();
        let claimer = Claimer {
            engine: engine.clone(),
            id,
            options,
            presence,
            renewed: Instant::now(),
            lapsed: None,
            workers,
            shutdown: shutdown.clone(),
        };

        // A dead process has let go of its lock, so its lease need not be waited out.
        let mut gone = Vec::new();
        for other in sql!("SELECT id FROM nodes").all(engine.store()).await? {
            gone.extend(claimer.presence.is_gone(other).await?.then_some(other));
        }
        claimer.renew_and_rescue(&gone, true).await?;
        Ok(Self { id, shutdown, task: tokio::spawn(claimer.run()) })
    }

    /// Its row in `nodes`, which lasts as long as its lease.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Stops claiming, lets writes in flight finish, and hands the runs back.
    pub async fn shut_down(self) {
        self.shutdown.cancel();
        let _ = self.task.await;
    }

    /// The addresses of the servers that were last seen on this database, the latest first.
    pub async fn urls(store: &Store) -> Result<Vec<String>> {
        Ok(sql!("SELECT url FROM nodes WHERE url IS NOT NULL ORDER BY expires_at DESC").all(store).await?)
    }
}

impl Engine {
    /// Takes every run from its worker, as the end of a lease does. The crash drill uses it to test what a worker does next.
    pub async fn rescue_every_run(&self, tx: &mut Tx) -> Result<()> {
        let claimed = sql!("SELECT id, epoch FROM runs WHERE node IS NOT NULL {for_update}").all(&mut *tx).await?;
        super::call_node(self, tx);
        rescue(tx, claimed).await
    }
}

async fn rescue(tx: &mut Tx, claims: Vec<(String, i64)>) -> Result<()> {
    let rescue = HandBack { cause: Some("the server stopped".into()), counts: true, delay: Duration::ZERO };
    for (run_id, epoch) in claims {
        tracing::info!(run = run_id, "resuming an interrupted run");
        rescue.apply(tx, &run_id, epoch).await?;
    }
    Ok(())
}

impl Claimer {
    /// Claiming and reconciling share one task, so a run that is ours and has no worker is really an orphan.
    async fn run(mut self) {
        let period = self.options.lease / 3;
        let mut heartbeat = tokio::time::interval_at(Instant::now() + period, period);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let engine = self.engine.clone();
        while !(self.shutdown.is_cancelled() && self.workers.is_empty()) {
            let pause = self.claim().await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot claim runs");
                period
            });
            tokio::select! {
                biased;
                _ = heartbeat.tick() => {
                    if let Err(error) = self.beat().await {
                        tracing::warn!(%error, "cannot renew this node's lease");
                    }
                }
                () = self.shutdown.cancelled(), if !self.workers.is_closed() => drop(self.workers.close()),
                () = self.workers.wait() => {}
                () = engine.0.local.work.notified() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
        if let Err(error) = self.leave().await {
            tracing::warn!(%error, "cannot sign off; another node will take over when the lease ends");
        }
        engine.0.closed.cancel();
    }

    /// Claims what is due, and returns how long it is until more will be.
    async fn claim(&self) -> Result<Duration> {
        let (store, surface) = (self.engine.store(), self.options.only_surface);
        let room = self.options.concurrency.saturating_sub(self.engine.0.local.active.lock().len()).min(BATCH);
        if room == 0 || self.shutdown.is_cancelled() {
            return Ok(self.options.lease);
        }
        let query = "SELECT wake_at - {now} FROM runs WHERE wake_at IS NOT NULL AND surface = COALESCE($1, surface)
                       AND ($2 LIKE '%,' || app || ',%' OR app NOT IN (SELECT id FROM served_apps))
                     ORDER BY wake_at LIMIT 1";
        let apps = format!(",{},", self.own_apps().join(","));
        match sql!(query, surface, apps).optional::<i64>(store).await? {
            None => return Ok(self.options.lease),
            Some(wait @ 1..) => return Ok(Duration::from_millis(wait as u64)),
            Some(_) => {}
        }

        let mut tx = store.begin().await?;
        let runs: Vec<Run> = sql!(
            "UPDATE runs SET status = 'running', node = $1, epoch = epoch + 1, wake_at = NULL, woken = FALSE
             WHERE id IN (SELECT id FROM runs WHERE wake_at <= {now} AND surface = COALESCE($2, surface)
                            AND ($4 LIKE '%,' || app || ',%' OR app NOT IN (SELECT id FROM served_apps))
                          ORDER BY wake_at LIMIT $3 {skip_locked})
             RETURNING id, kind, root_id, turn_id, parent_id, thread_id, position, app, requester, surface, audience,
                       reply_to, epoch, attempts, interruption,
                       (SELECT root.stop FROM runs root WHERE root.id = runs.root_id), {now}",
            self.id,
            surface,
            room as i64,
            apps
        )
        .all(&mut tx)
        .await?;
        tx.commit().await?;
        // None, when another node holds the rows that are due.
        let pause = Duration::from_millis(if runs.is_empty() { 50 } else { 0 });
        runs.into_iter().for_each(|run| self.spawn(run));
        Ok(pause)
    }

    /// The apps whose runs are this process's to work on. It also takes those that nobody serves, to fail them.
    fn own_apps(&self) -> Vec<String> {
        let own = self.engine.apps().into_iter().filter(|app| !app.remote().is_some_and(RemoteAgent::shares_queue));
        own.map(|app| app.id().into()).collect()
    }

    /// Keeps other processes from claiming runs that they have no app for, even while this one restarts.
    async fn renew_apps(&self, tx: &mut Tx) -> Result<()> {
        for app in self.own_apps() {
            let query = "INSERT INTO served_apps (id, seen_at) SELECT $1, {now}
                         WHERE NOT EXISTS (SELECT 1 FROM served_apps WHERE id = $1 AND seen_at > {now} - 60000)
                         ON CONFLICT (id) DO UPDATE SET seen_at = {now}";
            sql!(query, app).execute(tx).await?;
        }
        let query =
            "DELETE FROM served_apps WHERE id IN (SELECT id FROM served_apps WHERE seen_at < {now} - $1 {skip_locked})";
        sql!(query, ABSENCE.as_millis() as i64).execute(tx).await?;
        Ok(())
    }

    fn spawn(&self, run: Run) {
        let (engine, shutdown) = (self.engine.clone(), self.shutdown.clone());
        let (key, stop) = ((run.id.clone(), run.epoch), CancellationToken::new());
        engine.0.local.active.lock().insert(key.clone(), (run.root_id.clone(), stop.clone()));
        self.workers.spawn(async move {
            worker::work(&engine, run, stop, shutdown).await;
            engine.0.local.active.lock().remove(&key);
            engine.0.local.look_for_work();
        });
    }

    async fn beat(&mut self) -> Result<()> {
        if self.presence.is_lost() {
            self.presence = self.engine.store().announce(self.id).await?;
        }
        // A SQLite file has one server, whose lock is its lease.
        if self.engine.store().is_shared() {
            // After an outage everyone's lease has run out, and the others get as long again to renew theirs.
            let has_lapsed = |renewed: Instant| renewed.elapsed() > self.options.lease;
            self.renew_and_rescue(&[], !has_lapsed(self.renewed) && self.lapsed.is_none_or(has_lapsed)).await?;
            self.lapsed = has_lapsed(self.renewed).then(Instant::now).or(self.lapsed);
            self.renewed = Instant::now();
        }
        self.reconcile().await
    }

    async fn renew_and_rescue(&self, gone: &[i64], evicts_silent: bool) -> Result<()> {
        let mut tx = self.engine.store().begin().await?;
        let query = "INSERT INTO nodes (id, url, expires_at) VALUES ($1, $2, {now} + $3)
                     ON CONFLICT (id) DO UPDATE SET expires_at = {now} + $3";
        sql!(query, self.id, self.options.url, self.options.lease.as_millis() as i64).execute(&mut tx).await?;
        if self.engine.store().is_shared() {
            self.renew_apps(&mut tx).await?;
        }
        for node in gone {
            sql!("DELETE FROM nodes WHERE id = $1", node).execute(&mut tx).await?;
        }
        if evicts_silent {
            let query = "DELETE FROM nodes WHERE id IN (SELECT id FROM nodes WHERE expires_at < {now} {skip_locked})";
            sql!(query).execute(&mut tx).await?;
        }

        let query =
            "SELECT id, epoch FROM runs WHERE node IS NOT NULL AND node NOT IN (SELECT id FROM nodes) {skip_locked}";
        let orphans = sql!(query).all(&mut tx).await?;
        rescue(&mut tx, orphans).await?;
        Ok(tx.commit().await?)
    }

    /// Passes on a Stop that another node took, and frees runs whose worker could not reach the database to let go.
    async fn reconcile(&self) -> Result<()> {
        let (store, local) = (self.engine.store(), &self.engine.0.local);
        let query =
            "SELECT r.id, r.epoch, root.stop FROM runs r JOIN runs root ON root.id = r.root_id WHERE r.node = $1";
        for (claim, is_stopped) in sql!(query, self.id).all::<((String, i64), bool)>(store).await? {
            let stop = local.active.lock().get(&claim).map(|(_, stop)| stop.clone());
            match stop {
                Some(stop) if is_stopped => stop.cancel(),
                Some(_) => {}
                None => {
                    let orphan = HandBack { cause: Some("the database was unavailable".into()), ..HandBack::default() };
                    let mut tx = store.begin().await?;
                    orphan.apply(&mut tx, &claim.0, claim.1).await?;
                    tx.commit().await?;
                }
            }
        }
        Ok(())
    }

    async fn leave(&self) -> Result<()> {
        let mut tx = self.engine.store().begin().await?;
        sql!("DELETE FROM nodes WHERE id = $1", self.id).execute(&mut tx).await?;
        Ok(tx.commit().await?)
    }
}
