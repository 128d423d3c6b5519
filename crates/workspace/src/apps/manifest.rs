//! `app.toml`.

use std::{num::NonZeroU16, path::Path, time::Duration};

use serde::Deserialize;
use switchboard_engine::{Error, Result};

/// What an app is called, and where its actions come from.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    pub(super) name: Option<String>,
    #[serde(default)]
    pub(super) description: String,
    #[serde(default)]
    pub(super) suggestions: Vec<String>,
    pub(super) sql: Option<SqlUrl>,
    /// Seconds that one call may take.
    timeout: Option<NonZeroU16>,
}

/// The address of a database.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct SqlUrl(pub(super) String);

impl Manifest {
    /// An error names the line but does not show it, since it may hold a password.
    pub(super) fn parse(text: &str, path: &Path) -> Result<Self> {
        toml::from_str(text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
            let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
            Error::invalid(format!("{}:{line}: {}", path.display(), error.message()))
        })
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        self.timeout.map(|seconds| Duration::from_secs(seconds.get().into()))
    }
}

impl TryFrom<String> for SqlUrl {
    type Error = switchboard_store::Error;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        switchboard_store::Location::parse(&url, Path::new("")).map(|_| Self(url))
    }
}
