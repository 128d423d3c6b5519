//! Text as editors save it.

use std::{fs, io::ErrorKind, path::Path};

use switchboard_engine::{Error, Result};

/// Bytes in a file, unless its reader says otherwise.
const FILE_BYTES: u64 = 1 << 20;

/// `text` with no byte-order mark, and with `\n` for every line ending.
pub(crate) fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// A file's text, the same however an editor saved it. A missing file is empty.
pub(crate) fn read(path: &Path) -> Result<String> {
    read_within(path, FILE_BYTES)
}

pub(crate) fn read_within(path: &Path, bytes: u64) -> Result<String> {
    let refuse = |cause: &str| Error::invalid(format!("{}: {cause}", path.display()));
    if fs::metadata(path).is_ok_and(|file| file.len() > bytes) {
        return Err(refuse(&format!("it is over the limit of {} MB", bytes >> 20)));
    }
    match fs::read_to_string(path) {
        Ok(text) if !text.contains('\0') => Ok(normalize(&text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) if error.kind() != ErrorKind::InvalidData => Err(refuse(&error.to_string())),
        _ => Err(refuse("it is not UTF-8 text; save it as UTF-8")),
    }
}
