//! `switchboard backup` and `switchboard restore`

use std::{
    fs::File,
    io::{BufReader, BufWriter},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Args;
use jiff::Timestamp;
use switchboard_channels::{Held, hold_restored_messages};
use switchboard_engine::{Error, Result, end_restored_runs};
use switchboard_store::{
    Tx,
    backup::{self, Contents, Restoring},
    sql,
};
use switchboard_workspace::{jobs, vault::master_key_source};

use super::Workspace;
use crate::{Switchboard, server};

const BUFFER_BYTES: usize = 1 << 18;

#[derive(Args)]
pub(super) struct Backup {
    /// The file to make. It must not exist
    file: PathBuf,
    #[command(flatten)]
    workspace: Workspace,
}

#[derive(Args)]
pub(super) struct Restore {
    /// A file that `backup` made
    file: PathBuf,
    #[command(flatten)]
    workspace: Workspace,
    /// Let unfinished runs, messages and jobs go on. Only for a move: no server may have run since the backup began
    #[arg(long)]
    resume: bool,
}

impl Backup {
    /// It migrates nothing, so a new release can back up before its first start.
    pub(super) async fn run(self) -> Result<ExitCode> {
        let (settings, file) = (self.workspace.settings()?, std::path::absolute(&self.file)?);
        if file.exists() {
            return Err(Error::conflict(format!("{} exists; choose another name", file.display())));
        }
        // A temporary file is readable by its owner alone, and takes its name only once it is whole and on disk.
        let folder = file.parent().unwrap_or(&file);
        let draft = tempfile::Builder::new().prefix(".backup-").tempfile_in(folder).map_err(at(folder))?;
        let out = BufWriter::with_capacity(BUFFER_BYTES, draft.as_file());
        let contents = backup::write(&server::location(&settings)?, out).await?;
        draft.as_file().sync_all().map_err(at(&file))?;
        draft.persist_noclobber(&file).map_err(|failure| at(&file)(failure.error))?;
        File::open(folder)?.sync_all()?;

        println!("Saved {} to {}.", summary(&contents)?, file.display());
        println!(
            "The master key is not in it. Keep a copy of {} apart from the backup: the vault's secrets are lost without \
             it, and open to whoever has both.",
            master_key_source(&settings)
        );
        Ok(ExitCode::SUCCESS)
    }
}

impl Restore {
    pub(super) async fn run(self, program: Switchboard) -> Result<ExitCode> {
        let (settings, schemas) = (self.workspace.settings()?, server::schemas(&program.schemas));
        let file = BufReader::with_capacity(BUFFER_BYTES, File::open(&self.file).map_err(at(&self.file))?);
        let backup = backup::Backup::verify(file)?;
        // Before the database is opened, which would make a file.
        backup.schemas_then(&schemas)?;
        let summary = summary(backup.contents())?;

        let store = server::open_as_it_is(&settings).await?;
        // On PostgreSQL a live server's tables refuse the restore, and one that starts now waits for it.
        let _alone = if store.is_shared() { None } else { Some(store.announce(0).await?) };
        let Restoring { mut tx, foreign_tables } = backup.restore(&store, &schemas).await?;
        // Their leases could hold up the first start, and their addresses mislead a command.
        sql!("DELETE FROM nodes").execute(&mut tx).await?;
        let held = if self.resume { Vec::new() } else { hold_back(&mut tx).await? };
        tx.commit().await?;

        println!("Restored {summary}.");
        held.iter().for_each(|line| println!("{line}"));
        if !foreign_tables.is_empty() {
            println!("Left out, since no migration of this program makes them: {}.", foreign_tables.join(", "));
        }
        println!(
            "The master key is kept apart from a backup. Put it in {}, and check with `doctor` before you serve.",
            master_key_source(&settings)
        );
        Ok(ExitCode::SUCCESS)
    }
}

/// Ends whatever was under way, since it may have gone on after the backup. Returns a line for each kind there was.
async fn hold_back(tx: &mut Tx) -> Result<Vec<String>> {
    let Held { incoming, outgoing } = hold_restored_messages(tx).await?;
    let counts = [
        (end_restored_runs(tx).await?, "Unfinished runs, which will fail and wait for a Retry"),
        (outgoing, "Unsent replies, which are now deliveries of unknown outcome"),
        (incoming, "Unread messages from platforms, which were dropped"),
        (jobs::skip_missed_firings(tx).await?, "Jobs that were due, which wait for their next time"),
    ];
    Ok(counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}.")).collect())
}

fn summary(Contents { taken_at, rows, .. }: &Contents) -> Result<String> {
    let time = Timestamp::from_millisecond(*taken_at)?;
    Ok(format!("{} rows in {} tables, as of {time:.0}", rows.values().sum::<u64>(), rows.len()))
}

fn at(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::invalid(format!("{}: {error}", path.display()))
}
