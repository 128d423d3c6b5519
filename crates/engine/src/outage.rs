//! Waiting out a database that is briefly down, for the sake of something that exists only in memory.

use crate::{Error, ErrorKind, limits};

/// With backoff they span about a minute.
const TRIES: u32 = 8;

/// Counts the failures of one step.
#[derive(Default)]
pub struct Outage(u32);

impl Outage {
    /// Pauses and returns true, if the step that failed with `error` should be tried again.
    pub async fn wait_out(&mut self, error: &Error) -> bool {
        let may_pass = error.kind() == ErrorKind::Unavailable && self.0 < TRIES;
        if may_pass {
            tokio::time::sleep(limits::backoff(self.0)).await;
            self.0 += 1;
        }
        may_pass
    }
}
