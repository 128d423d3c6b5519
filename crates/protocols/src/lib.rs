//! The protocols by which other programs become apps, and by which they reach ours.

mod body;
mod catalog;
mod endpoint;
pub mod mcp;
pub mod oauth;

pub use catalog::Catalog;
pub use endpoint::{Endpoint, same_origin_redirects};
