//! Which platforms are on. A platform is on once its credentials are set.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use switchboard_engine::{Error, Result};
use switchboard_workspace::Settings;
use tokio::time::Instant;

use crate::platform::{KINDS, Kind, Platform};

/// One platform's settings. None is blank.
#[derive(Default, PartialEq)]
pub(crate) struct Values(BTreeMap<&'static str, String>);

impl Values {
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
        match url::Url::parse(base) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(base.into()),
            _ => Err(Error::invalid(format!("{name} must be a URL that starts with https:// or http://"))),
        }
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

pub(crate) struct Connections(BTreeMap<&'static str, Arc<Connection>>);

impl Connections {
    pub(crate) fn new(settings: &Settings, http: &reqwest::Client) -> Result<Self> {
        let mut connections = BTreeMap::new();
        for kind in KINDS {
            let values = kind.fields.iter().filter_map(|it| Some((it.name, settings.get(it.name)?.to_owned())));
            let values = Values(values.collect());
            if let Some(platform) = (kind.connect)(&values, http)? {
                connections.insert(kind.name, Arc::new(Connection { platform, paused_until: Instant::now().into() }));
            }
        }
        Ok(Self(connections))
    }

    pub(crate) fn get(&self, platform: &str) -> Result<Arc<Connection>> {
        let kind = Kind::named(platform)?;
        let off = || Error::unavailable(format!("{} is not connected; set its credentials", kind.title));
        self.0.get(kind.name).cloned().ok_or_else(off)
    }
}
