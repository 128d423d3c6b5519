//! An MCP server's tools, as actions.

mod failure;
mod http;
mod process;
mod relay;
mod sse;
mod tool;

use std::{sync::Arc, time::Duration};

pub use process::Launcher;
use process::Process;
pub(crate) use relay::{Progress, RELAYED};
pub use rmcp::model::Tool;
use rmcp::{
    ClientHandler, Peer, RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProgressNotificationParam, ProtocolVersion},
    service::{ClientCacheConfig, NotificationContext, RunningService},
};
use switchboard_engine::{Error, Result};
use tokio::{
    sync::{Mutex, Notify, broadcast},
    time::{Instant, timeout},
};
pub(crate) use tool::META_KEY;

use crate::{Catalog, Endpoint};

/// How long a server has to start, and to list its tools.
const PATIENCE: Duration = Duration::from_secs(30);
/// Pages in a list of tools.
const PAGES: usize = 1_000;

/// A connection to one server. It is made on first use, and again after it breaks. Clones share it.
#[derive(Clone)]
pub struct McpClient(Arc<Shared>);

struct Shared {
    server: Server,
    names_requester: bool,
    state: Mutex<State>,
    changed: Arc<Notify>,
}

enum Server {
    Http(Endpoint),
    Process { label: String, launcher: Box<dyn Launcher> },
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    /// What its process was started from.
    version: u64,
    /// When the last try to connect failed, and why.
    failure: Option<(Instant, Error)>,
}

/// One connection, which lasts until the last call that uses it has ended.
pub struct Session {
    service: Service,
    process: Option<Process>,
}

type Service = RunningService<RoleClient, Listener>;

/// Our side of the protocol, which offers a server nothing.
#[derive(Clone)]
struct Listener {
    changed: Arc<Notify>,
    progress: broadcast::Sender<ProgressNotificationParam>,
}

impl McpClient {
    /// A server over HTTP, in any revision. It is not told who a call is made for.
    pub fn http(endpoint: Endpoint) -> Self {
        Self::new(Server::Http(endpoint), false)
    }

    /// The same, for a server that the operator runs: each call names its requester.
    pub fn trusted_http(endpoint: Endpoint) -> Self {
        Self::new(Server::Http(endpoint), true)
    }

    /// A server over stdio. What its process logs is logged under `label`.
    pub fn process(label: impl Into<String>, launcher: impl Launcher + 'static) -> Self {
        Self::new(Server::Process { label: label.into(), launcher: Box::new(launcher) }, true)
    }

    fn new(server: Server, names_requester: bool) -> Self {
        Self(Arc::new(Shared { server, names_requester, state: Mutex::default(), changed: Arc::default() }))
    }

    /// Every tool that the server lists now.
    pub async fn tools(&self) -> Result<Vec<Tool>> {
        let session = self.session().await?;
        let error = match timeout(PATIENCE, session.peer().list_all_tools_with_max_pages(PAGES)).await {
            Ok(Ok(tools)) => return Ok(tools.items),
            Ok(Err(error)) => session.explain(failure::of_request(error)).await,
            Err(_elapsed) => Error::other(format!("no answer within {PATIENCE:?}")),
        };
        self.0.state.lock().await.session.take_if(|current| Arc::ptr_eq(current, &session));
        Err(Error::unavailable(format!("cannot list the server's tools: {error}")))
    }

    /// An action for each of `tools`, with `prefix` before its name. It is a write unless it is declared read-only.
    pub fn catalog(&self, prefix: &str, tools: &[Tool]) -> Catalog {
        let named = tools.iter().map(|tool| (format!("{prefix}{}", tool.name), tool));
        Catalog::of(named.collect(), |name, tool| tool::as_action(self, name, tool))
    }

    /// Resolves when the server says that its tools have changed, or its process ends.
    pub async fn changed(&self) {
        self.0.changed.notified().await;
    }

    /// The open connection. Every error is a refusal, since no call has been sent.
    pub async fn session(&self) -> Result<Arc<Session>> {
        let asked = Instant::now();
        let mut state = self.0.state.lock().await;
        if let Server::Process { launcher, .. } = &self.0.server {
            let version = launcher.version().await;
            // Calls in flight keep the old process until they end.
            if version.as_ref().ok() != Some(&state.version) {
                *state = State::default();
            }
            state.version = version.map_err(Error::unavailable)?;
        }
        match (&state.session, &state.failure) {
            (Some(session), _) if session.is_open() => return Ok(Arc::clone(session)),
            // Those who waited for one try share its failure.
            (_, Some((failed, error))) if *failed > asked => return Err(error.clone()),
            _ => state.session = None,
        }
        let silent = |_| Err(Error::unavailable(format!("the server did not answer within {PATIENCE:?}")));
        match timeout(PATIENCE, Box::pin(self.connect())).await.unwrap_or_else(silent) {
            Ok(session) => {
                // A cached list would make a server that is down look well.
                session.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
                Ok(Arc::clone(state.session.insert(Arc::new(session))))
            }
            Err(error) => {
                let error = if error.is_refusal() { error } else { Error::unavailable(error) };
                Err(state.failure.insert((Instant::now(), error)).1.clone())
            }
        }
    }

    async fn connect(&self) -> Result<Session> {
        let listener = Listener { changed: Arc::clone(&self.0.changed), progress: broadcast::Sender::new(64) };
        match &self.0.server {
            Server::Http(endpoint) => Ok(Session { service: http::connect(endpoint, listener).await?, process: None }),
            Server::Process { label, launcher } => process::connect(label, &**launcher, listener).await,
        }
    }
}

impl Session {
    /// The server, for requests other than calls of tools.
    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    fn is_open(&self) -> bool {
        !self.peer().is_transport_closed() && !self.process.as_ref().is_some_and(Process::has_ended)
    }

    /// Says how the process ended, if that is what broke a request.
    async fn explain(&self, error: Error) -> Error {
        match &self.process {
            Some(process) if !error.is_refusal() && !self.is_open() => {
                process.last_words().await.map_or(error, Error::other)
            }
            _ => error,
        }
    }
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let us = Implementation::new("switchboard", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.notify_one();
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let _ = self.progress.send(report);
    }
}
