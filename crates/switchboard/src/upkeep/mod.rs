//! Deleting what is no longer to be kept. This reaches into every crate's tables, and so is here, above them all.

mod erasure;
mod retention;

pub(crate) use erasure::erase_action;
pub(crate) use retention::Retention;
