//! The settings that choose a model. They are checked when they are used, so an unused one is never in the way.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::SetupError;

/// Reasoning models can be silent for minutes before their first word.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);

const NAMES: [&str; 12] = [
    "AGENT_MODEL",
    "AGENT_MODEL_TIMEOUT",
    "AGENT_CONTEXT_WINDOW",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_API",
    "GEMINI_API_KEY",
    "GEMINI_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "OLLAMA_HOST",
];

/// Which model to use and how to reach it. Printing it shows no value.
#[derive(Debug, Clone, Default)]
pub struct ModelSettings(HashMap<&'static str, SecretString>);

/// Where a provider's key is sent.
#[derive(Debug, Clone)]
pub struct KeyDestination {
    /// The name of the key's setting.
    pub key: &'static str,
    /// The names of the settings that can give the address.
    pub url_settings: Vec<&'static str>,
    /// The address.
    pub url: Url,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provider {
    Anthropic,
    OpenAi,
    Gemini,
    Ollama,
}

impl ModelSettings {
    /// Reads each setting by its name in the environment. Blank values count as unset.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let read = |name| Some((name, lookup(name).filter(|value| !value.trim().is_empty())?.trim().into()));
        Self(NAMES.into_iter().filter_map(read).collect())
    }

    /// The model that `AGENT_MODEL` names, or else the default of the first provider that has a key.
    pub(crate) fn chosen_model(&self) -> Result<Option<(Provider, &str)>, SetupError> {
        let Some(chosen) = self.get("AGENT_MODEL") else {
            let provider = Provider::ALL.into_iter().find(|&provider| self.key(provider).is_some());
            return Ok(provider.and_then(|provider| Some((provider, provider.default_model()?))));
        };
        match split_name(chosen) {
            Some(named) => Ok(Some(named)),
            None => Err(SetupError::Invalid(format!(
                "AGENT_MODEL is `{chosen}`, but must be provider/model, where the provider is anthropic, openai, \
                 gemini or ollama. For an OpenAI-compatible server, use openai/MODEL and set OPENAI_BASE_URL."
            ))),
        }
    }

    /// Refuses a model's name that is not `provider/model`.
    pub fn check_name(name: &str) -> Result<(), SetupError> {
        let form = "a model is named provider/model, where the provider is anthropic, openai, gemini or ollama";
        split_name(name).map(drop).ok_or_else(|| SetupError::Invalid(form.into()))
    }

    /// Where the chosen provider's key would be sent.
    pub fn key_destination(&self) -> Result<Option<KeyDestination>, SetupError> {
        let Some((provider, _)) = self.chosen_model()? else { return Ok(None) };
        let url = self.custom_url(provider)?.unwrap_or_else(|| provider.default_url());
        Ok(provider.key_setting().map(|key| KeyDestination {
            key,
            url_settings: provider.url_settings().collect(),
            url,
        }))
    }

    pub(crate) fn key(&self, provider: Provider) -> Option<&str> {
        self.get(provider.key_setting()?)
    }

    /// The address that replaces the provider's own, if one is set.
    pub(crate) fn custom_url(&self, provider: Provider) -> Result<Option<Url>, SetupError> {
        let mut names = provider.url_settings();
        let Some((name, value)) = names.find_map(|name| Some((name, self.get(name)?))) else { return Ok(None) };
        let url = if provider == Provider::Ollama { ollama_url(value) } else { Url::parse(value).ok() };
        match url {
            Some(url) if matches!(url.scheme(), "http" | "https") && url.query().is_none() => Ok(Some(url)),
            _ => Err(SetupError::Invalid(format!("{name} must be a URL such as {}.", provider.default_url()))),
        }
    }

    /// Whether `OPENAI_API` asks for Responses or for Chat Completions.
    pub(crate) fn wants_responses(&self) -> Result<Option<bool>, SetupError> {
        self.parse("OPENAI_API", "responses or chat", |value| match value.to_ascii_lowercase().as_str() {
            "responses" => Some(true),
            "chat" => Some(false),
            _ => None,
        })
    }

    pub(crate) fn context_window(&self) -> Result<Option<u64>, SetupError> {
        self.parse("AGENT_CONTEXT_WINDOW", "a number of tokens, 1000 or more", |value| {
            value.replace([',', '_'], "").parse::<u32>().ok().filter(|&tokens| tokens >= 1000).map(u64::from)
        })
    }

    pub(crate) fn idle_timeout(&self) -> Result<Duration, SetupError> {
        let timeout = self.parse("AGENT_MODEL_TIMEOUT", "a number of seconds above 0", |value| {
            Duration::try_from_secs_f64(value.parse().ok()?).ok().filter(|timeout| !timeout.is_zero())
        });
        Ok(timeout?.unwrap_or(DEFAULT_IDLE_TIMEOUT))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(ExposeSecret::expose_secret)
    }

    fn parse<T>(&self, name: &str, form: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, SetupError> {
        let invalid = |value| SetupError::Invalid(format!("{name} is `{value}`, but must be {form}."));
        self.get(name).map(|value| parse(value).ok_or_else(|| invalid(value))).transpose()
    }
}

fn split_name(whole: &str) -> Option<(Provider, &str)> {
    let (prefix, name) = whole.split_once('/').filter(|(_, name)| !name.is_empty())?;
    let provider = Provider::ALL.into_iter().find(|provider| prefix.trim().eq_ignore_ascii_case(&provider.to_string()));
    Some((provider?, name.trim_start()))
}

/// Reads `OLLAMA_HOST` as Ollama does: without a scheme, the host and the port are each optional.
fn ollama_url(value: &str) -> Option<Url> {
    let has_port = value.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let host = if value.starts_with(':') { "127.0.0.1" } else { "" };
    let mut url =
        Url::parse(&if value.contains("://") { value.into() } else { format!("http://{host}{value}") }).ok()?;
    if !has_port {
        url.set_port(Some(11434)).ok()?;
    }
    // The same setting tells Ollama where to listen, and then often names every interface.
    if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    Some(url)
}

impl Provider {
    const ALL: [Self; 4] = [Self::Anthropic, Self::OpenAi, Self::Gemini, Self::Ollama];

    pub(crate) fn key_setting(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
            Self::Ollama => None,
        }
    }

    pub(crate) fn url_setting(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAi => "OPENAI_BASE_URL",
            Self::Gemini => "GEMINI_BASE_URL",
            Self::Ollama => "OLLAMA_HOST",
        }
    }

    fn url_settings(self) -> impl Iterator<Item = &'static str> {
        [self.url_setting()].into_iter().chain((self == Self::Gemini).then_some("GOOGLE_GEMINI_BASE_URL"))
    }

    pub(crate) fn default_url(self) -> Url {
        let url = match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com",
            Self::Ollama => "http://127.0.0.1:11434",
        };
        Url::parse(url).expect("a valid URL")
    }

    fn default_model(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("claude-sonnet-5-5"),
            Self::OpenAi => Some("gpt-5.6"),
            Self::Gemini => Some("gemini-3.8-flash"),
            Self::Ollama => None,
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::ollama_url;

    #[test]
    fn ollama_host_takes_every_form_that_ollama_does() {
        for (value, url) in [
            ("gpu-box", "http://gpu-box:11434/"),
            ("gpu-box:80", "http://gpu-box/"),
            (":5000", "http://127.0.0.1:5000/"),
            ("0.0.0.0", "http://127.0.0.1:11434/"),
            ("[::1]", "http://[::1]:11434/"),
            ("[::1]:5000", "http://[::1]:5000/"),
            ("https://llm.example/ollama", "https://llm.example/ollama"),
        ] {
            assert_eq!(ollama_url(value).unwrap().as_str(), url);
        }
    }
}
