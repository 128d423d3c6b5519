//! The one way in for instructions and tools that depend on who is asking, or that change while the server runs.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{App, Audience, Person, Result};

/// Prepares an app's agent for one run. It is asked whenever a worker takes the run up, so it should cache.
#[async_trait]
pub trait Briefer: Send + Sync {
    /// A refusal fails the run with its message; after any other error the run tries again.
    async fn brief(&self, assignment: Assignment<'_>) -> Result<Briefing>;
}

/// What a run is, as far as its instructions and tools depend on that.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    /// The app as it was installed.
    pub app: &'a Arc<App>,
    /// Who the run acts for.
    pub requester: &'a Person,
    /// Nothing personal may enter the briefing of a shared run.
    pub audience: Audience,
    /// Whether another agent asked.
    pub is_delegated: bool,
    /// The one of [`App::with_profiles`] that was asked, if any was.
    pub profile: Option<&'a str>,
    /// The edition that this run's model has already answered to. It must get the same instructions again.
    pub edition: Option<i64>,
}

/// The agent that works on one run.
pub struct Briefing {
    /// A copy of the app, with whatever was added to it or taken away.
    pub app: Arc<App>,
    /// Names the state that it was made from. The ledger keeps this number, in place of the text.
    pub edition: i64,
}
