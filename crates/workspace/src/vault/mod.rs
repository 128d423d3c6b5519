//! Secrets: encrypted at rest, write-only once saved, and read afresh at each use.
//!
//! | To | Use |
//! |---|---|
//! | Read one of the server's own settings | [`Vault::current`], then [`Secrets::setting`] |
//! | Save one from a form | [`Vault::save`] and [`Vault::remove`], in a `sensitive` action |
//! | Fill `${keys.NAME}` in a request | [`Vault::headers`] or [`Vault::resolve`] |
//! | Give secrets to an app's process | [`Vault::release`] |
//! | Hear of a change | [`Vault::changes`] |

mod access;
mod audit;
mod delivery;
mod hosts;
mod manage;
mod master_key;
mod names;
pub(crate) mod placeholders;
mod requests;
mod secrets;

use std::{sync::Arc, time::Duration};

pub use delivery::{Author, Recipient};
use master_key::Keyring;
pub use master_key::master_key_source;
pub(crate) use names::is_servers_own;
use parking_lot::RwLock;
pub use secrets::Secrets;
use switchboard_engine::{Action, Context, Error, Result, Role};
use switchboard_store::{Schema, Store};
use tokio::sync::watch;

use crate::{Settings, revision::Revision};

pub(crate) const SCHEMA: Schema = Schema { name: "vault", migrations: &[include_str!("001.sql")] };

/// How soon an idle node hears of a change that another made.
const POLL: Duration = Duration::from_secs(1);

/// The workspace's secrets. Clones share everything.
#[derive(Clone)]
pub struct Vault(Arc<Shared>);

struct Shared {
    store: Store,
    environment: Arc<Settings>,
    keyring: Keyring,
    revision: Revision,
    cached: RwLock<Option<Arc<Secrets>>>,
}

impl Vault {
    /// Fails if the master key does not open every secret. Finishes a rotation of that key, if one was begun.
    pub async fn open(store: &Store, settings: &Settings) -> Result<Self> {
        let vault = Self::with(store, settings, Keyring::load(store, settings, true).await?).await?;
        if vault.0.keyring.has_previous() {
            vault.finish_rotation(None).await?;
        }
        vault.current().await?;
        tokio::spawn(keep_current(Arc::downgrade(&vault.0), vault.changes()));
        Ok(vault)
    }

    /// Fails as [`Self::open`] would, but saves no new key and rotates none. It is for reading only.
    pub async fn inspect(store: &Store, settings: &Settings) -> Result<Self> {
        let vault = Self::with(store, settings, Keyring::load(store, settings, false).await?).await?;
        vault.current().await.map(|_| vault)
    }

    /// A vault on a database with no secrets, whatever is wrong with the master key. It gives the environment's settings.
    pub async fn without_key(empty: &Store, settings: &Settings) -> Result<Self> {
        Self::with(empty, settings, Keyring::throwaway()?).await
    }

    async fn with(store: &Store, settings: &Settings, keyring: Keyring) -> Result<Self> {
        names::conceal_environment(settings);
        Ok(Self(Arc::new(Shared {
            store: store.clone(),
            environment: Arc::new(settings.clone()),
            keyring,
            revision: Revision::open(store, "vault").await?,
            cached: RwLock::default(),
        })))
    }

    /// The secrets as they are now, on every node. It costs a lock on SQLite, and one point read on PostgreSQL.
    pub async fn current(&self) -> Result<Arc<Secrets>> {
        let unreadable = |error: Error| error.context("cannot read the vault");
        let revision = self.0.revision.current().await.map_err(unreadable)?;
        let cached = self.0.cached.read().clone();
        if let Some(secrets) = cached.as_ref().filter(|secrets| secrets.revision() >= revision) {
            return Ok(Arc::clone(secrets));
        }
        let loaded = Box::pin(Secrets::load(&self.0, revision, cached.as_deref())).await.map_err(unreadable)?;
        Ok(Arc::clone(self.0.cached.write().insert(Arc::new(loaded))))
    }

    /// Changes after each change to the vault: at once on this node, and within a second on another.
    pub fn changes(&self) -> watch::Receiver<i64> {
        self.0.revision.watch()
    }

    /// The actions that manage it.
    pub fn actions(&self) -> Vec<Action> {
        let for_admins = [manage::actions(self), access::actions(self), audit::actions(), master_key::actions(self)];
        let for_admins = for_admins.into_iter().flatten().map(|action| {
            let role = action.role().max(Role::Admin);
            action.require(role).hidden()
        });
        for_admins.chain(requests::actions(self)).collect()
    }

    /// Makes a handler of a function that also takes the vault.
    fn handler<I, F, H: Fn(Self, Context, I) -> F>(&self, handler: H) -> impl Fn(Context, I) -> F + use<I, F, H> {
        let vault = self.clone();
        move |cx, input| handler(vault.clone(), cx, input)
    }
}

/// So that a value that another node saved is scrubbed here too, even before it is used.
async fn keep_current(vault: std::sync::Weak<Shared>, mut changes: watch::Receiver<i64>) {
    let mut last_error = None;
    while let Some(vault) = vault.upgrade().map(Vault).filter(|vault| vault.0.store.is_shared()) {
        let error = vault.current().await.err();
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::error!(%error);
        }
        last_error = error;
        drop(vault);
        let _ = tokio::time::timeout(POLL, changes.changed()).await;
    }
}
