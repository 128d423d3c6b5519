//! Finds out which models an Ollama has, and what they can do.

use std::time::Duration;

use futures::future::try_join_all;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::settings::Provider;
use crate::{ModelSettings, SetupError, failure};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// A model that Ollama has installed.
#[derive(Debug, Clone, PartialEq)]
pub struct OllamaModel {
    /// Its name, with its tag.
    pub name: String,
    /// Whether it can call tools, which an agent needs.
    pub calls_tools: bool,
    /// Whether it can see images.
    pub reads_images: bool,
    /// The longest window that it was trained for.
    pub context_length: Option<u64>,
}

/// The models that run on the Ollama at `OLLAMA_HOST`, newest first. Those it relays to its cloud are left out.
pub async fn ollama_models(settings: &ModelSettings, client: Client) -> Result<Vec<OllamaModel>, SetupError> {
    let endpoint = Endpoint::new(Provider::Ollama, settings, client)?;
    list(&endpoint).await.map_err(|error| {
        let (origin, cause) = (endpoint.origin(), failure::root_cause(error));
        SetupError::Invalid(format!("No Ollama answers at {origin}: {cause}. Start it, or set OLLAMA_HOST."))
    })
}

pub(crate) async fn default_model(endpoint: &Endpoint) -> Result<OllamaModel, SetupError> {
    list(endpoint).await.into_iter().flatten().find(|model| model.calls_tools).ok_or(SetupError::NoModel)
}

pub(crate) async fn named_model(endpoint: &Endpoint, name: &str) -> Result<OllamaModel, SetupError> {
    // Ollama may start after this server does, so no answer is no error.
    let details = show(endpoint, name).await.unwrap_or_default();
    let model = describe(name, &details);
    if details["error"].as_str().is_some_and(|error| error.contains(name) && error.contains("not found")) {
        Err(SetupError::Invalid(format!("Ollama has no model {name}. Run `ollama pull {name}`, and restart.")))
    } else if model.calls_tools {
        Ok(model)
    } else {
        Err(SetupError::Invalid(format!("Ollama's {name} cannot call tools. Set AGENT_MODEL to one that can.")))
    }
}

async fn list(endpoint: &Endpoint) -> reqwest::Result<Vec<OllamaModel>> {
    let tags = fetch(endpoint.client.get(format!("{}/api/tags", endpoint.base()))).await?;
    let local = tags["models"].as_array().into_iter().flatten().filter(|model| model["remote_host"].is_null());
    let names: Vec<_> = local.filter_map(|model| model["name"].as_str()).collect();
    let details = try_join_all(names.iter().map(|name| show(endpoint, name))).await?;
    Ok(names.iter().zip(&details).map(|(name, details)| describe(name, details)).collect())
}

async fn show(endpoint: &Endpoint, name: &str) -> reqwest::Result<Value> {
    fetch(endpoint.client.post(format!("{}/api/show", endpoint.base())).json(&json!({ "model": name }))).await
}

async fn fetch(request: RequestBuilder) -> reqwest::Result<Value> {
    request.timeout(LOOKUP_TIMEOUT).send().await?.json().await
}

/// A model whose abilities are not stated is taken to have them all.
fn describe(name: &str, details: &Value) -> OllamaModel {
    let can = |ability: &str| details["capabilities"].as_array().is_none_or(|all| all.iter().any(|one| one == ability));
    let info = &details["model_info"];
    let architecture = info["general.architecture"].as_str().unwrap_or_default();
    OllamaModel {
        name: name.into(),
        calls_tools: can("tools"),
        reads_images: can("vision"),
        context_length: info[format!("{architecture}.context_length")].as_u64(),
    }
}
