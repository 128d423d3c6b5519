//! `switchboard create` and `switchboard add-app`

mod template;

use std::{
    fs,
    io::{IsTerminal, Write, stdin},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, ValueEnum};
use switchboard_engine::{Error, Result, new_id};
use switchboard_workspace::apps::{self, File};
use template::{AppTemplate, WorkspaceTemplate};

use super::Workspace;

#[derive(Args)]
pub(super) struct Create {
    /// The folder to make. It may exist, if it is empty
    name: PathBuf,
    /// What to start with [default: a picker on a terminal, and otherwise company]
    #[arg(long)]
    template: Option<WorkspaceTemplate>,
}

#[derive(Args)]
pub(super) struct AddApp {
    /// The app's id, which is also the name of its folder
    name: String,
    /// What kind of app [default: a picker on a terminal, and otherwise the sample of this name, or typescript]
    #[arg(long)]
    template: Option<AppTemplate>,
    /// What it is for. Dispatch routes by this
    #[arg(long)]
    description: Option<String>,
    /// For sql, mcp, openapi and a2a: its URL, its file, or the command that starts it
    #[arg(long, allow_hyphen_values = true)]
    source: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
}

impl Create {
    pub(super) fn run(self) -> Result<ExitCode> {
        let is_in_the_way = |entry: std::io::Result<fs::DirEntry>| entry.is_ok_and(|it| it.file_name() != ".git");
        if self.name.is_file() || fs::read_dir(&self.name).is_ok_and(|mut entries| entries.any(is_in_the_way)) {
            return Err(Error::conflict(format!("{} is not empty; choose another name", self.name.display())));
        }
        let template = self.template.map_or_else(|| pick(WorkspaceTemplate::Company), Ok)?;
        write_missing(&self.name, template.files()?)?;
        println!("Made {0}. Put a model's key in {0}/.env, then:\n\n  switchboard serve {0}", self.name.display());
        Ok(ExitCode::SUCCESS)
    }
}

impl AddApp {
    pub(super) fn run(self) -> Result<ExitCode> {
        apps::check_id(&self.name)?;
        let folder = self.workspace.dir.join("apps").join(&self.name);
        if folder.exists() {
            return Err(Error::conflict(format!("{} exists; choose another name", folder.display())));
        }
        let sample = AppTemplate::from_str(&self.name, false).ok().filter(|template| template.is_sample());
        let template = self.template.map_or_else(|| pick(sample.unwrap_or(AppTemplate::Typescript)), Ok)?;
        let source = match (template.asks_for(), self.source) {
            (None, Some(_)) => return Err(Error::invalid("--source goes with --template sql, mcp, openapi or a2a")),
            (Some(what), None) => ask(what)?.ok_or_else(|| Error::invalid(format!("give --source: {what}")))?,
            (_, source) => source.unwrap_or_default(),
        };
        let description = match self.description {
            None if !template.is_sample() && self.template.is_none() => ask("what the app is for")?,
            given => given,
        };

        // A server that is running passes over a name with a dot, and so finds the folder whole.
        let draft = folder.with_file_name(format!(".{}", new_id()));
        let made = write_missing(&draft, template.files(description.as_deref(), &source)?)
            .and_then(|()| apps::check_manifest(&draft.join("app.toml")))
            .and_then(|()| Ok(fs::rename(&draft, &folder)?));
        made.inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;
        if template.is_typescript() {
            write_missing(&self.workspace.dir, template::typescript_project()?)?;
        }
        println!("Made {}. A server that is running takes it up by itself.", folder.display());
        Ok(ExitCode::SUCCESS)
    }
}

/// Never overwrites a file.
fn write_missing(folder: &Path, files: Vec<File>) -> Result<()> {
    for (path, content) in
        files.into_iter().map(|(name, content)| (folder.join(name), content)).filter(|it| !it.0.exists())
    {
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, content));
        written.map_err(|error| Error::invalid(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(())
}

/// Offers the choices on a terminal, and takes `default` anywhere else.
fn pick<T: ValueEnum>(default: T) -> Result<T> {
    if !stdin().is_terminal() {
        return Ok(default);
    }
    let describe = |choice: &T| choice.to_possible_value().expect("none is skipped");
    for (number, choice) in (1..).zip(T::value_variants().iter().map(describe)) {
        println!("{number:>3}. {:<14}{}", choice.get_name(), choice.get_help().cloned().unwrap_or_default());
    }
    loop {
        let Some(typed) = ask(&format!("a number or a name [{}]", describe(&default).get_name()))? else {
            return Ok(default);
        };
        let numbered =
            typed.parse::<usize>().ok().and_then(|number| T::value_variants().get(number.checked_sub(1)?).cloned());
        if let Some(choice) = numbered.or_else(|| T::from_str(&typed, true).ok()) {
            return Ok(choice);
        }
    }
}

/// What is typed, unless that is nothing or there is no terminal.
fn ask(what: &str) -> Result<Option<String>> {
    let mut typed = String::new();
    if stdin().is_terminal() {
        print!("Type {what}: ");
        std::io::stdout().flush()?;
        stdin().read_line(&mut typed)?;
    }
    Ok(Some(typed.trim().to_owned()).filter(|typed| !typed.is_empty()))
}
