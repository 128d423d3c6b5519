//! The actions that the console stands on. Only the root app has them, and no model sees them.

mod apps;
mod model;

use std::sync::Arc;

pub use model::try_model;
use switchboard_engine::Action;

use crate::{audit, budgets, models::Models, people, runs, vault::Vault};

/// What those actions need of the server.
pub struct Console {
    /// Keeps a model's key.
    pub vault: Vault,
    /// Knows the model in use.
    pub models: Arc<Models>,
    /// Must follow no redirects.
    pub http: reqwest::Client,
    /// Statements that end what a deactivated person has in other parts of the server. `$1` is the person's id.
    pub on_deactivation: &'static [&'static str],
}

impl Console {
    /// The actions.
    pub fn actions(self) -> Vec<Action> {
        let people = people::console_actions(self.on_deactivation);
        let parts = [people, runs::console_actions(), budgets::actions(), audit::actions(), apps::actions()];
        parts.into_iter().flatten().chain(model::actions(Arc::new(self))).map(Action::hidden).collect()
    }
}
