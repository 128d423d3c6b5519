//! Pure views of the ledger.

pub(crate) mod history;
pub(crate) mod journal;
#[cfg(test)]
mod tests;
pub(crate) mod transcript;
