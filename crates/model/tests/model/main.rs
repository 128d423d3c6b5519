//! The providers, through the public interface. Most tests run once on every wire format.

mod aimock;
mod conversation;
mod failures;
mod local_model;
mod schemas;
mod setup;
mod support;
