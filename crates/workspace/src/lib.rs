//! What a workspace is made of, a folder each, exposed as actions.

pub mod apps;
mod audit;
pub mod budgets;
pub mod console;
pub mod dreams;
pub mod drop_in;
mod env_file;
pub mod jobs;
mod jwt;
mod like;
pub mod models;
pub mod people;
pub mod policy;
mod private_file;
pub mod resources;
mod revision;
pub mod runs;
mod saved_text;
mod settings;
mod transcriber;
pub mod vault;

pub use settings::Settings;
use switchboard_engine::Action;
use switchboard_store::Schema;
pub use transcriber::Transcriber;

/// This crate's tables, which follow the engine's.
pub const SCHEMAS: &[Schema] = &[
    people::SCHEMA,
    runs::SCHEMA,
    budgets::SCHEMA,
    drop_in::SCHEMA,
    vault::SCHEMA,
    policy::SCHEMA,
    resources::SCHEMA,
    jobs::SCHEMA,
    dreams::SCHEMA,
    apps::peers::SCHEMA,
];

/// The actions that every app of every server has.
pub fn common_actions() -> Vec<Action> {
    [people::actions(), runs::actions(), drop_in::actions()].concat()
}
