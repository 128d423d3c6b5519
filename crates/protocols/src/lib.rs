//! The protocols by which other programs become apps, and by which they reach ours.

pub mod a2a;
mod body;
mod catalog;
mod endpoint;
pub mod mcp;
pub mod oauth;
pub mod openapi;

pub use catalog::Catalog;
pub use endpoint::{Endpoint, same_origin_redirects, trusting_client};
