//! A node's hold on its runs, and the rescue of the runs of nodes that are gone.

use std::{sync::Arc, time::Duration};

use switchboard_store::{Presence, Tx, sql};
use tokio::time::Instant;

use super::{HandBack, slots::Crew};
use crate::{ABSENCE, Engine, Result};

/// The lease on a SQLite file. It has one server, whose lock ends with its process.
const FOR_GOOD: Duration = Duration::from_hours(100 * 365 * 24);

pub(super) struct Lease {
    engine: Engine,
    crew: Arc<Crew>,
    presence: Presence,
    /// When it was last renewed, and when this node last came back from being out of touch.
    renewed: Instant,
    returned: Option<Instant>,
    has_failed: bool,
    /// A silent node holds runs, and is being given time to renew its lease.
    pub(super) awaits_rescue: bool,
}

impl Lease {
    /// Takes over from processes that have died. Fails if another server has the SQLite file.
    pub(super) async fn take(engine: &Engine, crew: &Arc<Crew>) -> Result<Self> {
        let presence = engine.store().announce(crew.node).await?;
        // A dead process has let go of its lock, so its lease need not be waited out.
        let mut gone = Vec::new();
        for other in sql!("SELECT id FROM nodes").all(engine.store()).await? {
            gone.extend(presence.is_gone(other).await?.then_some(other));
        }
        let (engine, crew, renewed) = (engine.clone(), Arc::clone(crew), Instant::now());
        let mut lease =
            Self { engine, crew, presence, renewed, returned: None, has_failed: false, awaits_rescue: false };
        lease.renew_and_rescue(&gone, true).await?;
        Ok(lease)
    }

    pub(super) async fn beat(&mut self) -> Result<()> {
        if self.engine.store().is_shared() {
            // After an outage everyone's lease has run out, and the others get as long again to renew theirs.
            let length = self.crew.options.lease;
            if std::mem::replace(&mut self.has_failed, true) || self.renewed.elapsed() > length {
                self.returned = Some(Instant::now());
            }
            if self.presence.is_lost() {
                self.returned = Some(Instant::now());
                self.presence = self.engine.store().announce(self.crew.node).await?;
            }
            self.renew_and_rescue(&[], self.returned.is_none_or(|returned| returned.elapsed() > length)).await?;
            self.has_failed = false;
        }
        self.reconcile().await
    }

    pub(super) async fn give_up(self) -> Result<()> {
        let mut tx = self.engine.store().begin().await?;
        sql!("DELETE FROM nodes WHERE id = $1", self.crew.node).execute(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    async fn renew_and_rescue(&mut self, gone: &[i64], evicts_silent: bool) -> Result<()> {
        let (engine, Crew { node, options, .. }) = (&self.engine, &*self.crew);
        let length = if engine.store().is_shared() { options.lease } else { FOR_GOOD };
        let (began, mut tx) = (Instant::now(), engine.store().begin().await?);
        let query = "INSERT INTO nodes (id, url, expires_at) VALUES ($1, $2, {now} + $3)
                     ON CONFLICT (id) DO UPDATE SET expires_at = {now} + $3";
        sql!(query, node, options.url, length.as_millis() as i64).execute(&mut tx).await?;
        if engine.store().is_shared() {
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
        rescue(engine, &mut tx, orphans).await?;

        let query = "SELECT EXISTS (SELECT 1 FROM nodes WHERE id <> $1),
                            EXISTS (SELECT 1 FROM nodes JOIN runs ON runs.node = nodes.id WHERE expires_at < {now})";
        let (has_peers, awaits_rescue): (bool, _) = sql!(query, node).one(&mut tx).await?;
        tx.commit().await?;
        engine.0.peers.set_present(has_peers);
        engine.0.slots.lease_until(began + length / 3 * 2);
        (self.renewed, self.awaits_rescue) = (began, awaits_rescue);
        Ok(())
    }

    /// Keeps other processes from claiming runs that they have no app for, even while this one restarts.
    async fn renew_apps(&self, tx: &mut Tx) -> Result<()> {
        let fresh: Vec<String> = sql!("SELECT id FROM served_apps WHERE seen_at > {now} - 60000").all(&mut *tx).await?;
        for app in self.engine.served_apps().into_iter().filter(|app| !fresh.contains(app)) {
            let query = "INSERT INTO served_apps (id, seen_at) VALUES ($1, {now}) ON CONFLICT (id) DO NOTHING";
            if !self.touch_app(tx, &app).await? {
                sql!(query, app).execute(tx).await?;
            }
        }
        let query =
            "DELETE FROM served_apps WHERE id IN (SELECT id FROM served_apps WHERE seen_at < {now} - $1 {skip_locked})";
        sql!(query, ABSENCE.as_millis() as i64).execute(tx).await?;
        Ok(())
    }

    /// Whether the app has a row. A node that froze while it held that row must not hold up this one's heartbeat.
    async fn touch_app(&self, tx: &mut Tx, app: &str) -> Result<bool> {
        let query = "UPDATE served_apps SET seen_at = {now} WHERE id IN (SELECT id FROM served_apps WHERE id = $1 {skip_locked})";
        sql!(query, app).execute(tx).await?;
        Ok(sql!("SELECT EXISTS (SELECT 1 FROM served_apps WHERE id = $1)", app).one(tx).await?)
    }

    /// Passes on a Stop whose signal was lost, and frees runs whose worker could not reach the database to let go.
    async fn reconcile(&self) -> Result<()> {
        let store = self.engine.store();
        let query =
            "SELECT r.id, r.epoch, root.stop FROM runs r JOIN runs root ON root.id = r.root_id WHERE r.node = $1";
        let mut orphans = Vec::new();
        for (claim, is_stopped) in sql!(query, self.crew.node).all::<((String, i64), bool)>(store).await? {
            match self.engine.0.slots.worker_of(&claim) {
                Some(stop) if is_stopped => stop.cancel(),
                Some(_) => {}
                None => orphans.push(claim),
            }
        }
        for (run_id, epoch) in orphans {
            let orphan = HandBack { cause: Some("the database was unavailable".into()), ..HandBack::default() };
            let mut tx = store.begin().await?;
            orphan.apply(&self.engine, &mut tx, &run_id, epoch).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

impl Engine {
    /// Takes every run from its worker, as the end of a lease does. The crash drill uses it to test what a worker does next.
    pub async fn rescue_every_run(&self, tx: &mut Tx) -> Result<()> {
        let claimed = sql!("SELECT id, epoch FROM runs WHERE node IS NOT NULL {for_update}").all(&mut *tx).await?;
        rescue(self, tx, claimed).await
    }
}

async fn rescue(engine: &Engine, tx: &mut Tx, claims: Vec<(String, i64)>) -> Result<()> {
    let rescue = HandBack { cause: Some("the server stopped".into()), counts: true, delay: Duration::ZERO };
    for (run_id, epoch) in claims {
        tracing::info!(run = run_id, "resuming an interrupted run");
        rescue.apply(engine, tx, &run_id, epoch).await?;
    }
    Ok(())
}
