//! What is measured. Each suite prints its own rows.

pub(crate) mod growth;
pub(crate) mod loads;
pub(crate) mod memory;
pub(crate) mod wide;
