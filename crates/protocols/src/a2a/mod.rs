//! A2A over JSON-RPC: version 1.0, and 0.3 with Agent-Native's dialect of it.

mod card;
mod client;
mod server;
mod stream;
mod task;
mod wire;

pub use card::{CARD_PATH, Card, address_of, describe};
pub use client::{A2aClient, Signer};
pub use server::{A2aServer, Caller, Reply};
