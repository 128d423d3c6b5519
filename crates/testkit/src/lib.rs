//! Strict fakes of models and platforms, and control of real processes.

pub mod model;
