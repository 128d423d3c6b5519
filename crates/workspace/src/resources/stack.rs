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
    /// No other scope's takes its place.
    pub(super) applies: bool,
}

/// Orders `versions` by path, the widest scope first.
pub(super) fn layers(mut versions: Vec<Version>) -> Vec<Layer> {
    versions.sort_by(|one, other| (&one.path, one.scope).cmp(&(&other.path, other.scope)));
    let applies =
        |stack: &[Version], index: usize| !stack[index].is_overruled(stack) && !stack[index + 1..].iter().any(replaces);
    let stacks = versions.chunk_by(|one, other| one.path == other.path);
    let applying: Vec<_> = stacks.flat_map(|stack| (0..stack.len()).map(move |index| applies(stack, index))).collect();
    versions.into_iter().zip(applying).map(|(version, applies)| Layer { version, applies }).collect()
}

/// `AGENTS.md` applies from every scope, and a personal file only adds to instructions.
fn replaces(narrower: &Version) -> bool {
    match narrower.kind() {
        Kind::Instructions => narrower.path != AGENTS && narrower.scope == Scope::Shared,
        _ => !narrower.is_anyones(),
    }
}

impl Version {
    /// Whether it is shared on no admin's word. Such a file never takes the place of the workspace's.
    fn is_anyones(&self) -> bool {
        self.scope == Scope::Shared && !self.vouched && !self.kind().steers()
    }

    /// Whether the workspace's file among `others` applies in its place.
    pub(crate) fn is_overruled(&self, others: &[Self]) -> bool {
        let is_workspaces = |other: &Self| other.scope == Scope::Workspace && other.path == self.path;
        self.is_anyones() && !self.kind().adds_up() && others.iter().any(is_workspaces)
    }
}
