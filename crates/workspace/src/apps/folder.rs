//! One folder under `apps/`.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use switchboard_engine::{App, Error, Result};

use super::{DISPATCH, manifest::Manifest};

/// The first segments of the server's own URLs.
const RESERVED_IDS: [&str; 4] = ["assets", "console", "oauth", "setup"];
const ID_BYTES: usize = 32;
/// Bytes in `app.toml` or `AGENTS.md`.
const FILE_BYTES: u64 = 1 << 20;

/// What an app's folder says.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Folder {
    pub(super) id: String,
    pub(super) path: PathBuf,
    pub(super) manifest: Manifest,
    pub(super) instructions: String,
}

/// Every app's folder, in the order of their ids.
pub(super) fn read_all(workspace: &Path) -> Result<Vec<Folder>> {
    if !workspace.is_dir() {
        return Err(Error::not_found(format!("the workspace {} is not a folder", workspace.display())));
    }
    let apps = workspace.join("apps");
    let mut paths = match fs::read_dir(&apps) {
        Ok(entries) => entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?,
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(Error::invalid(format!("{}: {error}", apps.display()))),
    };
    // Editors, archivers and package managers leave folders of their own.
    let is_foreign = |name: &str| name.starts_with(['.', '_']) || name == "node_modules";
    paths.retain(|path| path.is_dir() && !is_foreign(&name_of(path)));
    paths.sort();
    paths.into_iter().map(Folder::read).collect()
}

impl Folder {
    /// An app that has no folder.
    pub(super) fn absent(workspace: &Path, id: &str) -> Self {
        let path = workspace.join("apps").join(id);
        Self { id: id.into(), path, manifest: Manifest::default(), instructions: String::new() }
    }

    fn read(path: PathBuf) -> Result<Self> {
        let id = name_of(&path);
        check_id(&id).map_err(|error| error.context(path.display()))?;
        let manifest_path = path.join("app.toml");
        let manifest = Manifest::parse(&read_text(&manifest_path)?, &manifest_path)?;
        let instructions = read_text(&path.join("AGENTS.md"))?.trim().into();
        Ok(Self { id, path, manifest, instructions })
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

/// An id is a segment of URLs, and the start of tool names.
fn check_id(id: &str) -> Result<()> {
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

/// A file's text, the same however an editor saved it. A missing file is empty.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let refuse = |cause: &str| Error::invalid(format!("{}: {cause}", path.display()));
    if fs::metadata(path).is_ok_and(|file| file.len() > FILE_BYTES) {
        return Err(refuse(&format!("it is over the limit of {} MB", FILE_BYTES >> 20)));
    }
    match fs::read_to_string(path) {
        Ok(text) if !text.contains('\0') => Ok(crate::saved_text::normalize(&text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) if error.kind() != ErrorKind::InvalidData => Err(refuse(&error.to_string())),
        _ => Err(refuse("it is not UTF-8 text; save it as UTF-8")),
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
