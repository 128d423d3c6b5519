//! People, apps and runs, exposed as actions.

pub mod apps;
