//! What the drop-in agent needs from the server, beyond the chat itself.

mod history;
pub mod screen;
mod tab_events;

use switchboard_engine::Action;
use switchboard_store::Schema;
pub use tab_events::{TabEvent, TabEvents};

pub(crate) const SCHEMA: Schema = Schema { name: "drop-in", migrations: &[include_str!("001.sql")] };

pub(crate) fn actions() -> Vec<Action> {
    screen::actions().into_iter().chain(history::actions()).collect()
}
