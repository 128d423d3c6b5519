//! Puts the parts together, starts them, and stops them in order.

use std::{
    fs::DirBuilder,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::unix::fs::DirBuilderExt,
    sync::Arc,
    time::Duration,
};

use axum::serve::ListenerExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use switchboard_channels::{self as channels, Channels, Outbox};
use switchboard_engine::{Engine, Error, Limits, Node, NodeOptions, Result};
use switchboard_protocols::{
    mcp::{
        self,
        server::{McpServer, Root},
    },
    oauth::{self, AuthorizationServer, Site},
};
use switchboard_store::{Location, Schema, Store};
use switchboard_workspace::{
    self as workspace, Settings,
    apps::{self, Apps},
    budgets::Budgeted,
    console::Console,
    dreams, jobs,
    models::Models,
    people::{Oidc, SignIn},
    policy,
    resources::Resources,
    vault::Vault,
};
use tokio::{
    net::{TcpListener, TcpSocket, lookup_host},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{
    Switchboard, bundle, http,
    request_driven::RequestDriven,
    upkeep::{self, Retention},
};

/// How long open requests get to end, once every run has been handed back.
const DRAIN: Duration = Duration::from_secs(5);

/// Event streams that one person may have open on one node.
const STREAMS: usize = 5_000;

/// What goes when a person is deactivated, beside their sessions and tokens. `$1` is their id.
const ON_DEACTIVATION: &[&str] = &[channels::UNLINK_PERSON, jobs::END_FOR_PERSON, oauth::END_CONNECTIONS];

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
    stop_listening: CancellationToken,
    listening: JoinHandle<std::io::Result<()>>,
}

/// Opens the workspace's database, and brings its tables up to date.
pub(crate) async fn open_store(settings: &Settings, own_schemas: &[Schema]) -> Result<Store> {
    let store = open_as_it_is(settings).await?;
    store.migrate(&schemas(own_schemas)).await?;
    Ok(store)
}

/// Makes the data folder and a SQLite file if they are missing, and no table.
pub(crate) async fn open_as_it_is(settings: &Settings) -> Result<Store> {
    let data_dir = settings.data_dir();
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&data_dir);
    made.map_err(|error| Error::invalid(format!("cannot make the data folder {}: {error}", data_dir.display())))?;
    Ok(Store::open(&location(settings)?).await?)
}

pub(crate) fn location(settings: &Settings) -> Result<Location> {
    match settings.get("DATABASE_URL") {
        Some(url) => Ok(Location::parse(url, settings.dir())?),
        None => Ok(Location::Sqlite(settings.data_dir().join("switchboard.db"))),
    }
}

/// The server's tables, and then the program's.
pub(crate) fn schemas(own: &[Schema]) -> Vec<Schema> {
    let of_protocols = [mcp::server::SCHEMA, oauth::SCHEMA];
    [&[switchboard_engine::SCHEMA], workspace::SCHEMAS, &[channels::SCHEMA], &of_protocols, own].concat()
}

