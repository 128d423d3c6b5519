//! What a program serves.

use std::process::ExitCode;

use switchboard_engine::{App, Result};
use switchboard_store::Schema;
use switchboard_workspace::{Settings, apps};

use crate::cli;

type MakeApp = Box<dyn FnOnce(&Settings) -> Result<App> + Send>;

/// A program's apps and tables. [`run`](Self::run) gives it the command line.
pub struct Switchboard {
    root: Root,
    others: Vec<App>,
    pub(crate) schemas: Vec<Schema>,
    /// Started with `serve --dev`.
    pub(crate) is_dev: bool,
}

enum Root {
    Dispatch,
    App(MakeApp),
}

impl Switchboard {
    /// Serves a workspace folder: Dispatch at the root, and behind it the apps under `apps/`.
    pub fn workspace() -> Self {
        Self { root: Root::Dispatch, others: Vec::new(), schemas: Vec::new(), is_dev: false }
    }

    /// Serves one app at the root, with no Dispatch in front. Chat platforms reach it directly.
    pub fn app(app: App) -> Self {
        Self::app_from(|_| Ok(app))
    }

    /// The same, for an app that depends on settings.
    pub fn app_from(make: impl FnOnce(&Settings) -> Result<App> + Send + 'static) -> Self {
        Self { root: Root::App(Box::new(make)), others: Vec::new(), schemas: Vec::new(), is_dev: false }
    }

    /// Adds an app behind a root that is not Dispatch.
    pub(crate) fn with_app(mut self, app: App) -> Self {
        self.others.push(app);
        self
    }

    /// Adds tables of your own to the server's database, for transactional actions to write to.
    pub fn with_schema(mut self, schema: Schema) -> Self {
        self.schemas.push(schema);
        self
    }

    /// Runs the command that the process was started with.
    pub fn run(self) -> ExitCode {
        cli::main(self)
    }

    pub(crate) fn is_workspace(&self) -> bool {
        matches!(self.root, Root::Dispatch)
    }

    /// Every app, the root first.
    pub(crate) async fn into_apps(self, settings: &Settings) -> Result<Vec<App>> {
        match self.root {
            Root::Dispatch => apps::load(settings.dir()).await,
            Root::App(make) => Ok([make(settings)?].into_iter().chain(self.others).collect()),
        }
    }
}
