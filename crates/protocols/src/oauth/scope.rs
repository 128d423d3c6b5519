//! What a token may be used for.

use std::fmt;

/// One right.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Lists, resources, prompts, and tools that change nothing. Every token has it.
    Read,
    /// Tools that change something, and asking an agent.
    Write,
    /// MCP Apps: `ui://` resources, and `open_app`.
    Apps,
}

/// Some rights.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scopes(u8);

impl Scope {
    pub(super) const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Apps];

    /// Its name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "mcp:read",
            Self::Write => "mcp:write",
            Self::Apps => "mcp:apps",
        }
    }
}

impl Scopes {
    const READ: Self = Self(1 << Scope::Read as u8);
    /// Every right.
    pub const ALL: Self = Self::READ.with(Scope::Write).with(Scope::Apps);

    /// The scopes of ours that `list` names, if it names any. Clients add others out of habit.
    pub(super) fn parse(list: &str) -> Option<Self> {
        let named = Scope::ALL.into_iter().filter(|scope| list.split(' ').any(|name| name == scope.name()));
        named.fold(None, |scopes, scope| Some(scopes.unwrap_or(Self::READ).with(scope)))
    }

    pub(super) fn stored(list: &str) -> Self {
        Self::parse(list).unwrap_or(Self::READ)
    }

    /// Whether `scope` is one of them.
    pub fn has(self, scope: Scope) -> bool {
        self.0 & 1 << scope as u8 != 0
    }

    /// These, and one more.
    pub const fn with(self, scope: Scope) -> Self {
        Self(self.0 | 1 << scope as u8)
    }

    pub(super) fn without(self, scope: Scope) -> Self {
        Self(self.0 & !(1 << scope as u8))
    }

    /// Those that are also in `other`.
    pub(super) fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn names(self) -> Vec<&'static str> {
        Scope::ALL.into_iter().filter(|&scope| self.has(scope)).map(Scope::name).collect()
    }
}

impl fmt::Display for Scopes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.names().join(" "))
    }
}
