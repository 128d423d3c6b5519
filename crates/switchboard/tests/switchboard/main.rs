//! The real binaries, driven as their users drive them.

mod access;
mod actions;
mod apps;
mod channels;
mod chat;
mod cli;
mod console;
mod doctor;
mod dreams;
mod drill;
mod drop_in;
mod install;
mod jobs;
mod main_job;
mod mcp;
mod mcp_resources;
mod policy;
mod resources;
mod resume;
mod sign_in;
mod start_up;
mod storage;
mod support;
mod vault;
