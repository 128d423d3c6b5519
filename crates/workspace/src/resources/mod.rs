//! Files kept in SQL, at three scopes, that agents read when a turn starts.
//!
//! | Module | Job |
//! |---|---|
//! | `path`, `formats`, `front_matter` | What a path means, and what its content must be |
//! | `versions`, `stack` | The stored rows, and which of them apply to one app and person |
//! | `edit` | Every change: who may make it, its preview, and its write |
//! | `briefing`, `mcp_servers` | What an agent is told and offered |
//! | `reading`, `writing`, `starter` | The actions |

mod briefing;
mod edit;
pub(crate) mod formats;
pub(crate) mod front_matter;
mod mcp_servers;
pub(crate) mod path;
mod reading;
mod stack;
mod starter;
pub(crate) mod versions;
mod writing;

use std::sync::Arc;

pub(crate) use edit::{Change, Edit, Reach, Saved};
pub use reading::{ListedResource, ResourceFile};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Audience, Context, Error, Result};
use switchboard_store::{Schema, Store, Tx, sql};
pub(crate) use versions::{Place, Version};

use crate::{revision::Revision, vault::Vault};

pub(crate) const SCHEMA: Schema = Schema { name: "resources", migrations: &[include_str!("001.sql")] };

/// Who a resource is for, from the widest to the narrowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Everyone, in all apps or in selected ones.
    Workspace,
    /// Everyone, in one app.
    Shared,
    /// One person, in every app.
    Personal,
}

/// The workspace's resources. Clones share everything.
#[derive(Clone)]
pub struct Resources(Arc<Shared>);

struct Shared {
    store: Store,
    revision: Revision,
    /// Whether an agent is offered `resource-write` before there is any resource.
    invites_memories: bool,
    briefings: briefing::Cache,
    servers: mcp_servers::Connections,
}

impl Resources {
    /// Unless `invites_memories`, agents hear nothing of resources until a person has saved one.
    pub async fn open(store: &Store, vault: &Vault, invites_memories: bool) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            store: store.clone(),
            revision: Revision::open(store, "resources").await?,
            invites_memories,
            briefings: Default::default(),
            servers: mcp_servers::Connections::new(vault),
        })))
    }

    /// The actions that every app has. A briefing decides which of them its model is offered.
    pub fn app_actions(&self) -> Vec<Action> {
        [reading::actions(self), writing::app_actions(self)].concat()
    }

    /// The actions on the workspace's scope, which belong to the app at the root.
    pub fn workspace_actions(&self) -> Vec<Action> {
        [writing::workspace_actions(self), starter::actions(self)].concat()
    }

    /// Deletes every version of a person's own files.
    pub async fn erase_personal(&self, tx: &mut Tx, person_id: &str) -> Result<()> {
        self.0.revision.raise(tx).await?;
        sql!("DELETE FROM resources WHERE scope = 'personal' AND holder = $1", person_id).execute(tx).await?;
        Ok(())
    }

    pub(crate) fn revision(&self) -> &Revision {
        &self.0.revision
    }
}

/// Whose personal resources a call may read: nobody's, where others can see the answer.
pub(crate) fn reader(cx: &Context) -> Option<&str> {
    (cx.audience() == Audience::Private).then_some(&cx.requester().id)
}

fn kept_private() -> Error {
    Error::forbidden("personal files cannot be read or rewritten in a shared conversation; append, or ask in private")
}
