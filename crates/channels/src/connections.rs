//! Which platforms are on. A platform is on once its credentials are set, in the environment or in the vault.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use switchboard_engine::{Error, Result, web};
use switchboard_workspace::vault::{Secrets, Vault};
use tokio::time::Instant;

use crate::platform::{KINDS, Kind, Platform};

/// One platform's settings. None is blank.
#[derive(PartialEq)]
pub(crate) struct Values(pub(crate) BTreeMap<&'static str, String>);

impl Values {
    /// Only the operator says where an API is. Otherwise an admin could have the operator's token sent elsewhere.
    pub(crate) fn of(kind: &Kind, secrets: &Secrets) -> Self {
        let operators = kind.operator_settings.iter().copied().filter(|name| secrets.is_from_environment(name));
        let names = kind.fields.iter().map(|field| field.name).chain(operators);
        Self(names.filter_map(|name| Some((name, secrets.setting(name)?.into()))).collect())
    }

    pub(crate) fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    /// The items of a list, parted by commas or spaces.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        let items = self.0.get(name).into_iter().flat_map(|list| list.split([',', ' ']));
        items.filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    /// The base of an API's URLs, with no slash at its end.
    pub(crate) fn url(&self, name: &str, default: &str) -> Result<String> {
        let base = self.0.get(name).map_or(default, String::as_str).trim_end_matches('/');
        web::url(base)
            .map(|_| base.into())
            .ok_or_else(|| Error::invalid(format!("{name} must be a URL that starts with https:// or http://")))
    }
}

/// A platform with its credentials.
pub(crate) struct Connection {
    pub(crate) platform: Arc<dyn Platform>,
    paused_until: Mutex<Instant>,
}

impl Connection {
    /// Holds back every send for a while.
    pub(crate) fn pause(&self, wait: Duration) {
        let mut until = self.paused_until.lock();
        *until = (Instant::now() + wait).max(*until);
    }

    pub(crate) fn remaining_pause(&self) -> Duration {
        self.paused_until.lock().saturating_duration_since(Instant::now())
    }
}

/// What a platform's settings led to: nothing if it is off, and an error if they are wrong.
pub(crate) type Slot = Result<Option<Arc<Connection>>>;

pub(crate) struct Connections {
    pub(crate) vault: Vault,
    pub(crate) http: reqwest::Client,
    known: Mutex<BTreeMap<&'static str, Known>>,
}

struct Known {
    secrets: Arc<Secrets>,
    values: Values,
    slot: Slot,
}

impl Connections {
    pub(crate) fn new(vault: Vault, http: reqwest::Client) -> Self {
        Self { vault, http, known: Mutex::default() }
    }

    pub(crate) async fn get(&self, platform: &str) -> Result<Arc<Connection>> {
        let kind = Kind::named(platform)?;
        let off = || {
            Error::unavailable(format!(
                "{} is not connected; set its credentials under Settings → Messaging",
                kind.title
            ))
        };
        self.slot(kind, &self.vault.current().await?).map_err(Error::unavailable)?.ok_or_else(off)
    }

    pub(crate) async fn any(&self) -> Result<bool> {
        let secrets = self.vault.current().await?;
        Ok(KINDS.iter().any(|kind| matches!(self.slot(kind, &secrets), Ok(Some(_)))))
    }

    /// A connection lasts for as long as its own settings stay the same.
    pub(crate) fn slot(&self, kind: &Kind, secrets: &Arc<Secrets>) -> Slot {
        let mut all = self.known.lock();
        if let Some(known) = all.get(kind.name).filter(|known| Arc::ptr_eq(&known.secrets, secrets)) {
            return known.slot.clone();
        }
        let values = Values::of(kind, secrets);
        let slot = all.remove(kind.name).filter(|known| known.values == values).map(|known| known.slot);
        let slot = slot.unwrap_or_else(|| {
            let platform = (kind.connect)(&values, &self.http)
                .inspect_err(|error| tracing::error!("{} is off: {error}", kind.title))?;
            Ok(platform.map(|platform| Arc::new(Connection { platform, paused_until: Instant::now().into() })))
        });
        all.insert(kind.name, Known { secrets: Arc::clone(secrets), values, slot: slot.clone() });
        slot
    }
}

/// Tries the credentials of each platform that has any, and returns its title with what it said.
pub async fn check_platforms(vault: &Vault, http: reqwest::Client) -> Result<Vec<(&'static str, Result<String>)>> {
    let (connections, secrets) = (Connections::new(vault.clone(), http), vault.current().await?);
    let checks = KINDS.iter().filter_map(|kind| {
        let connection = connections.slot(kind, &secrets).transpose()?;
        let check = async { connection?.platform.check().await.map_err(Error::unavailable) };
        Some(async { (kind.title, check.await) })
    });
    Ok(futures::future::join_all(checks).await)
}
