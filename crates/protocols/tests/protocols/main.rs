//! Each protocol, against servers that the tests start.

mod mcp_client;
mod support;
