//! What a program serves.

use std::process::ExitCode;

use switchboard_engine::{Action, App, Result};
use switchboard_store::Schema;
use switchboard_workspace::{Settings, apps::Lineup};

use crate::cli;

type MakeApp = Box<dyn FnOnce(&Settings) -> Result<App> + Send>;

/// A program's apps and tables. [`run`](Self::run) gives it the command line.
pub struct Switchboard {
    /// With none, it is Dispatch.
    root: Option<MakeApp>,
    lineup: Lineup,
    pub(crate) schemas: Vec<Schema>,
    /// Started with `serve --dev`.
    pub(crate) is_dev: bool,
}

impl Switchboard {
    /// Serves a workspace folder: Dispatch at the root, and behind it the apps under `apps/`.
    pub fn workspace() -> Self {
        Self { root: None, lineup: Lineup::default(), schemas: Vec::new(), is_dev: false }
    }

    /// Serves one app at the root, with no Dispatch in front. Chat platforms reach it directly.
    pub fn app(app: App) -> Self {
        Self::app_from(|_| Ok(app))
    }

    /// The same, for an app that depends on settings.
    pub fn app_from(make: impl FnOnce(&Settings) -> Result<App> + Send + 'static) -> Self {
        Self { root: Some(Box::new(make)), ..Self::workspace() }
    }

    /// Adds an app of your own. In a workspace, Dispatch routes to it as to those under `apps/`.
    pub fn with_app(mut self, app: App) -> Self {
        self.lineup.apps.push(app);
        self
    }

    /// Adds an action to the app at the root, which in a workspace is Dispatch.
    pub fn with_action(mut self, action: Action) -> Self {
        self.lineup.root_actions.push(action);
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
        self.root.is_none()
    }

    pub(crate) fn into_lineup(self, settings: &Settings) -> Result<Lineup> {
        Ok(Lineup { root: self.root.map(|make| make(settings)).transpose()?, ..self.lineup })
    }
}
