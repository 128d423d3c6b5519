//! Starts a server, and stops it in order.

mod config;
mod database;
mod features;
mod listener;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::serve::ListenerExt;
pub(crate) use config::{Config, public_url};
pub(crate) use database::{location, open_as_it_is, open_store, schemas};
use features::{Features, Ground};
use switchboard_channels::{self as channels, Channels};
use switchboard_engine::{Engine, Node, NodeOptions, Result, web};
use switchboard_protocols::{
    mcp::server::{McpServer, Root},
    oauth::{AuthorizationServer, Site},
};
use switchboard_store::Store;
use switchboard_workspace::{
    Settings,
    apps::{Apps, DISPATCH},
    jobs,
    models::Models,
    people::{Oidc, SignIn},
};
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{Switchboard, http, request_driven::RequestDriven};

/// How long open requests get to end, once every run has been handed back.
const DRAIN: Duration = Duration::from_secs(5);

/// What every request can reach.
pub(crate) struct Server {
    pub(crate) engine: Engine,
    pub(crate) apps: Apps,
    pub(crate) channels: Channels,
    pub(crate) settings: Settings,
    pub(crate) sign_in: SignIn,
    pub(crate) oidc: Option<Oidc>,
    pub(crate) models: Arc<Models>,
    pub(crate) drop_in: http::DropIn,
    pub(crate) monitor: http::Monitor,
    pub(crate) proxies: http::Proxies,
    pub(crate) mcp: Arc<McpServer>,
    pub(crate) oauth: AuthorizationServer,
    pub(crate) streams: http::Streams,
    pub(crate) request_driven: Option<Arc<RequestDriven>>,
    /// The id of the app at `/_agent-native`.
    pub(crate) root_app: String,
    /// `APP_URL`, or else where the server listens.
    pub(crate) public_url: Url,
}

/// Why a server is started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Serve,
    /// For one command, when no server is running. It works on that command's runs and on nothing else.
    Command,
}

/// A server that is answering requests.
pub(crate) struct Running {
    pub(crate) server: Arc<Server>,
    /// Where it answers on this machine.
    pub(crate) local_url: String,
    node: Node,
    messaging: Option<channels::Running>,
    shutdown_delay: Duration,
    stop_listening: CancellationToken,
    listening: JoinHandle<std::io::Result<()>>,
}

pub(crate) async fn start(program: Switchboard, settings: Settings, store: Store, purpose: Purpose) -> Result<Running> {
    let (config, client, is_serving) = (Config::read(&settings)?, http_client()?, purpose == Purpose::Serve);
    let (host, port) = if is_serving { (&*config.host, config.port) } else { ("127.0.0.1", 0) };
    let listener = listener::listen(host, port).await?;
    let local_url = listener::local_url(listener.local_addr()?);
    let configured_url = public_url(&settings)?;
    let is_public = configured_url.is_some();
    let public_url = configured_url.map_or_else(|| local_url.parse(), Ok)?;
    let (site, api_url) = (Arc::new(Site::new(&public_url, is_public)), below(&public_url, http::PREFIX));

    let drop_in = http::DropIn::new(&settings, &client, program.is_dev, listener.local_addr()?)?;
    let oidc = Oidc::from_settings(&settings, [&api_url, http::OIDC_CALLBACK].concat(), client.clone())?;
    let request_driven =
        config.tasks.filter(|_| is_serving).map(|tasks| RequestDriven::start(tasks, &api_url, &client));
    let ground = Ground {
        settings: &settings,
        store: &store,
        http: &client,
        public_url: &public_url,
        site: &site,
        purpose,
        limits: config.limits,
        duty: request_driven.as_ref().map(|mode| mode.duty.clone()).unwrap_or_default(),
    };
    let Features { engine, apps, channels, models, resources, root_app } = features::assemble(program, ground).await?;

    let only_surface = (!is_serving).then_some(http::CLI_SURFACE);
    let node = Node::start(&engine, NodeOptions { url: Some(local_url.clone()), only_surface, ..config.node }).await?;
    let messaging = is_serving.then(|| channels.start(&node));
    if is_serving {
        tokio::spawn(jobs::keep_firing(engine.clone(), resources));
        tokio::spawn(config.retention.keep_pruning(engine.clone()));
    }

    let root = if root_app == DISPATCH { Root::Gateway } else { Root::App };
    let server = Arc::new(Server {
        mcp: McpServer::new(engine.clone(), root(root_app.clone()), http::mcp_view_script),
        oauth: AuthorizationServer::new(store.clone(), site),
        sign_in: SignIn::new(store, settings.get("SETUP_TOKEN")),
        streams: config.streams,
        monitor: config.monitor,
        proxies: config.proxies,
        engine,
        apps,
        channels,
        settings,
        oidc,
        models,
        drop_in,
        request_driven,
        root_app,
        public_url,
    });
    let stop_listening = CancellationToken::new();
    let listening = answer(listener, &server, stop_listening.clone());
    Ok(Running { server, local_url, node, messaging, shutdown_delay: config.shutdown_delay, stop_listening, listening })
}

fn answer(listener: TcpListener, server: &Arc<Server>, stop: CancellationToken) -> JoinHandle<std::io::Result<()>> {
    let routes = http::router(Arc::clone(server)).into_make_service_with_connect_info::<SocketAddr>();
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).into_future())
}

impl Running {
    /// Says that it is not ready, and goes on answering for as long as a load balancer needs to notice.
    pub(crate) async fn withdraw(&self) {
        self.server.monitor.announce_stop();
        tokio::time::sleep(self.shutdown_delay).await;
    }

    /// Takes no more requests, lets writes in flight finish, and hands the runs back.
    pub(crate) async fn shut_down(self) {
        self.stop_listening.cancel();
        if let Some(messaging) = self.messaging {
            messaging.shut_down().await;
        }
        self.node.shut_down().await;
        let _ = tokio::time::timeout(DRAIN, self.listening).await;
    }
}

/// It follows no redirect, which would carry a key to another host.
pub(crate) fn http_client() -> Result<reqwest::Client> {
    // An idle connection keeps its buffers, and a burst of turns would leave thousands.
    Ok(web::client().redirect(reqwest::redirect::Policy::none()).pool_max_idle_per_host(128).build()?)
}

/// The address of `path` on a server, which may itself be below a path.
pub(crate) fn below(server: &Url, path: &str) -> String {
    [server.as_str().trim_end_matches('/'), path].concat()
}
