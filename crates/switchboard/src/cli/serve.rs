//! `switchboard serve`

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use clap::Args;
use switchboard_engine::{Result, telemetry};
use switchboard_store::Store;
use switchboard_workspace::Settings;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;

use crate::{
    Switchboard, monitoring,
    server::{self, Purpose, Server},
};

#[derive(Args)]
pub(super) struct Serve {
    /// The workspace's folder
    #[arg(default_value = ".", env = "SWITCHBOARD_DIR")]
    dir: PathBuf,
    /// Restart an app when its source changes, and give admins on this computer a terminal in the sidebar
    #[arg(long)]
    dev: bool,
}

impl Serve {
    pub(super) async fn run(self, mut program: Switchboard) -> Result<ExitCode> {
        program.is_dev = self.dev;
        let settings = Settings::load(&self.dir)?;
        let store = server::open_store(&settings, &program.schemas).await?;
        serve(program, settings, store).await
    }
}

/// Serves until SIGTERM or Ctrl-C. A second one does not wait for writes in flight.
pub(crate) async fn serve(program: Switchboard, settings: Settings, store: Store) -> Result<ExitCode> {
    monitoring::logs::start(&settings, LevelFilter::INFO)?;
    monitoring::traces::start(&settings)?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let running = server::start(program, settings, store, Purpose::Serve).await?;
    greet(&running.server, &running.local_url).await?;
    signalled().await;
    tracing::info!("stopping, once writes in flight have finished");
    let shut_down = async {
        running.withdraw().await;
        running.shut_down().await;
        tokio::task::spawn_blocking(telemetry::stop_tracing).await
    };
    tokio::select! {
        _ = shut_down => Ok(ExitCode::SUCCESS),
        () = signalled() => Ok(ExitCode::FAILURE),
    }
}

async fn greet(server: &Arc<Server>, local_url: &str) -> Result<()> {
    let apps: Vec<_> = server.engine.apps().iter().map(|app| app.id().to_owned()).collect();
    println!("Listening on {local_url}\nApps: {}", apps.join(", "));
    if let Some(token) = server.sign_in.setup_token().await? {
        // One that the operator chose stays out of the logs. In a fragment, the token stays out of a proxy's.
        let token = if server.settings.get("SETUP_TOKEN").is_some() { "$SETUP_TOKEN" } else { token };
        println!(
            "Create the owner's account: {}/setup#token={token}",
            server.public_url.as_str().trim_end_matches('/')
        );
    }
    let models = Arc::clone(&server.models);
    tokio::spawn(async move {
        match models.current().await {
            Ok(model) => println!("Model: {}", model.id()),
            Err(how_to_add_one) => println!("{how_to_add_one}"),
        }
    });
    Ok(())
}
