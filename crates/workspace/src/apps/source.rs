//! Where an app's actions come from.

use std::{path::PathBuf, sync::Arc};

use switchboard_engine::{App, Decider, Error, RemoteAgent, Result, text};
use switchboard_protocols::{
    Catalog, Endpoint,
    a2a::A2aClient,
    mcp::client::{McpClient, Tool},
    openapi::Description,
    trusting_client,
};

use super::{
    Adapter,
    folder::Folder,
    keys::Keys,
    manifest::{self, HttpUrl, Manifest},
    peers::{Peers, Pusher},
    process::AppProcess,
    sql::Analyst,
};
use crate::{Settings, saved_text};

/// Bytes in an API's description.
const DESCRIPTION_BYTES: u64 = 32 << 20;

/// What the sources of every app have in common.
pub(super) struct Surroundings {
    pub(super) keys: Keys,
    pub(super) adapter: Adapter,
    pub(super) data_dir: PathBuf,
    pub(super) is_dev: bool,
    peers: Option<Peers>,
}

/// A source, with what it last gave.
pub(super) struct Source {
    folder: Folder,
    around: Arc<Surroundings>,
    kind: Kind,
}

enum Kind {
    Instructions,
    Sql(Analyst),
    Mcp { client: McpClient, tools: Option<Vec<Tool>> },
    OpenApi { known: Option<(Description, Endpoint)> },
    A2a { client: Arc<A2aClient>, pusher: Pusher },
}

/// What a source adds to its app.
#[derive(Default, Clone)]
pub(super) struct Equipment {
    pub(super) catalog: Catalog,
    /// Goes before the app's own instructions.
    pub(super) preface: String,
    /// Stands in when `app.toml` gives none.
    pub(super) description: String,
    pub(super) remote: Option<Arc<dyn RemoteAgent>>,
    /// An MCP server, whose resources and prompts the gateway passes on.
    pub(super) upstream: Option<McpClient>,
}

impl Surroundings {
    pub(super) fn new(
        settings: &Settings,
        keys: Keys,
        adapter: Adapter,
        peers: Option<Peers>,
        is_dev: bool,
    ) -> Arc<Self> {
        Arc::new(Self { keys, adapter, data_dir: settings.data_dir(), is_dev, peers })
    }
}

impl Source {
    pub(super) fn of(folder: &Folder, around: &Arc<Surroundings>) -> Result<Self> {
        let endpoint = |url| trusting_client().map(|http| around.keys.endpoint(http, folder, url));
        let mcp = |client| Kind::Mcp { client, tools: None };
        let kind = match (&folder.manifest, &around.peers) {
            (Manifest { sql: Some(url), .. }, _) => Kind::Sql(Analyst::new(folder, url, &around.keys)),
            (Manifest { mcp: Some(HttpUrl(url)), .. }, _) => mcp(McpClient::trusted_http(endpoint(url)?)),
            (Manifest { openapi: Some(_), .. }, _) => Kind::OpenApi { known: None },
            (Manifest { a2a: Some(HttpUrl(url)), .. }, Some(peers)) => {
                let client = Arc::new(peers.client(endpoint(url)?, url, folder.manifest.timeout()));
                Kind::A2a { client, pusher: Pusher::new(peers, &around.keys, folder, url) }
            }
            (Manifest { a2a: None, command, .. }, _) if command.is_some() || folder.has_actions => {
                mcp(McpClient::process(&folder.id, AppProcess::new(folder, around)))
            }
            _ => Kind::Instructions,
        };
        Ok(Self { folder: folder.clone(), around: Arc::clone(around), kind })
    }

    /// What the app has even while the source cannot be reached, if it has anything.
    pub(super) fn without_fetching(&self) -> Option<Equipment> {
        match &self.kind {
            Kind::Instructions => Some(Equipment::default()),
            Kind::Sql(analyst) => Some(analyst.equipment(None)),
            Kind::A2a { client, .. } => Some(Equipment { remote: Some(client.clone()), ..Equipment::default() }),
            Kind::Mcp { .. } | Kind::OpenApi { .. } => None,
        }
    }

    /// Whether the app is of use before its first fetch has ended.
    pub(super) fn is_ready_at_once(&self) -> bool {
        matches!(self.kind, Kind::Instructions | Kind::A2a { .. })
    }

