//! Dreams: a pass over one person's runs, which proposes lasting changes and makes none.
//!
//! | Module | Job |
//! |---|---|
//! | `recording`, `candidates`, `scores` | Which runs hold a lesson, found with no model |
//! | `library` | What is already known, and what was turned down |
//! | `prompt`, `answer`, `vetting` | What the model is asked, and which of its lessons stand |
//! | `pass`, `replay` | The durable run |
//! | `reports`, `proposals`, `decisions`, `patch` | What a person reads, and applies, rejects or reverts |
//! | `settings` | A pass's bounds, and the recurring job |

mod answer;
mod candidates;
mod decisions;
mod library;
mod pass;
mod patch;
mod prompt;
mod proposals;
mod recording;
mod replay;
mod reports;
mod scores;
mod settings;
mod vetting;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use switchboard_engine::{Action, Engine};
use switchboard_store::Schema;

use crate::resources::Resources;

pub(crate) const SCHEMA: Schema = Schema { name: "dreams", migrations: &[include_str!("001.sql")] };

const ROUTINE: &str = "dream";

/// Teaches `engine` to dream, and returns Dispatch's actions for that. None of them is a tool.
pub fn install(engine: &Engine, resources: &Resources) -> Vec<Action> {
    engine.define_routine(ROUTINE, Arc::new(pass::Pass(resources.clone())));
    let actions = [
        vec![candidates::action(), scores::action()],
        settings::actions(resources),
        reports::actions(),
        proposals::actions(),
        decisions::actions(resources),
    ];
    actions.into_iter().flatten().map(Action::hidden).collect()
}

#[derive(Deserialize, JsonSchema)]
struct ById {
    id: String,
}
