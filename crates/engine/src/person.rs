//! Who a run acts for, and who can see it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_store::{Target, sql};

use crate::Result;

/// Someone with an account.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    /// Never changes.
    pub id: String,
    /// In lower case.
    pub email: String,
    /// What they may do.
    pub role: Role,
}

/// What a person may do. Each role includes the ones before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Uses the agent.
    Member,
    /// Also manages the workspace and decides approvals.
    Admin,
    /// Also manages other owners.
    Owner,
}

/// Who can read a run's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    /// The requester alone.
    Private,
    /// A channel, a group, or a mail with others on it.
    Shared,
}

impl Person {
    /// The person with this id, unless they were deactivated.
    pub async fn active(from: impl Into<Target<'_>>, id: &str) -> Result<Option<Self>> {
        Ok(sql!("SELECT id, email, role FROM people WHERE id = $1 AND active", id).optional(from).await?)
    }

    /// The person with this address, unless they were deactivated.
    pub async fn active_by_email(from: impl Into<Target<'_>>, email: &str) -> Result<Option<Self>> {
        let email = email.trim().to_lowercase();
        Ok(sql!("SELECT id, email, role FROM people WHERE email = $1 AND active", email).optional(from).await?)
    }

    /// Whether they are an admin or an owner.
    pub fn is_admin(&self) -> bool {
        self.role >= Role::Admin
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
