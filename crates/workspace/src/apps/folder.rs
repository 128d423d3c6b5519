//! One folder under `apps/`.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use switchboard_engine::{App, Error, Result};

use super::{DISPATCH, manifest::Manifest};
use crate::saved_text;

/// The first segments of the server's own URLs.
const RESERVED_IDS: [&str; 4] = ["assets", "console", "oauth", "setup"];
const ID_BYTES: usize = 32;

/// What an app's folder says.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Folder {
    pub(super) id: String,
    pub(super) path: PathBuf,
    pub(super) manifest: Manifest,
    pub(super) instructions: String,
    /// Whether there is anything in `actions/`.
    pub(super) has_actions: bool,
}

/// Every app's folder by its id, or why it cannot be used. Dispatch is among them, whether or not it has a folder.
pub(super) fn read_all(workspace: &Path) -> Result<BTreeMap<String, Result<Folder>>> {
    let apps = workspace.join("apps");
    let mut paths = match fs::read_dir(&apps) {
        Ok(entries) => entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?,
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(Error::invalid(format!("{}: {error}", apps.display()))),
    };
    // Editors, archivers and package managers leave folders of their own.
    let is_foreign = |name: &str| name.starts_with(['.', '_']) || name == "node_modules";
    paths.retain(|path| path.is_dir() && !is_foreign(&name_of(path)) && name_of(path) != DISPATCH);
    Ok(paths.into_iter().chain([apps.join(DISPATCH)]).map(|path| (name_of(&path), Folder::read(path))).collect())
}

impl Folder {
    fn read(path: PathBuf) -> Result<Self> {
        let id = name_of(&path);
        check_id(&id).map_err(|error| error.context(path.display()))?;
        let manifest_path = path.join("app.toml");
        let manifest = Manifest::parse(&saved_text::read(&manifest_path)?, &manifest_path)?;
        let instructions = saved_text::read(&path.join("AGENTS.md"))?.trim().into();
        let has_actions = fs::read_dir(path.join("actions")).is_ok_and(|mut files| files.next().is_some());
        let folder = Self { id, path, manifest, instructions, has_actions };
        folder.misfit().map_or(Ok(folder), |cause| Err(Error::invalid(format!("{}: {cause}", manifest_path.display()))))
    }

    fn misfit(&self) -> Option<&'static str> {
        let Manifest { sql, command, mcp, openapi, a2a, .. } = &self.manifest;
        if self.has_actions
            && (sql.is_some() || mcp.is_some() || openapi.is_some() || a2a.is_some())
            && command.is_none()
        {
            Some("it names a source of actions, and the folder also has actions/; make two apps")
        } else if self.id == DISPATCH && a2a.is_some() {
            Some("Dispatch cannot be a remote agent")
        } else if self.ui().is_some_and(|ui| ui.join("app.toml").exists() || ui.join("apps").is_dir()) {
            Some("`ui` must name the folder of a built front end, since anyone can read all that it holds")
        } else {
            None
        }
    }

    pub(super) fn ui(&self) -> Option<PathBuf> {
        self.manifest.ui.as_ref().map(|ui| self.path.join(ui))
    }

    /// The app, without its actions.
    pub(super) fn app(&self) -> App {
        let default_name = if self.id == DISPATCH { "Dispatch" } else { &self.id };
        App::new(&self.id)
            .with_name(self.manifest.name.as_deref().unwrap_or(default_name).trim())
            .with_description(self.manifest.description.trim())
            .with_suggestions(&self.manifest.suggestions)
            .with_instructions(&self.instructions)
    }
}

/// Refuses an `app.toml` that a server would.
pub fn check_manifest(path: &Path) -> Result<()> {
    Manifest::parse(&saved_text::read(path)?, Path::new("app.toml")).map(drop)
}

/// Refuses a name that cannot be an app's id, which is a segment of URLs and the start of tool names.
pub fn check_id(id: &str) -> Result<()> {
    let is_plain = id.len() <= ID_BYTES
        && id.starts_with(|first: char| first.is_ascii_lowercase())
        && id.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-');
    if !is_plain {
        return Err(Error::invalid(format!(
            "{id:?} cannot be an app's id; use up to {ID_BYTES} lower-case letters, digits and hyphens, starting with a letter"
        )));
    }
    if RESERVED_IDS.contains(&id) {
        return Err(Error::invalid(format!("the server itself uses /{id}; give the app another name")));
    }
    Ok(())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
