//! A change that is shown before it is made. What is applied is exactly what was shown, or else it is a conflict.

use std::sync::Arc;

use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_store::Tx;

use crate::{Context, Decider, Error, Result};

/// What a call would change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    /// The change in one line, with whatever about it the two texts do not show.
    pub title: String,
    /// The target now, if it exists.
    pub before: Option<String>,
    /// The target afterwards, unless it is deleted.
    pub after: Option<String>,
}

/// What an action says about a call before it runs. See [`Action::reviewed`](crate::Action::reviewed).
#[derive(Debug, Clone, PartialEq)]
pub struct Review {
    /// What the call would change.
    pub preview: Preview,
    /// Who must approve that.
    pub approver: Approver,
}

/// Who must approve a reviewed call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approver {
    /// Nobody: it runs at once.
    Nobody,
    /// The person that the call is made for.
    Requester,
    /// Any admin, even the requester.
    Admin,
    /// An admin other than the requester, unless there is no other.
    AnotherAdmin,
}

pub(crate) type Reviewer =
    Arc<dyn for<'a> Fn(&'a Context, &'a mut Tx, &'a Value) -> BoxFuture<'a, Result<Review>> + Send + Sync>;

/// Why a call waits.
pub(crate) struct Gate {
    pub(crate) decider: Decider,
    pub(crate) preview: Option<Preview>,
    pub(crate) excludes_requester: bool,
}

impl From<Decider> for Gate {
    fn from(decider: Decider) -> Self {
        Self { decider, preview: None, excludes_requester: false }
    }
}

impl Review {
    pub(crate) fn into_gate(self) -> Option<Gate> {
        let excludes_requester = self.approver == Approver::AnotherAdmin;
        let decider = if self.approver == Approver::Requester { Decider::Requester } else { Decider::Admin };
        let gate = Gate { decider, preview: Some(self.preview), excludes_requester };
        (self.approver != Approver::Nobody).then_some(gate)
    }
}

/// Refuses unless the call, as it is reviewed now, needs no approval or is the one that was approved.
pub(crate) fn check(now: Result<Review>, approved: Option<&Preview>) -> Result<()> {
    let changed = "the target has changed since this was requested, so nothing was applied; make the request again";
    match (now, approved) {
        (Ok(now), Some(shown)) if now.preview != *shown => Err(Error::conflict(changed)),
        (Err(error), Some(_)) if error.is_refusal() => Err(Error::conflict(format!("{changed} ({error})"))),
        (Ok(now), None) if now.approver != Approver::Nobody => {
            Err(Error::conflict("this change has come to need approval; make the request again"))
        }
        (now, _) => now.map(drop),
    }
}
