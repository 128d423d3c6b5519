//! The models that the workspace's agents use.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::RwLock;
use switchboard_engine::{Error, ModelSource, Person, Result};
use switchboard_model::{KeyDestination, Model, ModelSettings, connect};

use crate::vault::{Secrets, Vault};

/// Models that stay open.
const KEPT: usize = 64;

/// Opens a model on first use, and again once the vault has changed. Settings come from the environment, or else the vault.
pub struct Models {
    vault: Vault,
    http: reqwest::Client,
    /// By name, where the configured one has none.
    opened: RwLock<HashMap<String, Opened>>,
}

struct Opened {
    model: Arc<dyn Model>,
    vault_revision: i64,
}

impl Models {
    /// `http` must follow no redirects.
    pub fn new(vault: &Vault, http: reqwest::Client) -> Self {
        Self { vault: vault.clone(), http, opened: RwLock::default() }
    }

    /// The configured model, or a message that says how to add one.
    pub async fn current(&self) -> Result<Arc<dyn Model>> {
        self.named("").await
    }

    async fn named(&self, name: &str) -> Result<Arc<dyn Model>> {
        let secrets = self.vault.current().await?;
        let vault_revision = secrets.revision();
        if let Some(opened) = self.opened.read().get(name).filter(|it| it.vault_revision == vault_revision) {
            return Ok(Arc::clone(&opened.model));
        }
        let model = Box::pin(self.open(&secrets, name)).await?;
        let mut opened = self.opened.write();
        if opened.len() >= KEPT {
            opened.clear();
        }
        opened.insert(name.into(), Opened { model: Arc::clone(&model), vault_revision });
        Ok(model)
    }

    async fn open(&self, secrets: &Secrets, name: &str) -> Result<Arc<dyn Model>> {
        let settings = ModelSettings::from_lookup(|setting| match setting {
            "AGENT_MODEL" if !name.is_empty() => Some(name.into()),
            "AGENT_CONTEXT_WINDOW" if !name.is_empty() => None,
            _ => secrets.setting(setting).map(Into::into),
        });
        if let Some(KeyDestination { key, url_settings, url }) =
            settings.key_destination().map_err(Error::unavailable)?
        {
            secrets.check_destination(key, &url_settings, &url)?;
        }
        connect(&settings, self.http.clone()).await.map_err(Error::unavailable)
    }
}

#[async_trait]
impl ModelSource for Models {
    async fn model(&self, _: &Person) -> Result<Arc<dyn Model>> {
        self.current().await
    }

    async fn named_model(&self, _: &Person, name: &str) -> Result<Arc<dyn Model>> {
        self.named(name).await
    }
}
