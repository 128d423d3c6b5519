//! `switchboard types`

use std::{io::Write, path::PathBuf, process::ExitCode};

use clap::Args;
use switchboard_engine::{Error, Result};
use switchboard_workspace::Settings;

use crate::{
    Switchboard,
    server::{self, Purpose},
    typescript,
};

#[derive(Args)]
pub(super) struct Types {
    /// The workspace's folder
    #[arg(long, default_value = ".", env = "SWITCHBOARD_DIR")]
    dir: PathBuf,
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
            let settings = Settings::load(&self.dir)?;
            let store = server::open_store(&settings, &program.schemas).await?;
            let running = server::start(program, settings, store, Purpose::Command).await?;
            print!("{}", typescript::registry(&*running.server.engine.app(&running.server.root_app)?));
            running.shut_down().await;
            return Ok(ExitCode::SUCCESS);
        }
        let apps = program.into_apps(&Settings::load(&self.dir)?).await?;
        let known = apps.iter().map(|app| app.id()).collect::<Vec<_>>().join(", ");
        let app = apps.into_iter().find(|app| self.app.as_ref().is_none_or(|id| id == app.id()));
        let missing = || format!("there is no app {:?}; the apps are {known}", self.app.unwrap_or_default());
        let app = app.ok_or_else(|| Error::not_found(missing()))?.with_actions(switchboard_workspace::common_actions());
        app.check_ready()?;
        std::io::stdout().write_all(typescript::registry(&app).as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
