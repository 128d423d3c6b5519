//! Strict fakes of models and platforms, and control of real processes.

pub mod client;
pub mod database;
pub mod model;
pub mod platform;
pub mod server;
pub mod sink;
pub mod wait;
