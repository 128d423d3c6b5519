//! Processes on one database find each other there. Each lists its apps, and Dispatch takes up those of the others.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::Deserialize;
use switchboard_engine::{ABSENCE, App, Result};
use switchboard_protocols::{Endpoint, a2a::A2aClient, trusting_client};
use switchboard_store::sql;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{DEFAULT_PATIENCE, Peers};
use crate::apps::{
    DISPATCH,
    registry::{Entry, Registry},
};

/// How often this process's rows are renewed.
const RENEWAL: Duration = Duration::from_mins(5);
/// How often a neighbour's card is read: while it does not answer, and while it does.
const CHECK: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(15));

pub(in crate::apps) struct Neighbours {
    registry: Arc<Registry>,
    peers: Peers,
    has_dispatch: bool,
    /// The id, name and description of each app that was last listed, and when.
    listed: Option<(Instant, Vec<[String; 3]>)>,
    found: BTreeMap<String, Found>,
}

struct Found {
    row: Row,
    generation: u64,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, PartialEq, Deserialize)]
struct Row {
    app: String,
    url: String,
    name: String,
    description: String,
}

impl Neighbours {
    pub(in crate::apps) fn new(registry: &Arc<Registry>, peers: &Peers, has_dispatch: bool) -> Self {
        Self {
            registry: Arc::clone(registry),
            peers: peers.clone(),
            has_dispatch,
            listed: None,
            found: BTreeMap::new(),
        }
    }

    pub(in crate::apps) async fn keep_up(mut self, period: Duration) {
        loop {
            tokio::time::sleep(period).await;
            if let Err(error) = self.sweep().await {
                tracing::debug!(%error, "cannot look for other processes' apps");
            }
        }
    }

    pub(in crate::apps) async fn sweep(&mut self) -> Result<()> {
        self.list_own().await?;
        if self.has_dispatch && self.peers.0.engine.store().is_shared() { self.find_others().await } else { Ok(()) }
    }

    async fn list_own(&mut self) -> Result<()> {
        let describe = |app: &Arc<App>| [app.id(), app.name(), app.description()].map(String::from);
        let apps: Vec<_> = self.registry.signing_apps().iter().map(describe).collect();
        if self.listed.as_ref().is_some_and(|(at, listed)| at.elapsed() < RENEWAL && *listed == apps) {
            return Ok(());
        }
        let peers = &self.peers;
        let mut tx = peers.0.engine.store().begin().await?;
        for [id, name, description] in &apps {
            let is_callable = peers.0.is_serving && peers.0.engine.app(id).is_ok_and(|app| app.remote().is_none());
            let (key, url) = (peers.key(id), is_callable.then(|| peers.address(id)));
            sql!(
                "INSERT INTO peers (key_id, app, public_key, url, name, description, seen_at)
                 VALUES ($1, $2, $3, $4, $5, $6, {now})
                 ON CONFLICT (key_id) DO UPDATE SET url = COALESCE($4, peers.url), name = $5, description = $6, seen_at = {now}",
                key.id(),
                id,
                key.public(),
                url,
                name,
                description
            )
            .execute(&mut tx)
            .await?;
        }
        let gone =
            self.listed.iter().flat_map(|(_, listed)| listed).filter(|[id, ..]| apps.iter().all(|app| app[0] != *id));
        for [id, ..] in gone.collect::<Vec<_>>() {
            sql!("DELETE FROM peers WHERE key_id = $1", peers.key(id).id()).execute(&mut tx).await?;
        }
        sql!("DELETE FROM peers WHERE seen_at < {now} - $1", ABSENCE.as_millis() as i64).execute(&mut tx).await?;
        tx.commit().await?;
        self.listed = Some((Instant::now(), apps));
        Ok(())
    }

    async fn find_others(&mut self) -> Result<()> {
        let query = "SELECT app, url, name, description, answered FROM peers
                     WHERE url IS NOT NULL AND app <> $1 AND url <> $2 || app AND seen_at > {now} - $3 ORDER BY seen_at";
        let (here, absence) = (self.peers.address(""), ABSENCE.as_millis() as i64);
        let rows: Vec<(Row, bool)> = sql!(query, DISPATCH, here, absence).all(self.peers.0.engine.store()).await?;
        // Of several processes that serve one app, the one that was heard from last.
        let rows: BTreeMap<_, _> = rows.into_iter().map(|(row, answered)| (row.app.clone(), (row, answered))).collect();
        for (id, found) in self.found.extract_if(.., |id, _| !rows.contains_key(id)) {
            if !self.registry.is_taken(&id, Some(found.generation)) {
                self.registry.remove(&id);
            }
        }
        for (id, (row, has_answered)) in rows {
            let known = self.found.get(&id);
            if self.registry.is_taken(&id, known.map(|found| found.generation)) {
                self.found.remove(&id);
            } else if known.is_none_or(|found| found.row != row) {
                let found =
                    self.take_up(row, has_answered || known.is_some_and(|_| self.peers.0.engine.app(&id).is_ok()))?;
                self.found.insert(id, found);
            }
        }
        Ok(())
    }

    /// An app is used once its card has answered, and from then on stays listed while it is down.
    fn take_up(&self, row: Row, mut has_answered: bool) -> Result<Found> {
        let (url, peers, registry) = (row.url.parse()?, self.peers.clone(), Arc::clone(&self.registry));
        let signer = peers.signer(&url, false);
        let client = Arc::new(
            A2aClient::new(Endpoint::new(trusting_client()?.clone(), url), signer, DEFAULT_PATIENCE).sharing_queue(),
        );
        let app =
            App::new(&row.app).with_name(&row.name).with_description(&row.description).with_remote(client.clone());
        let (generation, id) = (registry.claim(&row.app), row.app.clone());
        let publish = move |problems: &[String]| {
            registry.publish(generation, Entry::new(registry.furnish(app.clone()), problems, None))
        };
        if has_answered {
            publish(&[]);
        }
        let task = tokio::spawn(async move {
            loop {
                let problem = client.read_card().await.err().map(|error| error.to_string());
                if problem.is_none() && !has_answered {
                    has_answered = note_answer(&peers, &id).await.is_ok();
                }
                if has_answered {
                    publish(problem.as_slice());
                }
                tokio::time::sleep(if problem.is_none() && has_answered { CHECK.1 } else { CHECK.0 }).await;
            }
        });
        Ok(Found { row, generation, _task: AbortOnDropHandle::new(task) })
    }
}

async fn note_answer(peers: &Peers, app: &str) -> Result<()> {
    let mut tx = peers.0.engine.store().begin().await?;
    sql!("UPDATE peers SET answered = TRUE WHERE app = $1", app).execute(&mut tx).await?;
    Ok(tx.commit().await?)
}
