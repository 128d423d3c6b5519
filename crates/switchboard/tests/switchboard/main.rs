//! The real binaries, driven as their users drive them.

mod access;
mod actions;
mod apps;
mod channels;
mod chat;
mod cli;
mod console;
mod dreams;
mod drill;
mod drop_in;
mod jobs;
mod main_job;
mod mcp;
mod mcp_resources;
mod policy;
mod resources;
mod resume;
mod sign_in;
mod start_up;
mod support;
mod vault;
