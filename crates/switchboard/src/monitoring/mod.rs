//! Where logs and traces go, as docs/monitoring.md describes it. Metrics and probes are in `http::monitoring`.

pub(crate) mod logs;
pub(crate) mod traces;
