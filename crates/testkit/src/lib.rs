//! Strict fakes of models and platforms, and control of real processes.

pub mod database;
pub mod model;
pub mod wait;
