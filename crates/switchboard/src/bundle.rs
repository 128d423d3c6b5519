//! What Node builds and the binary carries: the console, and the kit of TypeScript adapter and templates.

use std::{borrow::Cow, fs, path::Path};

use bytes::Bytes;
use switchboard_engine::{Error, Result};
use switchboard_workspace::apps::File;

#[expect(dead_code, reason = "build.rs chooses one")]
pub(crate) enum Bundle {
    Embedded(&'static [(&'static str, &'static [u8])]),
    Folder(&'static str),
}

pub(crate) static CONSOLE: Bundle = include!(concat!(env!("OUT_DIR"), "/console.rs"));
static KIT: Bundle = include!(concat!(env!("OUT_DIR"), "/kit.rs"));

impl Bundle {
    pub(crate) async fn read(&self, name: &str) -> Option<Bytes> {
        match self {
            Self::Embedded(files) => files.iter().find(|file| file.0 == name).map(|file| Bytes::from_static(file.1)),
            Self::Folder(folder) => tokio::fs::read(format!("{folder}/{name}")).await.ok().map(Bytes::from),
        }
    }
}

/// Every file below one of the kit's folders, by its path from there.
pub(crate) fn kit(folder: &str) -> Result<Vec<File>> {
    let mut files = Vec::new();
    match KIT {
        Bundle::Embedded(all) => {
            let below = |&(name, content): &(&str, &'static [u8])| {
                Some((name.strip_prefix(folder)?.strip_prefix('/')?.into(), Cow::from(content)))
            };
            files.extend(all.iter().filter_map(below));
        }
        Bundle::Folder(top) => read_folder(&Path::new(top).join(folder), "", &mut files).map_err(|error| {
            Error::unavailable(format!("the kit is not built ({error}); run `npm ci && npm run build` in web/"))
        })?,
    }
    Ok(files)
}

pub(crate) fn adapter() -> Result<Vec<File>> {
    kit("adapter")
}

fn read_folder(folder: &Path, prefix: &str, files: &mut Vec<File>) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        match entry.file_type()?.is_dir() {
            true => read_folder(&entry.path(), &format!("{name}/"), files)?,
            false => files.push((name, fs::read(entry.path())?.into())),
        }
    }
    Ok(())
}
