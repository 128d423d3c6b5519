//! Connecting a model from a form: try it first, then save it in the vault.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, NoInput, Result, Role, text};
use switchboard_model::{Chunk, KeyDestination, Message, Model, ModelSettings, Part, Request, connect, ollama_models};

use super::Console;
use crate::vault::Secrets;

/// A local model may have to be read from disk first.
const TEST_TIMEOUT: Duration = Duration::from_mins(5);
const MODEL: &str = "AGENT_MODEL";

pub(super) fn actions(console: Arc<Console>) -> [Action; 4] {
    let [a, b, c, d] = std::array::from_fn(|_| Arc::clone(&console));
    [
        Action::read("get-model-settings", "Says which model is in use", move |_, NoInput {}| get(a.clone())),
        Action::read("list-ollama-models", "Lists Ollama's models", move |_, NoInput {}| list_ollama(b.clone())),
        Action::read("test-model", "Makes one call to a model, and saves nothing", move |_, it| test(c.clone(), it))
            .timeout(TEST_TIMEOUT)
            .sensitive(),
        Action::transactional("connect-model", "Saves the model to use", move |cx, it| save(d.clone(), cx, it))
            .timeout(Duration::from_secs(30))
            .sensitive()
            .auditing(&["provider", "model"]),
    ]
    .map(|action| action.require(Role::Admin))
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Provider {
    Anthropic,
    OpenAi,
    Gemini,
    Ollama,
}

impl Provider {
    /// Its name, and the settings that hold its key and its address.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Anthropic => ["anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"],
            Self::OpenAi => ["openai", "OPENAI_API_KEY", "OPENAI_BASE_URL"],
            Self::Gemini => ["gemini", "GEMINI_API_KEY", "GEMINI_BASE_URL"],
            Self::Ollama => ["ollama", "", "OLLAMA_HOST"],
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Current {
    /// As `provider/model`.
    model: Option<String>,
    /// Why there is none.
    problem: Option<String>,
    /// `AGENT_MODEL`, if the environment sets it. The console cannot change that.
    fixed_model: Option<String>,
    /// The providers that have a key.
    keys: Vec<Key>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Key {
    provider: Provider,
    is_from_environment: bool,
}

async fn get(console: Arc<Console>) -> Result<Current> {
    let (secrets, model) = (console.vault.current().await?, console.models.current().await);
    let keys = [Provider::Anthropic, Provider::OpenAi, Provider::Gemini].into_iter().filter_map(|provider| {
        let [_, key, _] = provider.names();
        let is_from_environment = secrets.is_from_environment(key);
        (is_from_environment || secrets.is_saved(key)).then_some(Key { provider, is_from_environment })
    });
    Ok(Current {
        model: model.as_ref().ok().map(|model| model.id().into()),
        problem: model.err().map(|error| error.to_string()),
        fixed_model: fixed_model(&secrets).map(Into::into),
        keys: keys.collect(),
    })
}

fn fixed_model(secrets: &Secrets) -> Option<&str> {
    secrets.is_from_environment(MODEL).then(|| secrets.setting(MODEL))?
}

#[derive(Serialize, JsonSchema)]
struct Installed {
    /// Those that can call tools, which an agent needs.
    models: Vec<String>,
}

async fn list_ollama(console: Arc<Console>) -> Result<Installed> {
    let secrets = console.vault.current().await?;
    let settings =
        ModelSettings::from_lookup(|name| secrets.setting((name == "OLLAMA_HOST").then_some(name)?).map(Into::into));
    let models = ollama_models(&settings, console.http.clone()).await.map_err(Error::not_found)?;
    Ok(Installed { models: models.into_iter().filter(|model| model.calls_tools).map(|model| model.name).collect() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Choice {
    provider: Provider,
    /// By default, the provider's usual one.
    #[serde(default)]
    #[schemars(length(max = 200))]
    model: String,
    /// With neither this nor `baseUrl`, the key and address that are already set are used.
    #[serde(default)]
    #[schemars(length(max = 4000))]
    api_key: String,
    /// For a gateway, or a server that speaks the provider's API.
    #[serde(default)]
    #[schemars(length(max = 2000))]
    base_url: String,
}

impl Choice {
    /// The settings that it replaces. Key and address go together, so a saved key never goes to a new address.
    fn credentials(&self, secrets: &Secrets) -> Result<Vec<(&'static str, &str)>> {
        let [_, key, url] = self.provider.names();
        let typed = [(key, self.api_key.trim()), (url, self.base_url.trim())];
        if typed.iter().all(|(_, value)| value.is_empty()) {
            return Ok(Vec::new());
        }
        match typed
            .iter()
            .find(|(name, value)| secrets.is_from_environment(name) && (*name == key || !value.is_empty()))
        {
            Some((name, _)) => Err(Error::conflict(format!("{name} is set in the environment; change it there"))),
            None => Ok(typed
                .into_iter()
                .filter(|(name, _)| !name.is_empty() && !secrets.is_from_environment(name))
                .collect()),
        }
    }

    /// The model as it would be once this is saved.
    async fn open(&self, console: &Console, secrets: &Secrets) -> Result<Arc<dyn Model>> {
        let ([provider, key, _], credentials) = (self.provider.names(), self.credentials(secrets)?);
        let prefix = format!("{provider}/");
        let named = Some(self.model.trim().trim_start_matches(&prefix)).filter(|name| !name.is_empty());
        let model = match (named.map(|name| prefix.clone() + name), fixed_model(secrets)) {
            (named, None) => named,
            (named, Some(fixed)) if named.as_ref().map_or(fixed.starts_with(&prefix), |it| it == fixed) => {
                Some(fixed.into())
            }
            (_, Some(fixed)) => {
                return Err(Error::conflict(format!("{MODEL} is {fixed} in the environment; change it there")));
            }
        };
        let lookup = |name: &str| match credentials.iter().find(|(replaced, _)| *replaced == name) {
            Some((_, value)) => Some((*value).to_owned()).filter(|value| !value.is_empty()),
            None if name == MODEL => model.clone(),
            None if name.ends_with("_API_KEY") && name != key => None,
            None => secrets.setting(name).map(Into::into),
        };
        if self.provider != Provider::Ollama && model.is_none() && lookup(key).is_none() {
            return Err(Error::invalid("paste a key; for a server that needs none, name its model"));
        }
        let settings = ModelSettings::from_lookup(lookup);
        if let Some(KeyDestination { key, url_settings, url }) = settings.key_destination().map_err(Error::invalid)? {
            secrets.check_destination(key, &url_settings, &url)?;
        }
        connect(&settings, console.http.clone()).await.map_err(Error::invalid)
    }
}

#[derive(Serialize, JsonSchema)]
struct Tested {
    model: String,
    reply: String,
    milliseconds: u64,
}

async fn test(console: Arc<Console>, choice: Choice) -> Result<Tested> {
    let model = choice.open(&console, &*console.vault.current().await?).await?;
    let started = Instant::now();
    let reply = try_model(&*model).await?;
    Ok(Tested { model: model.id().into(), reply, milliseconds: started.elapsed().as_millis() as u64 })
}

/// Makes one small call, and returns the reply.
pub async fn try_model(model: &dyn Model) -> Result<String> {
    let messages = [Message::User(vec![Part::Text("Say OK.".into())])];
    let mut chunks = model.respond(Request { system: "Answer in one word.", tools: &[], messages: &messages });
    while let Some(chunk) = chunks.next().await {
        let failed = |error| Error::invalid(format!("the test call failed: {error}"));
        if let Chunk::Done(response) = chunk.map_err(failed)? {
            return Ok(text::one_line(&response.text(), 200));
        }
    }
    Err(Error::invalid("the test call ended with no answer"))
}

#[derive(Serialize, JsonSchema)]
struct Connected {
    model: String,
}

async fn save(console: Arc<Console>, cx: Context, choice: Choice) -> Result<Connected> {
    let secrets = console.vault.current().await?;
    let model = choice.open(&console, &secrets).await?.id().to_owned();
    let named = fixed_model(&secrets).is_none().then_some((MODEL, model.as_str()));
    let mut tx = cx.tx().await?;
    for (name, value) in choice.credentials(&secrets)?.into_iter().chain(named) {
        match value {
            "" => console.vault.remove(&cx, &mut tx, name).await?,
            _ => drop(console.vault.save(&cx, &mut tx, name, value).await?),
        }
    }
    Ok(Connected { model })
}