pub(crate) async fn start(program: Switchboard, settings: Settings, store: Store, purpose: Purpose) -> Result<Running> {
    raise_file_limit();
    let listener = listen(&settings, purpose).await?;
    let local_url = local_url(listener.local_addr()?);
    let public_url = public_url(&settings)?.map_or_else(|| local_url.parse(), Ok)?;

    let (client, retention) = (http_client()?, Retention::new(&settings)?);
    let vault = Vault::open(&store, &settings).await?;
    let (monitor, proxies) = (http::Monitor::new(&settings)?, http::Proxies::new(&settings)?);
    let drop_in = http::DropIn::new(&settings, &client, program.is_dev, listener.local_addr()?)?;
    let models = Arc::new(Models::new(&vault, client.clone()));
    let base_url = public_url.as_str().trim_end_matches('/');
    let request_driven = match purpose {
        Purpose::Serve => RequestDriven::from_settings(&settings, &[base_url, http::PREFIX].concat(), &client)?,
        Purpose::Command => None,
    };
    let duty = request_driven.as_ref().map(|mode| mode.duty.clone()).unwrap_or_default();
    let outbox = Outbox::new(&format!("{base_url}/console/chat/"), duty.clone());
    let budgeted = Arc::new(Budgeted::new(store.clone(), models.clone()));
    let engine = Engine::new(store.clone(), budgeted, Arc::new(outbox.clone()), limits(&settings)?, duty);

    let sign_in = SignIn::new(store.clone(), settings.get("SETUP_TOKEN"));
    let callback = [base_url, http::PREFIX, http::OIDC_CALLBACK].concat();
    let oidc = Oidc::from_settings(&settings, callback, client.clone())?;
    let console = Console {
        vault: vault.clone(),
        models: models.clone(),
        http: client.clone(),
        on_deactivation: ON_DEACTIVATION,
    };

    let is_workspace = program.is_workspace();
    let resources = Resources::open(&store, &vault, is_workspace).await?;

    let dreams = if is_workspace { dreams::install(&engine, &resources) } else { Vec::new() };

    let is_dev = program.is_dev;
    let lineup = program.into_lineup(&settings)?;
    let root_app = lineup.root().to_owned();
    let channels = Channels::new(channels::Setup {
        engine: &engine,
        outbox,
        app: &root_app,
        settings: &settings,
        vault: &vault,
        http: client,
        integrations_url: format!("{base_url}{}/integrations", http::PREFIX),
    })?;
    engine.brief_with(channels.briefer(Arc::new(resources.clone())));
    let site = Arc::new(Site::new(&public_url, settings.get("APP_URL").is_some()));
    let root = if root_app == workspace::apps::DISPATCH { Root::Gateway } else { Root::App };
    let mcp = McpServer::new(engine.clone(), root(root_app.clone()), http::mcp_view_script);
    let mcp_actions = [mcp::server::actions(&site), oauth::actions(&site)].concat();
    let oauth = AuthorizationServer::new(store.clone(), site);
    let setup = apps::Setup {
        engine: engine.clone(),
        settings: settings.clone(),
        vault: vault.clone(),
        adapter: bundle::adapter,
        url: public_url.clone(),
        is_serving: purpose == Purpose::Serve,
        is_dev,
        common_actions: [
            workspace::common_actions(),
            resources.app_actions(),
            jobs::actions(&resources).into(),
            mcp_actions,
            Channels::link_actions(),
        ]
        .concat(),
        root_actions: [
            vault.actions(),
            resources.workspace_actions(),
            policy::actions().into(),
            console.actions(),
            vec![channels::replies_action(), upkeep::erase_action(&resources)],
            channels.root_actions(is_workspace),
            dreams,
        ]
        .concat(),
    };
    let apps = Apps::start(lineup, setup).await?;

    let defaults = NodeOptions::default();
    let options = NodeOptions {
        url: Some(local_url.clone()),
        only_surface: (purpose == Purpose::Command).then_some(http::CLI_SURFACE),
        concurrency: settings.count("AGENT_CONCURRENCY")?.unwrap_or(defaults.concurrency),
        lease: settings.seconds("NODE_LEASE")?.unwrap_or(defaults.lease),
    };
    let node = Node::start(&engine, options).await?;
    let messaging = (purpose == Purpose::Serve).then(|| channels.start(&node));
    if purpose == Purpose::Serve {
        tokio::spawn(jobs::keep_firing(engine.clone(), resources));
        tokio::spawn(retention.keep_pruning(engine.clone()));
    }

    if let Some(mode) = &request_driven {
        tokio::spawn(Arc::clone(mode).keep_summoning());
    }

    let server = Arc::new(Server {
        streams: http::Streams::new(settings.count("MAX_STREAMS")?.unwrap_or(STREAMS)),
        request_driven,
        engine,
        apps,
        channels,
        settings,
        sign_in,
        oidc,
        models,
        drop_in,
        monitor,
        proxies,
        mcp,
        oauth,
        root_app,
        public_url,
    });
    let stop_listening = CancellationToken::new();
    let routes = http::router(Arc::clone(&server)).into_make_service_with_connect_info::<SocketAddr>();
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let serving = axum::serve(listener, routes).with_graceful_shutdown(stop_listening.clone().cancelled_owned());
    Ok(Running { server, local_url, node, messaging, stop_listening, listening: tokio::spawn(serving.into_future()) })
}

impl Running {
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

const USER_AGENT: &str = concat!("switchboard/", env!("CARGO_PKG_VERSION"));

/// It follows no redirect, which would carry a key to another host.
pub(crate) fn http_client() -> Result<reqwest::Client> {
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    Ok(client.connect_timeout(Duration::from_secs(10)).user_agent(USER_AGENT).build()?)
}

async fn listen(settings: &Settings, purpose: Purpose) -> Result<TcpListener> {
    let (host, port) = match purpose {
        Purpose::Serve => (settings.get("HOST").unwrap_or("127.0.0.1"), settings.parse("PORT")?.unwrap_or(3000)),
        Purpose::Command => ("127.0.0.1", 0),
    };
    let bind = async {
        let address = lookup_host((host, port)).await?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // The usual 128 would have a burst of clients wait a second for their next try.
        socket.listen(4_096)
    };
    bind.await.map_err(|error| match error.kind() {
        std::io::ErrorKind::AddrInUse => {
            Error::conflict(format!("port {port} is in use; stop what has it, or set PORT"))
        }
        _ => Error::invalid(format!("cannot listen on HOST {host} and PORT {port}: {error}")),
    })
}

fn local_url(mut address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{address}")
}

pub(crate) fn public_url(settings: &Settings) -> Result<Option<Url>> {
    match settings.parse::<Url>("APP_URL") {
        Ok(url) if url.as_ref().is_none_or(|url| matches!(url.scheme(), "http" | "https")) => Ok(url),
        _ => Err(Error::invalid("APP_URL must be a whole address, such as https://agent.example.com")),
    }
}

pub(crate) fn limits(settings: &Settings) -> Result<Limits> {
    let defaults = Limits::default();
    Ok(Limits {
        steps: settings.count("AGENT_MAX_STEPS")?.unwrap_or(defaults.steps),
        tokens: settings.count("AGENT_MAX_TOKENS")?.map_or(defaults.tokens, |tokens| tokens as u64),
        repeats: settings.count("AGENT_MAX_REPEATS")?.unwrap_or(defaults.repeats),
        depth: settings.count("AGENT_MAX_DEPTH")?.unwrap_or(defaults.depth),
        queued: settings.count("AGENT_MAX_QUEUED")?.unwrap_or(defaults.queued),
        question_expiry: settings.seconds("QUESTION_EXPIRY")?.unwrap_or(defaults.question_expiry),
    })
}

/// Each streaming turn holds two sockets, and a shell's usual limit of 1,024 files would stop at 500.
fn raise_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| maximum.unwrap_or(u64::MAX).min(1 << 16).max(current));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}
