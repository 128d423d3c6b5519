//! The actions that another program offers.

use std::collections::HashSet;

use sha2::{Digest, Sha256};
use switchboard_engine::{Action, Result, text};

/// Bytes kept of a tool's description.
pub(crate) const DESCRIPTION_BYTES: usize = 2_000;

/// The actions that another program offers. One that cannot be used does not spoil the rest.
#[derive(Default, Clone)]
pub struct Catalog {
    /// Those that can be used.
    pub actions: Vec<Action>,
    /// Why each of the others was left out.
    pub faults: Vec<String>,
}

impl Catalog {
    /// Makes an action of each tool, under a name that every provider accepts. A name that is fine stays as it is.
    pub(crate) fn of<T>(tools: Vec<(String, T)>, mut make: impl FnMut(&str, T) -> Result<Action>) -> Self {
        let mut taken: HashSet<_> = tools.iter().map(|(name, _)| name.clone()).collect();
        let (mut catalog, mut seen) = (Self::default(), HashSet::new());
        for (original, tool) in tools {
            let label = text::one_line(&original, 100);
            if !seen.insert(original.clone()) {
                catalog.faults.push(format!("{label}: another tool has this name"));
                continue;
            }
            let name = portable(&original, &taken);
            match make(&name, tool) {
                Ok(action) => catalog.actions.push(action),
                Err(error) => catalog.faults.push(format!("{label}: {}", text::one_line(&error.to_string(), 300))),
            }
            taken.insert(name);
        }
        catalog
    }
}

fn portable(original: &str, taken: &HashSet<String>) -> String {
    if Action::is_portable_name(original) {
        return original.into();
    }
    let mut name = original.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
    if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        name.insert(0, '_');
    }
    if name.len() > 64 || taken.contains(&name) {
        name.truncate(55);
        name = format!("{name}_{}", hex::encode(&Sha256::digest(original)[..4]));
    }
    name
}
