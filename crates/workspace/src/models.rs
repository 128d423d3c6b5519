//! The model that the workspace's agents use.

use std::sync::Arc;

use async_trait::async_trait;
use switchboard_engine::{Error, ModelSource, Person, Result};
use switchboard_model::{Model, ModelSettings, connect};
use tokio::sync::OnceCell;

use crate::Settings;

/// Opens the configured model on first use, and tries again each time until that works.
pub struct Models {
    settings: ModelSettings,
    http: reqwest::Client,
    opened: OnceCell<Arc<dyn Model>>,
}

impl Models {
    /// `http` must follow no redirects.
    pub fn new(settings: &Settings, http: reqwest::Client) -> Self {
        let settings = ModelSettings::from_lookup(|name| settings.get(name).map(Into::into));
        Self { settings, http, opened: OnceCell::new() }
    }

    /// The model, or a message that says how to add one.
    pub async fn current(&self) -> Result<Arc<dyn Model>> {
        let opened = self.opened.get_or_try_init(|| connect(&self.settings, self.http.clone())).await;
        opened.cloned().map_err(Error::unavailable)
    }
}

#[async_trait]
impl ModelSource for Models {
    async fn model(&self, _: &Person) -> Result<Arc<dyn Model>> {
        self.current().await
    }
}
