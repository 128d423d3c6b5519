//! The tools that `mcp-servers/NAME.json` adds. A server that is down or slow costs a turn only its own tools.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use switchboard_engine::{Action, Result, egress, scrub};
use switchboard_protocols::{Endpoint, mcp::client::McpClient, trusting_client};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Scope, Version, formats::McpServerFile, path::Kind};
use crate::vault::{Author, Recipient, Vault};

/// How long turns wait for a list of tools, counted from when it was asked for.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a list of tools is used before it is fetched again; and a failure to get one.
const FRESH: Duration = Duration::from_mins(1);
const RETRY: Duration = Duration::from_secs(1);
/// An unused connection is dropped after this.
const IDLE: Duration = Duration::from_hours(1);

pub(super) type Tools = Arc<[Action]>;

pub(super) struct Connections {
    vault: Vault,
    open: Mutex<HashMap<Key, Arc<Connection>>>,
}

/// Each app has its own connection, since each has its own grants.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    app: String,
    scope: Scope,
    person: Option<String>,
    path: String,
    version: i64,
    is_vouched: bool,
}

pub(super) struct Connection {
    path: String,
    prefix: String,
    vault: Vault,
    client: Result<McpClient>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The last list that was fetched. It outlasts an outage, during which its calls say what is wrong.
    tools: Tools,
    listing: serde_json::Value,
    problem: Option<String>,
    fetch: Option<Fetch>,
    has_failed: bool,
    was_slow: bool,
}

#[derive(Clone)]
struct Fetch {
    began: Instant,
    vault_revision: i64,
    ended: CancellationToken,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ServerStatus {
    path: String,
    tools: Vec<String>,
    /// Why some or all of its tools are missing.
    problem: Option<String>,
}

impl Connections {
    pub(super) fn new(vault: &Vault) -> Self {
        Self { vault: vault.clone(), open: Mutex::default() }
    }

    /// An admin's personal file is trusted for as long as they are an admin.
    pub(super) fn open(
        &self,
        file: &Version,
        app: &str,
        person: Option<&str>,
        is_admin: bool,
    ) -> Option<Arc<Connection>> {
        let Kind::McpServer(name) = file.kind() else { return None };
        let (is_personal, path) = (file.scope == Scope::Personal, file.path.clone());
        let (person, is_vouched) =
            (person.filter(|_| is_personal).map(Into::into), file.vouched && (is_admin || !is_personal));
        let mut open = self.open.lock();
        open.retain(|_, it| it.state.lock().fetch.as_ref().is_none_or(|fetch| fetch.began.elapsed() < IDLE));
        let key = Key { app: app.into(), scope: file.scope, person, path, version: file.version, is_vouched };
        let connect = || Connection {
            path: file.path.clone(),
            prefix: format!("{name}__"),
            vault: self.vault.clone(),
            client: self.client(file.text(), app, is_vouched),
            state: Mutex::default(),
        };
        Some(Arc::clone(open.entry(key).or_insert_with(|| connect().into())))
    }

    fn client(&self, content: &str, app: &str, is_vouched: bool) -> Result<McpClient> {
        let file = McpServerFile::parse(content)?;
        let (http, author) = match is_vouched {
            true => (trusting_client()?.clone(), Author::Admin),
            false => (egress::public_client(&file.url)?.clone(), Author::Other),
        };
        let endpoint = Endpoint::new(http, file.url.clone());
        let sender = Arc::new((self.vault.clone(), app.to_owned(), file));
        Ok(McpClient::http(endpoint.with_headers(move || {
            let sender = Arc::clone(&sender);
            async move {
                let (vault, app, file) = &*sender;
                vault.headers(&file.headers, Recipient { app, url: &file.url, author }).await
            }
        })))
    }
}

impl Connection {
    /// The same `Arc` for as long as the list is the same. It waits only when it has no tools and may soon get some.
    pub(super) async fn tools(self: &Arc<Self>) -> Tools {
        let vault_revision = self.vault.current().await.map_or(-1, |secrets| secrets.revision());
        let awaited = {
            let mut state = self.state.lock();
            let is_due = |last: &Fetch| match state.has_failed {
                true => last.began.elapsed() > RETRY || last.vault_revision != vault_revision,
                false => last.began.elapsed() > FRESH,
            };
            if state.fetch.as_ref().is_none_or(|last| last.ended.is_cancelled() && is_due(last)) {
                let fetch = Fetch { began: Instant::now(), vault_revision, ended: CancellationToken::new() };
                tokio::spawn(Arc::clone(self).fetch(state.fetch.insert(fetch).clone()));
            }
            state.fetch.clone().filter(|_| state.tools.is_empty() && !state.was_slow)
        };
        if let Some(fetch) = awaited {
            let _ = tokio::time::timeout_at(fetch.began + PATIENCE, fetch.ended.cancelled()).await;
        }
        Arc::clone(&self.state.lock().tools)
    }

    async fn fetch(self: Arc<Self>, fetch: Fetch) {
        let _ended = fetch.ended.drop_guard();
        let listed = async {
            let client = self.client.clone()?;
            // A server can echo a key in a description as well as in a result.
            let mut listing = serde_json::to_value(client.tools().await?)?;
            scrub::json(&mut listing);
            Result::<_>::Ok((
                client.catalog(&self.prefix, &serde_json::from_value::<Vec<_>>(listing.clone())?),
                listing,
            ))
        };
        let listed = listed.await;
        let mut state = self.state.lock();
        (state.has_failed, state.was_slow) = (listed.is_err(), fetch.began.elapsed() >= PATIENCE);
        let problem = match listed {
            Ok((catalog, listing)) => {
                if listing != state.listing {
                    (state.tools, state.listing) = (catalog.actions.into(), listing);
                }
                (!catalog.faults.is_empty()).then(|| catalog.faults.join("; "))
            }
            Err(error) => Some(scrub::text(&error.to_string()).into_owned()),
        };
        if let Some(problem) = problem.as_ref().filter(|_| problem != state.problem) {
            tracing::warn!(path = self.path, problem, "an MCP server's tools are missing");
        }
        state.problem = problem;
    }

    pub(super) fn status(&self) -> ServerStatus {
        let state = self.state.lock();
        let is_silent = state.listing.is_null() && state.problem.is_none();
        ServerStatus {
            path: self.path.clone(),
            tools: state.tools.iter().map(|tool| tool.name().into()).collect(),
            problem: if is_silent { Some("it has not answered yet".into()) } else { state.problem.clone() },
        }
    }
}
