//! When this process may work.
//!
//! A server is always on duty. On a host that freezes it between requests, it is on duty only while a request is held
//! open for the purpose. Every loop then holds a [`Busy`] while it has something to do, so that the request knows when it
//! can end; and work that comes up off duty is noted, so that such a request can be sent.

use std::time::Duration;

use tokio::sync::watch;

/// The longest wait that is worth keeping a request open for. A scheduler's next call sees to what is due later.
const SOON: Duration = Duration::from_secs(10);

/// Whether this process may work now. Clones share one state. By default it always may.
#[derive(Clone, Default)]
pub struct Duty(Option<watch::Sender<State>>);

#[derive(Default)]
struct State {
    requests: usize,
    busy: usize,
    is_wanted: bool,
}

/// Work that is under way.
#[must_use]
pub struct Busy(Duty);

/// Keeps the process on duty.
#[must_use]
pub struct OnDuty(Duty);

impl Duty {
    /// Off duty, except while an [`OnDuty`] is held.
    pub fn by_request() -> Self {
        Self(Some(watch::Sender::default()))
    }

    /// Whether the process may be frozen between requests, and so cannot keep a connection open.
    pub fn is_by_request(&self) -> bool {
        self.0.is_some()
    }

    /// Whether work may begin, or go on to its next step.
    pub fn is_on(&self) -> bool {
        self.0.as_ref().is_none_or(|state| state.borrow().requests > 0)
    }

    /// Begins some work or, off duty, notes that there is some.
    pub fn take_on(&self) -> Option<Busy> {
        let mut is_on = true;
        self.change(|state| {
            is_on = state.requests > 0;
            state.busy += usize::from(is_on);
            state.is_wanted |= !is_on;
        });
        is_on.then(|| Busy(self.clone()))
    }

    /// Begins some work that is in no hurry, the next time that the process is on duty.
    pub async fn take_on_later(&self) -> Busy {
        if !self.is_on() {
            self.until(|state| state.requests > 0).await;
        }
        self.carry_on()
    }

    /// Goes on with work that was taken on, whether or not the process is still on duty.
    pub(crate) fn carry_on(&self) -> Busy {
        self.change(|state| state.busy += 1);
        Busy(self.clone())
    }

    /// Whether work that is due after `wait` should be waited for.
    pub fn can_wait(&self, wait: Duration) -> bool {
        self.0.is_none() || wait <= SOON
    }

    /// Goes on duty. The caller then has every loop look for work.
    pub fn begin(&self) -> OnDuty {
        self.change(|state| (state.requests, state.is_wanted) = (state.requests + 1, false));
        OnDuty(self.clone())
    }

    /// Whether work has come up off duty since this was last asked.
    pub fn take_wanted(&self) -> bool {
        let take = |state: &mut State| std::mem::take(&mut state.is_wanted);
        self.0.as_ref().is_some_and(|state| state.send_if_modified(take))
    }

    /// Resolves when work has come up off duty.
    pub async fn wanted(&self) {
        self.until(|state| state.is_wanted).await;
    }

    /// Resolves when the process is off duty.
    pub async fn ended(&self) {
        self.until(|state| state.requests == 0).await;
    }

    /// Resolves when no work is under way.
    pub async fn idle(&self) {
        self.until(|state| state.busy == 0).await;
    }

    /// Resolves when no work is under way, or a request is open that will see it through.
    pub async fn relieved(&self) {
        self.until(|state| state.busy == 0 || state.requests > 0).await;
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        if let Some(state) = &self.0 {
            state.send_modify(change);
        }
    }

    async fn until(&self, holds: fn(&State) -> bool) {
        match &self.0 {
            Some(state) => drop(state.subscribe().wait_for(holds).await),
            None => std::future::pending().await,
        }
    }
}

impl OnDuty {
    /// Whether the process goes off duty when this is dropped.
    pub fn is_last(&self) -> bool {
        self.0.0.as_ref().is_some_and(|state| state.borrow().requests == 1)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.change(|state| state.busy -= 1);
    }
}

impl Drop for OnDuty {
    fn drop(&mut self) {
        self.0.change(|state| state.requests -= 1);
    }
}
