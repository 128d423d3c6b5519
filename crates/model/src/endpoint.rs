//! Where a provider is, and its key. This is the only place that holds a key, so it can go nowhere else.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use secrecy::{ExposeSecret, SecretString};

use crate::settings::Provider;
use crate::{ModelSettings, SetupError};

/// Anything shorter is a placeholder for a server that checks no key, and hiding it would garble messages.
const SHORTEST_REAL_KEY: usize = 8;

pub(crate) struct Endpoint {
    pub provider: Provider,
    pub url: Url,
    pub client: Client,
    pub idle_timeout: Duration,
    key: Option<SecretString>,
}

impl Endpoint {
    pub(crate) fn new(provider: Provider, settings: &ModelSettings, client: Client) -> Result<Self, SetupError> {
        let (url, key) = (settings.custom_url(provider)?, settings.key(provider));
        let problem = match key {
            // A gateway or a local server may need no key.
            None if url.is_none() => Some("is not set"),
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Some("has a space or a stray character"),
            _ => None,
        };
        if let Some((problem, setting)) = problem.zip(provider.key_setting()) {
            let advice = "Save the key in the console, or put it in the environment or .env and restart.";
            return Err(SetupError::Invalid(format!("The model is {provider}'s, but {setting} {problem}. {advice}")));
        }
        let url = url.unwrap_or_else(|| provider.default_url());
        Ok(Self { provider, url, client, idle_timeout: settings.idle_timeout()?, key: key.map(Into::into) })
    }

    /// The URL that paths are appended to.
    pub(crate) fn base(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// The address as messages show it, without any password or path.
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Replaces the empty credential that the wire formats write.
    pub(crate) fn authorize(&self, headers: &mut HeaderMap) {
        let (name, scheme) = match self.provider {
            Provider::Anthropic => (HeaderName::from_static("x-api-key"), ""),
            Provider::Gemini => (HeaderName::from_static("x-goog-api-key"), ""),
            Provider::OpenAi | Provider::Ollama => (AUTHORIZATION, "Bearer "),
        };
        headers.remove(&name);
        if let Some(key) = &self.key {
            let mut value = HeaderValue::try_from(format!("{scheme}{}", key.expose_secret())).expect("checked in new");
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    }

    /// Hides the key in text that a provider sent.
    pub(crate) fn redact(&self, text: &str) -> String {
        match self.key.as_ref().map(ExposeSecret::expose_secret) {
            Some(key) if key.len() >= SHORTEST_REAL_KEY => text.replace(key, "[key]"),
            _ => text.into(),
        }
    }
}
