//! `switchboard completions`

use std::{io::Write, path::PathBuf, process::ExitCode};

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use switchboard_engine::Result;

#[derive(Args)]
pub(super) struct Completions {
    shell: Shell,
}

impl Completions {
    /// They are for the name that the program was started by, which for one made with the library is its own.
    pub(super) fn run(self) -> Result<ExitCode> {
        let (program, mut script) = (PathBuf::from(std::env::args_os().next().unwrap_or_default()), Vec::new());
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        clap_complete::generate(self.shell, &mut super::Cli::command(), name, &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
