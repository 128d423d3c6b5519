//! `app.toml`.

use std::{collections::BTreeMap, num::NonZeroU32, path::Path, time::Duration};

use serde::Deserialize;
use switchboard_engine::{Error, Result, web};
use switchboard_store::Location;
use url::Url;

use crate::vault::placeholders::names_keys;

/// What an app is called, and where its actions come from. docs/workspace.md explains each key.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Manifest {
    pub(super) name: Option<String>,
    pub(super) description: String,
    #[serde(default)]
    pub(super) suggestions: Vec<String>,
    pub(super) sql: Option<SqlUrl>,
    pub(super) command: Option<Vec<String>>,
    pub(super) mcp: Option<HttpUrl>,
    pub(super) openapi: Option<String>,
    pub(super) a2a: Option<HttpUrl>,
    pub(super) base_url: Option<HttpUrl>,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) secrets: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) ui: Option<String>,
    pub(super) tools: Option<Patterns>,
    pub(super) read_only: Patterns,
    pub(super) needs_approval: Patterns,
    /// Seconds that one call may take.
    timeout: Option<NonZeroU32>,
}

/// The address of a database, or a text that will be one once its keys are filled in.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct SqlUrl(pub(super) String);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct HttpUrl(pub(super) Url);

/// Names of tools, in which `*` stands for anything.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub(super) struct Patterns(pub(super) Vec<String>);

impl Manifest {
    /// An error names the line but does not show it, since it may hold a password.
    pub(super) fn parse(text: &str, path: &Path) -> Result<Self> {
        let refuse = |at: usize, cause: &str| {
            let line = text.as_bytes()[..at.min(text.len())].iter().filter(|&&byte| byte == b'\n').count() + 1;
            Error::invalid(format!("{}:{line}: {cause}", path.display()))
        };
        let manifest: Self =
            toml::from_str(text).map_err(|error| refuse(error.span().map_or(0, |span| span.start), error.message()))?;
        let Some((key, cause)) = manifest.misfit() else { return Ok(manifest) };
        let table = toml::de::DeTable::parse(text)?;
        let place = table.get_ref().keys().find(|it| it.get_ref() == key).map_or(0, |it| it.span().start);
        Err(refuse(place, &format!("`{key}` {cause}")))
    }

    /// A key that does not fit the others, and why.
    fn misfit(&self) -> Option<(&'static str, String)> {
        let is_http = self.mcp.is_some() || self.openapi.is_some() || self.a2a.is_some();
        let sources = [
            ("sql", self.sql.is_some()),
            ("command", self.command.is_some()),
            ("mcp", self.mcp.is_some()),
            ("openapi", self.openapi.is_some()),
            ("a2a", self.a2a.is_some()),
        ];
        if let [first, second, ..] = sources.iter().filter(|it| it.1).map(|it| it.0).collect::<Vec<_>>()[..] {
            return Some((second, format!("cannot go with `{first}`; make a second app")));
        }
        let has_no_tools = self.a2a.is_some() || self.sql.is_some();
        let misfits = [
            ("command", self.command.as_ref().is_some_and(Vec::is_empty), "must name a program"),
            ("base_url", self.base_url.is_some() && self.openapi.is_none(), "goes only with `openapi`"),
            ("headers", !self.headers.is_empty() && !is_http, "goes only with `mcp`, `openapi` or `a2a`"),
            ("env", !self.env.is_empty() && (is_http || self.sql.is_some()), "is for an app with a process"),
            ("tools", self.tools.is_some() && has_no_tools, "cannot go with `a2a` or `sql`"),
            ("read_only", !self.read_only.0.is_empty() && has_no_tools, "cannot go with `a2a` or `sql`"),
            ("needs_approval", !self.needs_approval.0.is_empty() && self.a2a.is_some(), "cannot go with `a2a`"),
        ];
        misfits.into_iter().find(|it| it.1).map(|(key, _, cause)| (key, cause.into()))
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        self.timeout.map(|seconds| Duration::from_secs(seconds.get().into()))
    }

    /// Whether `tools` chooses a tool, by its name or by a `tag:`.
    pub(super) fn chooses(&self, name: &str, tags: &[&str]) -> bool {
        self.tools.as_ref().is_none_or(|it| it.cover(name) || tags.iter().any(|tag| it.cover(&format!("tag:{tag}"))))
    }
}

impl Patterns {
    pub(super) fn cover(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, name))
    }
}

/// Punctuation is all alike, so that a tool can be named as its server spells it or as its action does.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let plain = |text: &str| text.replace(|it: char| !it.is_ascii_alphanumeric() && !"-*".contains(it), "_");
    let (pattern, name) = (plain(pattern), plain(name));
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|start| name.strip_prefix(start)) else { return false };
    let Some(end) = pieces.next_back() else { return rest.is_empty() };
    pieces.all(|piece| rest.split_once(piece).map(|(_, after)| rest = after).is_some()) && rest.ends_with(end)
}

impl TryFrom<String> for SqlUrl {
    type Error = switchboard_store::Error;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        if !names_keys(&url) {
            Location::parse(&url, Path::new(""))?;
        }
        Ok(Self(url))
    }
}

impl TryFrom<String> for HttpUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        if names_keys(&url) {
            return Err("a URL cannot hold a key; send it in `headers`");
        }
        web::url(&url).map(Self).ok_or("it must be a whole address, such as https://crm.example.com")
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_anything() {
        for (pattern, name) in
            [("get*", "getPet"), ("*Pet", "getPet"), ("g*t*t", "getPet"), ("files.read", "files_read")]
        {
            assert!(matches(pattern, name), "{pattern}");
        }
        for (pattern, name) in [("get", "getPet"), ("Pet*", "getPet"), ("ab*ba", "aba"), ("*x*", "getPet")] {
            assert!(!matches(pattern, name), "{pattern}");
        }
    }
}
