//! Files that hold keys. Each is readable by its owner alone, and takes its name only once it is whole and on disk.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::Path,
};

use switchboard_engine::Result;
use tempfile::NamedTempFile;

/// Makes `file`, unless it exists: of two processes that start together, the first one's stands.
pub(crate) fn create(file: &Path, line: &str) -> Result<()> {
    match draft_beside(file, [line])?.persist_noclobber(file) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => sync_folder(file),
    }
}

pub(crate) fn replace<'a>(file: &Path, lines: impl IntoIterator<Item = &'a str>) -> Result<()> {
    draft_beside(file, lines)?.persist(file)?;
    sync_folder(file)
}

fn draft_beside<'a>(file: &Path, lines: impl IntoIterator<Item = &'a str>) -> Result<NamedTempFile> {
    let mut draft = NamedTempFile::new_in(folder_of(file))?;
    lines.into_iter().try_for_each(|line| writeln!(draft, "{line}"))?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

fn sync_folder(file: &Path) -> Result<()> {
    Ok(File::open(folder_of(file))?.sync_all()?)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().expect("the file is in the data folder")
}
