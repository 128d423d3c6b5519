//! Which versions apply, when several scopes have the same path.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Scope, Version,
    path::{AGENTS, Kind},
};

/// One scope's version of a path.
#[derive(Serialize, JsonSchema)]
pub(super) struct Layer {
    #[serde(flatten)]
    pub(super) version: Version,
    /// No narrower scope replaces it.
    pub(super) applies: bool,
}

/// Orders `versions` by path, the widest scope first.
pub(super) fn layers(mut versions: Vec<Version>) -> Vec<Layer> {
    versions.sort_by(|one, other| (&one.path, one.scope).cmp(&(&other.path, other.scope)));
    let (mut versions, mut layers) = (versions.into_iter().peekable(), Vec::new());
    while let Some(version) = versions.next() {
        let is_replaced = versions.peek().is_some_and(|narrower| narrower.path == version.path && replaces(narrower));
        layers.push(Layer { version, applies: !is_replaced });
    }
    layers
}

/// `AGENTS.md` applies from every scope, and a personal file only adds to instructions.
fn replaces(narrower: &Version) -> bool {
    narrower.kind() != Kind::Instructions || narrower.path != AGENTS && narrower.scope == Scope::Shared
}
