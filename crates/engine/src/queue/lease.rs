//! A node's hold on its runs, and the rescue of the runs of nodes that are gone.

use std::{collections::HashMap, sync::Arc, time::Duration};

use switchboard_store::{Presence, Tx, sql};
use tokio_util::task::AbortOnDropHandle;

use super::{
    HandBack,
    heartbeat::{self, Contact},
    slots::Crew,
};
use crate::{ABSENCE, Engine, Result};

/// The lease on a SQLite file. It has one server, whose lock ends with its process.
const FOR_GOOD: Duration = Duration::from_hours(100 * 365 * 24);

pub(super) struct Lease {
    engine: Engine,
    crew: Arc<Crew>,
    keeper: Keeper,
    contact: Arc<Contact>,
    /// A silent node holds runs, and is being given time to renew its lease.
    pub(super) awaits_rescue: bool,
}

/// What keeps a lease, for as long as it is held.
enum Keeper {
    Lock { _presence: Presence },
    Heartbeat(AbortOnDropHandle<()>),
}

impl Lease {
    /// Takes over from processes that have died. Fails if another server has the SQLite file.
    pub(super) async fn take(engine: &Engine, crew: &Arc<Crew>) -> Result<Self> {
        let (store, contact) = (engine.store(), Arc::new(Contact::new(crew.options.lease)));
        let length = if store.is_shared() { crew.options.lease } else { FOR_GOOD }.as_millis() as i64;
        let presence = store.announce(crew.node).await?;

        // A dead process has let go of its lock, so its lease need not be waited out. But a restart of the database drops
        // every lock, and one that is missing then says nothing of a node that has not renewed its lease since.
        let (restarted_at, mut gone) = (presence.database_started_at().await?, Vec::new());
        let query = "SELECT id FROM nodes WHERE expires_at - $1 >= $2";
        for other in sql!(query, crew.options.lease.as_millis() as i64, restarted_at).all(store).await? {
            gone.extend(presence.is_gone(other).await?.then_some(other));
        }
        if sql!("SELECT {now} - $1 < $2", crew.options.lease.as_millis() as i64, restarted_at).one(store).await? {
            contact.lapse();
        }
        let mut tx = store.begin().await?;
        heartbeat::renewal(crew, &length).execute(&mut tx).await?;
        for node in gone {
            sql!("DELETE FROM nodes WHERE id = $1", node).execute(&mut tx).await?;
        }

        let keeper = if store.is_shared() {
            let beating = heartbeat::keep_beating(engine.clone(), Arc::clone(crew), presence, Arc::clone(&contact));
            Keeper::Heartbeat(AbortOnDropHandle::new(tokio::spawn(beating)))
        } else {
            Keeper::Lock { _presence: presence }
        };
        let mut lease = Self { engine: engine.clone(), crew: Arc::clone(crew), keeper, contact, awaits_rescue: false };
        lease.rescue_orphans(tx).await?;
        Ok(lease)
    }

    /// Looks for runs that have no worker, here or on another node.
    pub(super) async fn patrol(&mut self) -> Result<()> {
        if self.engine.store().is_shared() {
            self.rescue_orphans(self.engine.store().begin().await?).await?;
        }
        self.reconcile().await
    }

    pub(super) async fn give_up(self) -> Result<()> {
        if let Keeper::Heartbeat(heartbeat) = &self.keeper {
            heartbeat.abort();
        }
        let mut tx = self.engine.store().begin().await?;
        sql!("DELETE FROM nodes WHERE id = $1", self.crew.node).execute(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    async fn rescue_orphans(&mut self, mut tx: Tx) -> Result<()> {
        let (engine, node) = (&self.engine, self.crew.node);
        if engine.store().is_shared() {
            self.renew_apps(&mut tx).await?;
        }
        if self.contact.is_steady() {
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
        self.awaits_rescue = awaits_rescue;
        Ok(())
    }

    /// Keeps other processes from claiming runs that they have no app for, even while this one restarts. It waits for no
    /// row, since a node may have frozen while it held one.
    async fn renew_apps(&self, tx: &mut Tx) -> Result<()> {
        let listed: HashMap<String, bool> =
            sql!("SELECT id, seen_at > {now} - 60000 FROM served_apps").all(&mut *tx).await?.into_iter().collect();
        for app in self.engine.served_apps() {
            let query = match listed.get(&app) {
                Some(true) => continue,
                Some(false) => {
                    "UPDATE served_apps SET seen_at = {now} WHERE id IN (SELECT id FROM served_apps WHERE id = $1 {skip_locked})"
                }
                None => "INSERT INTO served_apps (id, seen_at) VALUES ($1, {now}) ON CONFLICT (id) DO NOTHING",
            };
            sql!(query, app).execute(tx).await?;
        }
        let query =
            "DELETE FROM served_apps WHERE id IN (SELECT id FROM served_apps WHERE seen_at < {now} - $1 {skip_locked})";
        sql!(query, ABSENCE.as_millis() as i64).execute(tx).await?;
        Ok(())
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
        tracing::info!(run_id, "resuming an interrupted run");
        rescue.apply(engine, tx, &run_id, epoch).await?;
    }
    Ok(())
}
