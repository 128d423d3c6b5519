use std::sync::Arc;

use tokio::sync::watch;

/// Holds replies until it is opened, so that a caller can act at an exact point of a turn. Clones share one gate.
#[derive(Debug, Clone, Default)]
pub struct Gate(Arc<watch::Sender<State>>);

#[derive(Debug, Default)]
struct State {
    open: bool,
    arrivals: usize,
    abandoned: bool,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets through every reply that is held, and all later ones.
    pub fn open(&self) {
        self.0.send_modify(|state| state.open = true);
    }

    /// Waits until a reply has come to the gate.
    pub async fn reached(&self) {
        self.reached_times(1).await;
    }

    /// Waits until `count` replies in all have come to the gate.
    pub async fn reached_times(&self, count: usize) {
        self.wait_for(|state| state.arrivals >= count).await;
    }

    /// Waits until a client has hung up while its reply was held.
    pub async fn abandoned(&self) {
        self.wait_for(|state| state.abandoned).await;
    }

    pub(super) async fn pass(&self) {
        self.0.send_modify(|state| state.arrivals += 1);
        let _waiter = Waiter(self);
        self.wait_for(|state| state.open).await;
    }

    async fn wait_for(&self, condition: impl FnMut(&State) -> bool) {
        self.0.subscribe().wait_for(condition).await.expect("the gate holds the sender");
    }
}

/// Dropped before the gate opens only when the connection closes.
struct Waiter<'a>(&'a Gate);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.abandoned |= !state.open);
    }
}
