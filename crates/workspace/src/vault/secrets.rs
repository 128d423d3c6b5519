//! The vault at one moment, opened.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use switchboard_engine::{Error, Result};
use switchboard_store::{Json, Store, sql};
use url::Url;

use super::{Shared, audit, hosts, names};
use crate::Settings;

/// The vault at one moment, with the environment over it.
pub struct Secrets {
    revision: i64,
    store: Store,
    pub(super) environment: Arc<Settings>,
    pub(super) mode: Mode,
    pub(super) saved: BTreeMap<String, Secret>,
}

/// Which apps may use a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Mode {
    AllApps,
    Manual,
}

pub(super) struct Secret {
    pub(super) about: About,
    pub(super) value: SecretString,
    pub(super) grants: Vec<Grant>,
    pub(super) synced_apps: Vec<String>,
    /// Whether this node has audited its own read of this value.
    was_read: Arc<AtomicBool>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct About {
    pub(super) id: String,
    pub(super) credential_key: String,
    /// Counts the values that it has had.
    version: i64,
    description: String,
    /// Where it may be sent. Empty means anywhere.
    #[schemars(with = "Vec<String>")]
    pub(super) hosts: Json<Vec<String>>,
    created_at: i64,
    updated_at: i64,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Grant {
    pub(super) id: String,
    pub(super) app_id: String,
}

impl Secrets {
    /// Reads again if the vault changes meanwhile, so that a value is never paired with another moment's grants.
    pub(super) async fn load(vault: &Shared, mut revision: i64, earlier: Option<&Self>) -> Result<Self> {
        loop {
            let secrets = Self::read(vault, revision, earlier).await?;
            revision = vault.revision.current().await?;
            if revision == secrets.revision {
                names::conceal_saved(secrets.saved.iter().map(|(name, it)| (name.as_str(), it.value.expose_secret())));
                return Ok(secrets);
            }
        }
    }

    async fn read(vault: &Shared, revision: i64, earlier: Option<&Self>) -> Result<Self> {
        let (store, mut saved) = (&vault.store, BTreeMap::new());
        let query = "SELECT id, name, version, description, hosts, created_at, updated_at, sealed FROM vault_secrets";
        for (about, sealed) in sql!(query).all::<(About, Bytes)>(store).await? {
            let (value, _) = vault.keyring.open(&about.credential_key, &sealed)?;
            let same = earlier.and_then(|earlier| earlier.saved.get(&about.credential_key));
            let same = same.filter(|it| (&it.about.id, it.about.version) == (&about.id, about.version));
            let was_read = same.map(|it| Arc::clone(&it.was_read)).unwrap_or_default();
            let name = about.credential_key.clone();
            saved.insert(name, Secret { about, value, grants: Vec::new(), synced_apps: Vec::new(), was_read });
        }
        let query =
            "SELECT s.name, g.id, g.app FROM vault_grants g JOIN vault_secrets s ON s.id = g.secret ORDER BY g.app";
        for (name, grant) in sql!(query).all::<(String, Grant)>(store).await? {
            saved.entry(name).and_modify(|secret| secret.grants.push(grant));
        }
        let query = "SELECT s.name, r.app FROM vault_releases r JOIN vault_secrets s ON s.id = r.secret ORDER BY r.app";
        for (name, app) in sql!(query).all::<(String, String)>(store).await? {
            saved.entry(name).and_modify(|secret| secret.synced_apps.push(app));
        }
        let mode = sql!("SELECT mode FROM vault_access").one(store).await?;
        Ok(Self { revision, store: store.clone(), environment: Arc::clone(&vault.environment), mode, saved })
    }

    /// A number that is the same for as long as the vault is. Cache what you build from settings under it.
    pub fn revision(&self) -> i64 {
        self.revision
    }

    /// One of the server's own settings: from the environment, or else from the vault. Never give it to an app.
    ///
    /// Each node's first read of a saved value is audited.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.environment.get(name).or_else(|| {
            let secret = self.saved.get(name)?;
            if !secret.was_read.swap(true, Ordering::Relaxed) {
                // The caller may hold SQLite's only writer.
                tokio::spawn(audit::record_own_read(self.store.clone(), name.into(), Arc::clone(&secret.was_read)));
            }
            Some(secret.value.expose_secret())
        })
    }

    /// Whether the environment sets this, so that the vault's value is not used.
    pub fn is_from_environment(&self, name: &str) -> bool {
        self.environment.get(name).is_some()
    }

    /// Whether the vault holds a value of this name.
    pub(crate) fn is_saved(&self, name: &str) -> bool {
        self.saved.contains_key(name)
    }

    /// Refuses to send the setting `key` to `url`, which one of `url_settings` may have given, if the key is limited to
    /// other hosts. A key from the environment never goes to an address from the vault.
    pub(crate) fn check_destination(&self, key: &str, url_settings: &[&str], url: &Url) -> Result<()> {
        if !self.is_from_environment(key) {
            return self.saved.get(key).map_or(Ok(()), |secret| secret.check_host(url));
        }
        match url_settings.iter().find(|name| self.is_saved(name) && !self.is_from_environment(name)) {
            Some(name) => Err(Error::forbidden(format!(
                "{key} is set in the environment and {name} in the vault; set both in the same place"
            ))),
            None => Ok(()),
        }
    }
}

impl Secret {
    /// The server's own credentials need a grant in either mode.
    pub(super) fn is_open_to(&self, app: &str, mode: Mode) -> bool {
        mode == Mode::AllApps && !names::is_servers_own(&self.about.credential_key)
            || self.grants.iter().any(|grant| grant.app_id == app)
    }

    /// A process could send a value anywhere, so it gets none that is limited to hosts.
    pub(super) fn can_be_released_to(&self, app: &str, mode: Mode) -> bool {
        self.is_open_to(app, mode) && self.about.hosts.0.is_empty()
    }

    pub(super) fn check_host(&self, url: &Url) -> Result<()> {
        let About { credential_key, hosts: Json(allowed), .. } = &self.about;
        if hosts::allow(allowed, url) {
            return Ok(());
        }
        let (allowed, origin) = (allowed.join(", "), url.origin().ascii_serialization());
        Err(Error::forbidden(format!("{credential_key} may be sent only to {allowed}, and not to {origin}")))
    }
}
