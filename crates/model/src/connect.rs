//! From settings to a model: what is particular to each provider.

use std::sync::Arc;

use reqwest::Client;
use rig_core::catalog::Catalog;
use rig_core::providers::anthropic::{AnthropicConfig, Messages, ToolInputStreaming};
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::gemini::completion::GenerateContent;
use rig_core::providers::ollama::{self as ollama_wire, OllamaConfig};
use rig_core::providers::openai::OpenAIConfig;
use rig_core::providers::openai::responses_api::wire::Responses;
use rig_core::providers::registry::ProviderId;
use serde_json::json;

use crate::endpoint::Endpoint;
use crate::remote::RemoteModel;
use crate::settings::Provider;
use crate::{Model, ModelSettings, ollama};

/// Assumed of a hosted model that the catalog does not list.
const UNLISTED: Limits = Limits { input: 128_000, output: 16_000 };
/// Ollama reserves memory for the whole window, so its default is far below what most models allow.
const OLLAMA_WINDOW: u64 = 16_384;

/// Why there is no model. The message says what to change, and holds no key.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum SetupError {
    /// Nothing names a model, and no Ollama has one that can call tools.
    #[error(
        "No model is configured. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, in the console, the environment \
         or .env in the workspace. With no key, start Ollama and run `ollama pull qwen3:4b-instruct`; \
         in a checkout, `./run --local-model` does all of that."
    )]
    NoModel,
    /// A setting is wrong, or names something that is not there.
    #[error("{0}")]
    Invalid(String),
}

/// The most tokens in one request and in its response.
struct Limits {
    input: u64,
    output: u64,
}

/// Opens the model that the settings choose. Only Ollama is contacted, so a wrong key shows at the first request.
///
/// `client` must follow no redirects, which would carry a key to another host, and must have no overall timeout.
pub async fn connect(settings: &ModelSettings, client: Client) -> Result<Arc<dyn Model>, SetupError> {
    let chosen = settings.chosen_model()?;
    let endpoint = Endpoint::new(chosen.map_or(Provider::Ollama, |(provider, _)| provider), settings, client)?;
    let window = settings.context_window()?;
    let mut model = match chosen {
        Some((Provider::Anthropic, name)) => anthropic(endpoint, name),
        Some((Provider::OpenAi, name)) => openai(endpoint, name, settings.wants_responses()?),
        Some((Provider::Gemini, name)) => gemini(endpoint, name),
        Some((Provider::Ollama, name)) => local(ollama::named_model(&endpoint, name).await?, endpoint, window),
        None => local(ollama::default_model(&endpoint).await?, endpoint, window),
    };
    model.context_window = window.unwrap_or(model.context_window);
    Ok(Arc::new(model))
}

fn anthropic(endpoint: Endpoint, name: &str) -> RemoteModel {
    let limits = limits("anthropic", name);
    let wire = Messages {
        provider: AnthropicConfig::new("").with_base_url(endpoint.base()),
        model: name.into(),
        default_max_tokens: Some(limits.output),
        prompt_caching: true,
        static_prefix_cache_ttl: None,
        strict_tools: false,
        // Calls are used only when whole, and in this mode Anthropic checks their JSON.
        tool_input_streaming: ToolInputStreaming::Off,
    };
    let mut model = RemoteModel::new(endpoint, wire, limits.input);
    model.dialect.signs_only_reasoning = true;
    model
}

fn openai(endpoint: Endpoint, name: &str, wants_responses: Option<bool>) -> RemoteModel {
    let (config, window) = (OpenAIConfig::new("").with_base_url(endpoint.base()), limits("openai", name).input);
    let host = endpoint.url.host_str().unwrap_or_default();
    let is_openai = host.ends_with(".openai.com") || host.ends_with(".openai.azure.com");
    if wants_responses.unwrap_or(is_openai) {
        let mut model = RemoteModel::new(endpoint, Responses::new(config, name), window);
        model.dialect.parameters = Some(json!({ "store": false }));
        model.dialect.takes_cache_key = true;
        return model;
    }
    let mut model = RemoteModel::new(endpoint, config.chat(name), window);
    // Over Chat Completions, these take tools only with reasoning off.
    if name.starts_with("gpt-5.6") || name.starts_with("gpt-6") {
        model.dialect.parameters = Some(json!({ "reasoning_effort": "none" }));
    }
    model
}

fn gemini(endpoint: Endpoint, name: &str) -> RemoteModel {
    let name = name.trim_start_matches("models/");
    let config = GeminiConfig::new("").with_base_url(endpoint.base().trim_end_matches("/v1beta"));
    RemoteModel::new(endpoint, GenerateContent::new(config, name), limits("gcp.gemini", name).input)
}

/// Uses Ollama's own API, since only that can set the window, and forbid cutting a long prompt without a word.
fn local(found: ollama::OllamaModel, endpoint: Endpoint, window: Option<u64>) -> RemoteModel {
    let input = window.unwrap_or(found.context_length.unwrap_or(u64::MAX).min(OLLAMA_WINDOW) * 3 / 4);
    let output = input / 3;
    let wire = ollama_wire::Chat::new(OllamaConfig::new().with_base_url(endpoint.base()), found.name);
    let mut model = RemoteModel::new(endpoint, wire, input);
    let options = json!({ "num_ctx": input + output, "num_predict": output });
    model.dialect.parameters = Some(json!({ "options": options, "truncate": false, "shift": false }));
    model.dialect.signs_only_reasoning = true;
    model.dialect.reads_images = found.reads_images;
    model
}

fn limits(vendor: &str, name: &str) -> Limits {
    let listed = ProviderId::catalog(vendor).and_then(|vendor| Catalog::builtin().find(vendor, name));
    let Some((window, output)) = listed.and_then(|spec| spec.context_window.zip(spec.max_output_tokens)) else {
        return UNLISTED;
    };
    let output = output.min(window / 2);
    Limits { input: (window - output).into(), output: output.into() }
}
