//! `switchboard types`

use std::{io::Write, process::ExitCode};

use clap::Args;
use switchboard_engine::Result;

use super::Workspace;
use crate::{
    Switchboard, bundle,
    server::{self, Purpose},
    typescript,
};

#[derive(Args)]
pub(super) struct Types {
    #[command(flatten)]
    workspace: Workspace,
    /// The app [default: the one at the root]
    #[arg(long)]
    app: Option<String>,
    /// Start the server, so that its own actions are included. The console is typed this way
    #[arg(long, hide = true)]
    served: bool,
}

impl Types {
    /// Needs no database and no server, so it can be a step of a front end's build.
    pub(super) async fn run(self, program: Switchboard) -> Result<ExitCode> {
        if self.served {
            let settings = self.workspace.settings()?;
            let store = server::open_store(&settings, &program.schemas).await?;
            let running = server::start(program, settings, store, Purpose::Command).await?;
            print!("{}", typescript::registry(&*running.server.engine.started_app(&running.server.root_app).await?));
            running.shut_down().await;
            return Ok(ExitCode::SUCCESS);
        }
        let settings = self.workspace.settings()?;
        let lineup = program.into_lineup(&settings)?;
        let id = self.app.unwrap_or_else(|| lineup.root().into());
        let app = lineup.inspect(&id, &settings, bundle::adapter).await?;
        let common = switchboard_workspace::common_actions().into_iter().filter(|it| app.action(it.name()).is_err());
        let app = app.clone().with_actions(common);
        std::io::stdout().write_all(typescript::registry(&app).as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
