//! One try of every app's source, with no engine behind it.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future};
use switchboard_engine::{Error, Result};
use switchboard_protocols::{a2a::A2aClient, trusting_client};

use super::{
    Adapter, Keys, Lineup, Source, Surroundings,
    folder::{self, Folder},
    manifest::HttpUrl,
};
use crate::{Settings, vault::Vault};

/// A process may have to be installed first.
const PATIENCE: Duration = Duration::from_secs(60);

impl Lineup {
    /// Each app's id, with what it offers or what is wrong with it. A process is started, and stopped again.
    pub async fn check(
        self,
        settings: &Settings,
        vault: &Vault,
        adapter: Adapter,
    ) -> Result<Vec<(String, Result<String>)>> {
        let folders = if self.root.is_some() { Default::default() } else { folder::read_all(settings.dir())? };
        let own = self.root.iter().chain(&self.apps).map(|app| match folders.contains_key(app.id()) {
            true => (app.id().to_owned(), Err(Error::conflict("a folder has the same id"))),
            false => (app.id().to_owned(), Ok(count(app.actions().count()))),
        });
        let own: Vec<_> = own.collect();
        let around = &Surroundings::new(settings, Keys::of(vault.clone()), adapter, None, false);
        let checks = folders.into_iter().map(async |(id, folder)| {
            let checked = tokio::time::timeout(PATIENCE, async { check(&folder?, around).await }).await;
            (id, checked.unwrap_or_else(|_| Err(Error::unavailable(format!("it did not answer within {PATIENCE:?}")))))
        });
        Ok(own.into_iter().chain(future::join_all(checks).await).collect())
    }
}

async fn check(folder: &Folder, around: &Arc<Surroundings>) -> Result<String> {
    // Its source would also deliver secrets.
    if let Some(HttpUrl(url)) = &folder.manifest.a2a {
        let unsigned = Box::new(|_: &_| future::ready(Err(Error::forbidden("a check sends no message"))).boxed());
        A2aClient::new(around.keys.endpoint(trusting_client()?, folder, url), unsigned, PATIENCE).read_card().await?;
        return Ok("its agent card is in order".into());
    }
    let mut source = Source::of(folder, around)?;
    let equipment = source.fetch().await?.unwrap_or_default();
    if source.needs_probe() {
        source.fetch().await?;
    }
    match equipment.fit(folder.app(), &folder.manifest) {
        (app, faults) if faults.is_empty() => Ok(count(app.actions().count())),
        (_, faults) => Err(Error::invalid(faults.join("; "))),
    }
}

fn count(actions: usize) -> String {
    match actions {
        0 => "ready".into(),
        1 => "ready, with 1 action".into(),
        _ => format!("ready, with {actions} actions"),
    }
}
