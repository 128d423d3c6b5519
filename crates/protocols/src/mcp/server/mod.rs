//! The MCP endpoints: a gateway to the whole workspace, and one for each app. They keep nothing between requests.
//!
//! | Module | Job |
//! |---|---|
//! | `access` | Which apps an admin lets clients reach |
//! | `visit` | One request: who is calling, at which endpoint, with which rights |
//! | `handler` | The protocol's methods |
//! | `shelf`, `builtin` | An app's actions as tools; the tools that are the gateway's own |
//! | `tools`, `tasks` | Listing and calling them; following what takes time |
//! | `resources`, `prompts`, `address` | What else is offered, and under which URIs |
//! | `ui` | MCP Apps |

mod access;
mod address;
mod builtin;
mod handler;
mod prompts;
mod resources;
mod results;
mod shelf;
mod tasks;
mod tools;
mod ui;
mod visit;

use std::sync::Arc;

pub use access::actions;
pub(crate) use access::{Access, AppSummary};
use axum::{
    body::Body,
    extract::Request,
    http::{HeaderValue, header},
    response::Response,
};
use futures::future::BoxFuture;
use handler::Handler;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use shelf::Shelves;
use switchboard_engine::{Engine, Error, Result};
use switchboard_store::Schema;
pub use ui::mark_as_hosted;
use visit::Visit;

use crate::oauth::{Bearer, Scope};

/// The table of which apps clients may reach.
pub const SCHEMA: Schema = Schema { name: "mcp", migrations: &[include_str!("001.sql")] };

/// Reads the script that draws tables, charts and previews inside a host.
pub type ViewScript = fn() -> BoxFuture<'static, Result<String>>;

/// Answers at every MCP endpoint of one server.
pub struct McpServer {
    engine: Engine,
    root: Root,
    view_script: ViewScript,
    shelves: Shelves,
}

/// What is at the root's endpoint.
pub enum Root {
    /// The gateway, with the id of Dispatch.
    Gateway(String),
    /// The endpoint of the only app, with its id.
    App(String),
}

/// How a request ended.
pub enum Answered {
    /// With this response.
    Response(Response),
    /// It needs a scope that the token lacks, and nothing was done.
    Lacks(Scope),
}

impl McpServer {
    /// A server for the engine's apps, whichever they are at the time of a request.
    pub fn new(engine: Engine, root: Root, view_script: ViewScript) -> Arc<Self> {
        Arc::new(Self { engine, root, view_script, shelves: Shelves::default() })
    }

    /// Answers a request whose sender and `Origin` have been checked. `audience` names the endpoint.
    pub async fn answer(
        self: &Arc<Self>,
        bearer: Bearer,
        (origin, audience): (&str, &str),
        mut request: Request,
    ) -> Result<Answered> {
        let access = Access::read(self.engine.store()).await?;
        let only_app = match (audience, &self.root) {
            ("", Root::Gateway(_)) => None,
            ("", Root::App(id)) => Some(id.clone()),
            (id, _) => Some(self.engine.app(id)?.id().into()),
        };
        if let Some(id) = only_app.as_deref().filter(|id| !access.grants(id)) {
            return Err(Error::forbidden(access::not_granted(id)));
        }
        // A client that takes only JSON is served too, without progress.
        let both = HeaderValue::from_static("application/json, text/event-stream");
        let accept = request.headers_mut().insert(header::ACCEPT, both);
        let takes_events = accept.is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("text/event-stream")));

        let visit = Visit::new(Arc::clone(self), bearer, origin, only_app, access);
        let handler = Handler { visit: Arc::new(visit), takes_events };
        let visit = Arc::clone(&handler.visit);
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        let sessions = Arc::new(NeverSessionManager::default());
        let transport =
            StreamableHttpService::new(move || Ok(handler.clone()), sessions, config.disable_allowed_hosts());
        let response = transport.handle(request).await;
        Ok(visit.lacking_scope().map_or_else(|| Answered::Response(response.map(Body::new)), Answered::Lacks))
    }

    fn root_id(&self) -> &str {
        let (Root::Gateway(id) | Root::App(id)) = &self.root;
        id
    }
}
