//! The command line of `switchboard`, and of every program made with the library.

mod action;
mod backup;
mod chat;
mod completions;
mod connection;
mod doctor;
mod follow;
mod recover;
mod scaffold;
mod serve;
mod types;

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand};
pub(crate) use serve::serve;
use switchboard_engine::Result;
use switchboard_workspace::Settings;

use crate::{Switchboard, drill};

/// One durable agent in front of all your apps.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a workspace
    Serve(serve::Serve),
    /// Talk to an agent from the terminal
    Chat(chat::Chat),
    /// Call an action, or list them
    Action(action::CallAction),
    /// Print a link that sets a new password, for an owner who is locked out
    Recover(recover::Recover),
    /// Check the database, the key, the model, the public address, platforms and apps
    Doctor(doctor::Doctor),
    /// Save the database to a file, whether or not a server is running
    Backup(backup::Backup),
    /// Fill a new database, of either kind, from a backup
    Restore(backup::Restore),
    /// Print a shell's completions
    Completions(completions::Completions),
    /// Make a workspace
    Create(scaffold::Create),
    /// Add an app to a workspace
    AddApp(scaffold::AddApp),
    /// Print TypeScript types for an app's actions
    Types(types::Types),
    /// Kill a scratch server again and again, and count what it repeats or loses
    Drill(drill::Drill),
    #[command(name = drill::subject::COMMAND, hide = true)]
    DrillSubject,
}

/// Which workspace a command is for.
#[derive(Args)]
struct Workspace {
    /// The workspace's folder
    #[arg(long, default_value = ".", env = "SWITCHBOARD_DIR")]
    dir: PathBuf,
}

impl Workspace {
    fn settings(&self) -> Result<Settings> {
        Settings::load(&self.dir)
    }
}

/// Which workspace and app a command is for, and who it acts as.
#[derive(Args)]
struct Target {
    #[command(flatten)]
    workspace: Workspace,
    /// The app [default: the one at the root]
    #[arg(long)]
    app: Option<String>,
    /// The person to act as [default: the first owner]
    #[arg(long = "as", value_name = "EMAIL")]
    person: Option<String>,
}

pub(crate) fn main(program: Switchboard) -> ExitCode {
    let command = Cli::parse().command;
    let run = async {
        match command {
            Command::Serve(serve) => serve.run(program).await,
            Command::Chat(chat) => chat.run(program).await,
            Command::Recover(recover) => recover.run(program).await,
            Command::Doctor(doctor) => doctor.run(program).await,
            Command::Backup(backup) => backup.run().await,
            Command::Restore(restore) => restore.run(program).await,
            Command::Completions(completions) => completions.run(),
            Command::Create(create) => create.run(),
            Command::AddApp(add) => add.run(),
            Command::Types(types) => types.run(program).await,
            Command::Action(action) => action.run(program).await,
            Command::Drill(drill) => drill.run().await,
            Command::DrillSubject => drill::subject::serve().await,
        }
    };
    let outcome = crate::runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run);
        // A read of the terminal never ends by itself.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", follow::printable(&error.to_string()));
        ExitCode::FAILURE
    })
}
