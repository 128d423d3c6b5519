//! The apps of a workspace, kept running, and Dispatch in front of them.
//!
//! | Module | Job |
//! |---|---|
//! | `folder`, `manifest` | What an app's folder says |
//! | `source`, `sql`, `process` | Where its actions come from |
//! | `supervise` | A task for each app, which fetches its actions and checks its health |
//! | `check` | One try of every source, for `doctor` |
//! | `registry` | What the engine is given, and what Dispatch is told |
//! | `peers` | Apps in other processes: credentials, discovery and secrets |

mod check;
mod dispatch;
mod folder;
mod keys;
mod manifest;
pub mod peers;
mod process;
mod registry;
mod source;
mod sql;
mod supervise;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use dispatch::DISPATCH;
use folder::Folder;
pub use folder::{check_id, check_manifest};
use keys::Keys;
use peers::Peers;
pub use process::{Adapter, File};
use registry::Registry;
use source::{Source, Surroundings};
use switchboard_engine::{Action, App, Engine, Error, Result};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::{Settings, vault::Vault};

/// What a program serves.
#[derive(Default)]
pub struct Lineup {
    /// The app at the root. With none, that is Dispatch, and the apps under `apps/` are served too.
    pub root: Option<App>,
    /// The program's other apps.
    pub apps: Vec<App>,
    /// What it adds to the app at the root.
    pub root_actions: Vec<Action>,
}

/// What apps need from the server around them.
pub struct Setup {
    /// The engine that they are installed in.
    pub engine: Engine,
    /// The workspace's folder and settings.
    pub settings: Settings,
    /// Their secrets.
    pub vault: Vault,
    /// What serves TypeScript actions.
    pub adapter: Adapter,
    /// The server's public address.
    pub url: Url,
    /// Whether the server stays up, so that other processes may call it.
    pub is_serving: bool,
    /// Whether a process is restarted when its source changes.
    pub is_dev: bool,
    /// The built-in actions of every app.
    pub common_actions: Vec<Action>,
    /// Those that only the app at the root has.
    pub root_actions: Vec<Action>,
}

/// The running apps. Dropping this stops their upkeep.
pub struct Apps {
    registry: Arc<Registry>,
    peers: Peers,
    _upkeep: [AbortOnDropHandle<()>; 2],
}

impl Lineup {
    /// The id of the app at the root.
    pub fn root(&self) -> &str {
        self.root.as_ref().map_or(DISPATCH, App::id)
    }

    /// One app with its own actions, fetched once with no database and so with no secrets.
    pub async fn inspect(self, id: &str, settings: &Settings, adapter: Adapter) -> Result<App> {
        let (own, dispatch_actions, folders) = self.open(settings)?;
        let known: Vec<_> = own.iter().map(App::id).chain(folders.iter().map(|folder| &*folder.id)).collect();
        let missing = Error::not_found(format!("there is no app {id:?}; the apps are {}", known.join(", ")));
        let Some(folder) = folders.iter().find(|folder| folder.id == id) else {
            return own.into_iter().find(|app| app.id() == id).ok_or(missing);
        };
        let around = Surroundings::new(settings, Keys::absent(), adapter, None, false);
        let mut app = folder.app();
        if id == DISPATCH {
            let others = folders.iter().filter(|folder| folder.id != id).map(Folder::app).chain(own);
            app = dispatch::route(app, &others.map(Arc::new).collect::<Vec<_>>()).with_actions(dispatch_actions);
        }
        let mut source = Source::of(folder, &around)?;
        let fetched = source.fetch().await.or_else(|error| source.without_fetching().map(Some).ok_or(error))?;
        Ok(fetched.unwrap_or_default().fit(app, &folder.manifest).0)
    }

    /// The program's apps, its additions to Dispatch, and the folders.
    fn open(self, settings: &Settings) -> Result<(Vec<App>, Vec<Action>, Vec<Folder>)> {
        let Self { root, apps, root_actions: dispatch_actions } = self;
        if let Some(root) = root {
            return Ok((
                [root.with_actions(dispatch_actions)].into_iter().chain(apps).collect(),
                Vec::new(),
                Vec::new(),
            ));
        }
        let folders = folder::read_all(settings.dir())?.into_values().collect::<Result<Vec<_>>>()?;
        for (index, app) in apps.iter().enumerate() {
            check_id(app.id())?;
            if apps[..index].iter().map(App::id).chain(folders.iter().map(|it| &*it.id)).any(|id| id == app.id()) {
                return Err(Error::conflict(format!("two apps have the id {:?}", app.id())));
            }
        }
        Ok((apps, dispatch_actions, folders))
    }
}

impl Apps {
    /// Installs every app, and returns without waiting for any to fetch its actions. A broken folder is refused.
    pub async fn start(lineup: Lineup, setup: Setup) -> Result<Self> {
        let Setup { engine, settings, vault, adapter, url, is_serving, is_dev, common_actions, mut root_actions } =
            setup;
        let (root, is_workspace) = (lineup.root().to_owned(), lineup.root.is_none());
        let (own, dispatch_actions, folders) = lineup.open(&settings)?;
        let peers = Peers::open(&engine, &settings, &vault, &url, &root, is_serving)?;
        root_actions.extend(dispatch_actions.into_iter().chain([peers.receiving_action()]));

        let around = Surroundings::new(&settings, Keys::of(vault), adapter, Some(peers.clone()), is_dev);
        let registry = Arc::new(Registry::new(engine, root, is_workspace, common_actions, root_actions));
        own.into_iter().for_each(|app| registry.add_own(app));
        let mut folders = supervise::Folders::start(&registry, &around, folders);
        let mut neighbours = peers::Neighbours::new(&registry, &peers, is_workspace);
        // Runs that resume at once must find every app that they were talking to.
        neighbours.sweep().await?;

        let watch_folders = tokio::spawn(async move {
            if !is_workspace || !is_serving {
                // The task still owns the folders' own tasks.
                return std::future::pending().await;
            }
            loop {
                tokio::time::sleep(SWEEP).await;
                folders.sweep(settings.dir()).await;
            }
        });
        let upkeep = [watch_folders, tokio::spawn(neighbours.keep_up(SWEEP))].map(AbortOnDropHandle::new);
        Ok(Self { registry, peers, _upkeep: upkeep })
    }

    /// The credentials of agents that call, or are called.
    pub fn peers(&self) -> &Peers {
        &self.peers
    }

    /// The folder of an app's built front end, if it has one.
    pub fn ui(&self, id: &str) -> Option<PathBuf> {
        self.registry.ui(id)
    }
}

/// How often to look for new folders, and for other processes.
const SWEEP: Duration = Duration::from_secs(1);
