//! The vault, as an app's folder may use it.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use reqwest::Client;
use secrecy::{ExposeSecret, SecretString};
use switchboard_engine::{Error, Result};
use switchboard_protocols::Endpoint;
use tokio::sync::watch;
use url::Url;

use super::folder::Folder;
use crate::vault::{Author, Recipient, Vault, placeholders};

/// Absent for a command that runs with no database. A process then gets no secret, and a request no header with one.
#[derive(Clone)]
pub(super) struct Keys(Option<Vault>);

impl Keys {
    pub(super) fn of(vault: Vault) -> Self {
        Self(Some(vault))
    }

    pub(super) fn absent() -> Self {
        Self(None)
    }

    pub(super) fn changes(&self) -> Option<watch::Receiver<i64>> {
        self.0.as_ref().map(Vault::changes)
    }

    /// A service that gets the app's headers, filled in for each request.
    pub(super) fn endpoint(&self, http: &Client, folder: &Folder, url: &Url) -> Endpoint {
        let (vault, app, to, headers) =
            (self.0.clone(), folder.id.clone(), url.clone(), folder.manifest.headers.clone());
        Endpoint::new(http.clone(), url.clone()).with_headers(move || {
            let (vault, app, url, headers) = (vault.clone(), app.clone(), to.clone(), headers.clone());
            async move {
                let Some(vault) = vault else {
                    let plain = headers.iter().filter(|(_, value)| !placeholders::names_keys(value));
                    return plain.map(|(name, value)| Ok((name.try_into()?, value.parse()?))).collect();
                };
                vault.headers(&headers, Recipient { app: &app, url: &url, author: Author::Operator }).await
            }
        })
    }

    /// The secrets that are named, and those that were synced to the app. Each is audited.
    pub(super) async fn release(&self, app: &str, named: &[String]) -> Result<BTreeMap<String, SecretString>> {
        match &self.0 {
            Some(vault) => Ok(vault.release(app, named).await?.into_iter().collect()),
            None => Ok(BTreeMap::new()),
        }
    }

    /// Changes when what [`Self::release`] gives does, and fails when that would.
    pub(super) async fn version(&self, app: &str, named: &[String]) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        if let Some(vault) = &self.0 {
            vault.current().await?.released_to(app, named)?.hash(&mut hasher);
        }
        Ok(hasher.finish())
    }
}

/// `text` with its keys filled in from what was released.
pub(super) fn fill(text: &str, released: &BTreeMap<String, SecretString>) -> Result<String> {
    placeholders::fill(text, |name| {
        let value = released.get(name).ok_or_else(|| Error::unavailable(format!("it needs the key {name}")))?;
        Ok(value.expose_secret())
    })
}
