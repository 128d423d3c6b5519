//! The operator's settings: the environment, and below it `.env` in the workspace.

use std::{
    collections::HashMap,
    fmt::Display,
    fs,
    io::ErrorKind,
    num::NonZeroU32,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use switchboard_engine::{Error, Result};

use crate::env_file;

/// A workspace's folder and its settings. They are read once, and never put into the process's environment.
#[derive(Clone)]
pub struct Settings {
    dir: PathBuf,
    values: HashMap<String, String>,
}

impl Settings {
    /// Reads the settings of the workspace in `dir`.
    pub fn load(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().map_err(|error| Error::invalid(format!("{}: {error}", dir.display())))?;
        let file = dir.join(".env");
        let saved = match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            text => text.map_err(Error::invalid).and_then(|text| env_file::parse(&text)),
        };
        let saved = saved.map_err(|error| error.context(file.display()))?;
        let set =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Ok(Self::new(dir, saved.into_iter().chain(set)))
    }

    /// Settings with exactly these values. A later one wins, and a blank one counts as not set.
    pub fn new(dir: PathBuf, values: impl IntoIterator<Item = (String, String)>) -> Self {
        let values = values.into_iter().map(|(name, value)| (name, value.trim().to_owned()));
        Self { dir, values: values.filter(|(_, value)| !value.is_empty()).collect() }
    }

    /// The same settings, with one changed.
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.values.insert(name.into(), value.into());
        self
    }

    /// The workspace's folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where the server keeps its files.
    pub fn data_dir(&self) -> PathBuf {
        self.dir.join(self.get("DATA_DIR").unwrap_or("data"))
    }

    /// A setting, if it is set.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// The items of a setting that is a list, parted by commas or spaces.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).unwrap_or_default().split([',', ' ']).filter(|item| !item.is_empty())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// A setting that is not a secret, as a number, an address or the like.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parse =
            |text: &str| text.parse().map_err(|error| Error::invalid(format!("{name} cannot be {text:?}: {error}")));
        self.get(name).map(parse).transpose()
    }

    /// A setting that is a whole number above zero.
    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        Ok(self.parse::<NonZeroU32>(name)?.map(|number| number.get() as usize))
    }

    /// A setting that is a number of seconds above zero.
    pub fn seconds(&self, name: &str) -> Result<Option<Duration>> {
        Ok(self.count(name)?.map(|seconds| Duration::from_secs(seconds as u64)))
    }
}