    /// Reaches the source, and returns what it gives unless that is known not to have changed.
    pub(super) async fn fetch(&mut self) -> Result<Option<Equipment>> {
        let manifest = &self.folder.manifest;
        match &mut self.kind {
            Kind::Instructions => Ok(None),
            Kind::Sql(analyst) => analyst.fetch().await.map(Some),
            Kind::Mcp { client, tools } => {
                let mut listed = client.tools().await?;
                listed.retain(|tool| manifest.chooses(&tool.name, &[]));
                let is_new = tools.as_ref() != Some(&listed);
                let upstream = (manifest.mcp.is_some() || manifest.command.is_some()).then(|| client.clone());
                Ok(is_new.then(|| Equipment { upstream, ..client.catalog("", tools.insert(listed)).into() }))
            }
            Kind::OpenApi { known } => {
                let (description, service) = read_api(&self.folder, &self.around).await?;
                if let Some((_, service)) = known.as_ref().filter(|(earlier, _)| *earlier == description) {
                    return service.probe().await.map(|()| None);
                }
                let (manifest, api) = (manifest.clone(), (description, service));
                let compile = move || {
                    let given: Vec<_> = manifest.headers.keys().map(String::as_str).collect();
                    (api.0.catalog(&api.1, &given, |name, tags| manifest.chooses(name, tags)), api)
                };
                let (catalog, api) = tokio::task::spawn_blocking(compile).await?;
                *known = Some(api);
                Ok(Some(catalog.into()))
            }
            Kind::A2a { client, pusher } => {
                let card = client.read_card().await?;
                let faults = if card.is_ours { pusher.push().await.err() } else { None };
                let faults =
                    faults.map(|error| format!("its secrets were not delivered: {error}")).into_iter().collect();
                let catalog = Catalog { faults, ..Catalog::default() };
                Ok(Some(Equipment {
                    description: card.description.clone(),
                    remote: Some(client.clone()),
                    ..catalog.into()
                }))
            }
        }
    }

    /// Whether a fetch that gave something says nothing of the service's health, so that another should follow.
    pub(super) fn needs_probe(&self) -> bool {
        matches!(self.kind, Kind::OpenApi { .. })
    }

    /// Resolves when there is reason to fetch early.
    pub(super) async fn changed(&self) {
        match &self.kind {
            Kind::Mcp { client, .. } => client.changed().await,
            _ => std::future::pending().await,
        }
    }
}

/// An API's description, and the service that it describes.
async fn read_api(folder: &Folder, around: &Surroundings) -> Result<(Description, Endpoint)> {
    let Manifest { openapi, base_url, .. } = &folder.manifest;
    let (place, base_url) = (openapi.as_deref().unwrap_or_default().trim(), base_url.as_ref().map(|url| &url.0));
    let source = HttpUrl::try_from(place.to_owned()).ok().map(|url| url.0);
    let description = match &source {
        // The headers are for the service, so a description that is kept elsewhere is not sent them.
        Some(url) if base_url.is_some_and(|base| base.origin() != url.origin()) => {
            Description::fetch(&Endpoint::new(trusting_client()?.clone(), url.clone())).await
        }
        Some(url) => Description::fetch(&around.keys.endpoint(trusting_client()?, folder, url)).await,
        None => {
            let path = folder.path.join(place);
            let read = move || match saved_text::read_within(&path, DESCRIPTION_BYTES)? {
                text if text.is_empty() => Err(Error::not_found(format!("{} is missing or empty", path.display()))),
                text => Description::parse(&text),
            };
            tokio::task::spawn_blocking(read).await?
        }
    };
    let description = description.map_err(|error| error.context("cannot read its OpenAPI description"))?;
    let base_url = base_url.cloned().map_or_else(|| description.server(source.as_ref()), Ok)?;
    Ok((description, around.keys.endpoint(trusting_client()?, folder, &base_url)))
}

impl Equipment {
    /// Gives an app all this, as its `app.toml` qualifies it. Also returns why anything was left out.
    pub(super) fn fit(self, mut app: App, manifest: &Manifest) -> (App, Vec<String>) {
        let Self { catalog: Catalog { actions, mut faults }, preface, description, remote, upstream } = self;
        app = upstream.into_iter().fold(app, App::with_extension);
        // A slip in this list would let a call run that was meant to wait.
        let is_idle = |pattern: &&String| !actions.iter().any(|action| manifest::matches(pattern, action.name()));
        let idle = manifest.needs_approval.0.iter().filter(is_idle);
        faults.extend(idle.map(|pattern| format!("needs_approval names no tool {pattern:?}")));
        if actions.is_empty() && manifest.tools.is_some() {
            faults.push("`tools` chooses none of its tools".into());
        }
        for mut action in actions {
            if app.action(action.name()).is_ok() {
                faults.push(format!("{}: the server has an action of this name", action.name()));
                continue;
            }
            if manifest.read_only.cover(action.name()) {
                action = action.read_only();
            }
            if manifest.needs_approval.cover(action.name()) {
                action = action.needs_approval(Decider::Requester);
            }
            app = app.with_action(match manifest.timeout().filter(|_| manifest.sql.is_none()) {
                Some(timeout) => action.timeout(timeout),
                None => action,
            });
        }
        if app.description().is_empty() {
            app = app.with_description(text::one_line(&description, 1_000));
        }
        let instructions = format!("{preface}\n\n{}", app.instructions());
        (remote.into_iter().fold(app.with_instructions(instructions.trim()), App::with_remote), faults)
    }
}

impl From<Catalog> for Equipment {
    fn from(catalog: Catalog) -> Self {
        Self { catalog, ..Self::default() }
    }
}
