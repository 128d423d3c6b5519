//! An agent that runs elsewhere, as the run loop needs it.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::{Audience, Person, Result};

/// How long an app's runs are kept for the process that served it, after that was last seen.
pub const ABSENCE: Duration = Duration::from_hours(1);

/// An agent that `call-agent` reaches over a network. The run loop commits each step, and owns every retry.
#[async_trait]
pub trait RemoteAgent: Send + Sync {
    /// Hands over the errand, without waiting for its end. A refusal promises that this try began nothing.
    async fn send(&self, errand: &Errand) -> Result<Progress>;

    /// Whether sending an errand again leads to the task that it began before.
    async fn deduplicates(&self) -> Result<bool>;

    /// How the task stands, as soon as it is no longer working or `wait` has passed.
    async fn follow(&self, errand: &Errand, task: &str, wait: Duration) -> Result<Progress>;

    /// Asks it to stop the task.
    async fn cancel(&self, errand: &Errand, task: &str) -> Result<()>;

    /// How long an answer may take, apart from any wait for a person.
    fn patience(&self) -> Duration;

    /// Whether it works on this database's queue, so that runs in its app are its to claim.
    fn shares_queue(&self) -> bool;
}

/// What a remote agent is asked to do.
#[derive(Debug, Clone)]
pub struct Errand {
    /// The same for every try.
    pub id: String,
    /// The request.
    pub message: String,
    /// The thread, when a person talks to the remote agent itself.
    pub conversation: Option<String>,
    /// Who it is for.
    pub requester: Person,
    /// Who will read the answer.
    pub audience: Audience,
    /// The agents elsewhere that it came through, the first one first.
    pub callers: Vec<String>,
    /// Then the ids of the apps here; the last is the one that sends it.
    pub apps: Vec<String>,
    /// The header that makes its work part of this run's trace.
    pub traceparent: Option<String>,
}

/// How a remote task stands.
#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    /// It goes on.
    Working {
        /// Its id there.
        task: String,
        /// What a person must decide first, and where, if it waits for that.
        question: Option<String>,
    },
    /// It was answered.
    Done {
        /// The answer.
        answer: String,
        /// A table or chart that came with it.
        data: Option<Value>,
    },
    /// It was turned down before anything was done, for this reason.
    Rejected(String),
    /// It is over, and may have done part of the errand; this is what is known.
    InDoubt(String),
}
