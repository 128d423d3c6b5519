//! The two ways that a value leaves for an app: in a request, and in its process's environment. Both are audited first.

use std::collections::BTreeMap;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use switchboard_engine::{Error, Result, scrub, text};
use url::Url;

use super::{Secrets, Vault, audit::Entry, names, placeholders, secrets::Secret};

/// Who wrote a text that names a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// It is in a file of the workspace's folder. It can also name a variable of the environment.
    Operator,
    /// An admin wrote it, or approved it, in person.
    Admin,
    /// A member, a model or a remote party. It can name no key.
    Other,
}

/// Where a text is about to be sent.
#[derive(Debug, Clone, Copy)]
pub struct Recipient<'a> {
    /// The app that sends it.
    pub app: &'a str,
    /// The request's URL. Its client must follow no redirect to another origin.
    pub url: &'a Url,
    /// Who wrote both the text and the URL.
    pub author: Author,
}

impl Vault {
    /// `text` with each `${keys.NAME}` filled in. Call it for each request, and never inside a transaction.
    pub async fn resolve(&self, text: &str, to: Recipient<'_>) -> Result<SecretString> {
        if !placeholders::names_keys(text) {
            return Ok(text.into());
        }
        if to.author == Author::Other {
            return Err(Error::forbidden("${keys.NAME} works only in text that an admin wrote or approved"));
        }
        let secrets = self.current().await?;
        let value_of = |name: &str| secrets.for_app(name, to.app, to.author, |secret| secret.check_host(to.url));
        let resolved = placeholders::fill(text, value_of)?;
        let read: Vec<_> = placeholders::names_in(text).collect();
        self.audit_reads(&read, to.app, &format!("sent to {}", to.url.origin().ascii_serialization())).await?;
        Ok(resolved.into())
    }

    /// Headers whose values are [resolved](Self::resolve).
    pub async fn headers(&self, templates: &BTreeMap<String, String>, to: Recipient<'_>) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, template) in templates {
            let refuse = || Error::invalid(format!("the header {name:?} has a line break or another stray character"));
            let mut value =
                HeaderValue::from_str(self.resolve(template, to).await?.expose_secret()).map_err(|_| refuse())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|_| refuse())?, value);
        }
        Ok(headers)
    }

    /// What an app's process gets: the secrets that its `app.toml` names, and those that were synced to it.
    pub async fn release(&self, app: &str, named: &[String]) -> Result<Vec<(String, SecretString)>> {
        let secrets = self.current().await?;
        let released = secrets.released_to(app, named)?;
        self.audit_reads(&released.keys().copied().collect::<Vec<_>>(), app, "given to its process").await?;
        Ok(released.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    async fn audit_reads(&self, names: &[&str], app: &str, detail: &str) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let mut tx = self.0.store.begin().await?;
        for &name in names {
            let entry = Entry { event: "read", name: Some(name), app: Some(app), person: None, detail: Some(detail) };
            entry.record(&mut tx).await?;
        }
        Ok(tx.commit().await?)
    }
}

impl Secrets {
    /// What [`Vault::release`] would give, with no audit: only for telling whether that has changed.
    pub(crate) fn released_to<'a>(&'a self, app: &str, named: &'a [String]) -> Result<BTreeMap<&'a str, &'a str>> {
        let is_synced =
            |it: &Secret| it.synced_apps.iter().any(|it| it == app) && it.can_be_released_to(app, self.mode);
        let synced = self.saved.iter().filter(|(_, secret)| is_synced(secret));
        let mut released: BTreeMap<_, _> = synced.map(|(name, it)| (name.as_str(), it.value.expose_secret())).collect();
        for name in named {
            let limited = || Error::forbidden(format!("{name} is limited to named hosts, so no process can hold it"));
            let check = |secret: &Secret| secret.can_be_released_to(app, self.mode).then_some(()).ok_or_else(limited);
            released.insert(name, self.for_app(name, app, Author::Operator, check)?);
        }
        Ok(released)
    }

    fn for_app(&self, name: &str, app: &str, author: Author, check: impl Fn(&Secret) -> Result<()>) -> Result<&str> {
        let set = self.environment.get(name).filter(|_| author == Author::Operator && !names::is_servers_own(name));
        if let Some(value) = set {
            scrub::conceal(names::is_scrubbed(name, value).then_some((name, value)));
            return Ok(value);
        }
        let missing =
            || Error::not_found(format!("the vault has no {}; an admin can add it", text::one_line(name, 128)));
        let secret = self.saved.get(name).ok_or_else(missing)?;
        if !secret.is_open_to(app, self.mode) {
            return Err(Error::forbidden(format!("{app} has no grant for {name}; an admin can give one")));
        }
        check(secret).map(|()| secret.value.expose_secret())
    }
}
