//! The runs that this process is working on, and its room for more.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Notify, time::Instant};
use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

use super::{NewRun, Run, node::NodeOptions};
use crate::{Busy, Engine, cluster::Signal, worker};

/// Runs that one claim takes, so that a backlog does not hold the writer for long.
const BATCH: usize = 256;

/// A node's workers.
pub(super) struct Crew {
    pub(super) node: i64,
    pub(super) options: NodeOptions,
    pub(super) workers: TaskTracker,
    pub(super) shutdown: CancellationToken,
    pub(super) runtime: Handle,
}

#[derive(Default)]
pub(crate) struct Slots {
    state: Mutex<State>,
    work: Notify,
}

#[derive(Default)]
struct State {
    crew: Option<Arc<Crew>>,
    /// By run and epoch.
    taken: HashMap<(String, i64), Taken>,
    /// Kept free for the claim that is under way.
    promised: usize,
    /// Runs may be waiting for room, so a new one may not pass them.
    has_backlog: bool,
    /// Until when the node's lease is certain to hold, if it can end at all.
    leased_until: Option<Instant>,
    /// For each person, how many slots had been given out when they last got one.
    last_served: HashMap<String, u64>,
    served: u64,
    /// Work has been announced, and the node has not looked yet.
    call: Option<Busy>,
}

struct Taken {
    root_id: String,
    requester: String,
    stop: CancellationToken,
}

/// Room for one run. Dropping it frees the room.
pub(super) struct Slot {
    engine: Engine,
    crew: Arc<Crew>,
    key: (String, i64),
    stop: CancellationToken,
    _held: (TaskTrackerToken, Busy),
}

/// The slots that one claim may fill.
pub(super) struct Room<'a> {
    slots: &'a Slots,
    pub(super) size: usize,
    /// It is all the room there is.
    pub(super) is_short: bool,
}

impl Engine {
    /// Has this node, and the others, look for runs that are due.
    pub fn look_for_work(&self) {
        let call = self.duty().take_on();
        self.0.slots.state.lock().call = call;
        self.0.slots.nudge();
        self.0.peers.tell(|| Signal::Work);
    }

    /// A slot for a run that is about to be inserted, which then needs no claim of its own.
    pub(super) fn reserve(&self, run: &NewRun<'_>) -> Option<Slot> {
        let is_served = self.duty().is_on() && self.app(run.app).is_ok_and(|app| app.is_served_here());
        let mut state = self.0.slots.state.lock();
        let crew = state.crew.clone().filter(|crew| {
            is_served && !crew.shutdown.is_cancelled() && crew.options.only_surface.is_none_or(|it| it == run.surface)
        })?;
        state.has_backlog |= state.taken.len() + state.promised >= crew.options.concurrency;
        let is_leased = state.leased_until.is_none_or(|until| Instant::now() < until);
        (is_leased && !state.has_backlog).then(|| state.take(self, crew, (run.id, 1), run.id, run.requester))
    }
}

impl State {
    fn take(&mut self, engine: &Engine, crew: Arc<Crew>, run: (&str, i64), root_id: &str, requester: &str) -> Slot {
        let (key, stop) = ((run.0.to_owned(), run.1), CancellationToken::new());
        self.taken
            .insert(key.clone(), Taken { root_id: root_id.into(), requester: requester.into(), stop: stop.clone() });
        self.served += 1;
        self.last_served.insert(requester.into(), self.served);
        Slot { engine: engine.clone(), key, stop, _held: (crew.workers.token(), engine.duty().carry_on()), crew }
    }
}

impl Slots {
    pub(super) fn staff(&self, crew: Option<Arc<Crew>>) {
        self.state.lock().crew = crew;
    }

    pub(super) fn lease_until(&self, time: Instant) {
        self.state.lock().leased_until = Some(time);
    }

    /// Has the node look, if it is on duty.
    pub(crate) fn nudge(&self) {
        self.work.notify_one();
    }

    pub(super) async fn nudged(&self) {
        self.work.notified().await;
    }

    pub(super) fn take_call(&self) -> Option<Busy> {
        self.state.lock().call.take()
    }

    pub(crate) fn stop(&self, root_id: &str) {
        self.state.lock().taken.values().filter(|it| it.root_id == root_id).for_each(|it| it.stop.cancel());
    }

    /// The stop signal of the worker that has this run at this epoch.
    pub(super) fn worker_of(&self, claim: &(String, i64)) -> Option<CancellationToken> {
        self.state.lock().taken.get(claim).map(|taken| taken.stop.clone())
    }

    /// Sets aside what is free. With none, the next slot to come free has the node look again.
    pub(super) fn room(&self, concurrency: usize) -> Option<Room<'_>> {
        let mut state = self.state.lock();
        let free = concurrency.saturating_sub(state.taken.len());
        state.promised = free.min(BATCH);
        state.has_backlog |= free <= BATCH;
        (free > 0).then(|| Room { slots: self, size: free.min(BATCH), is_short: free <= BATCH })
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.state.lock().has_backlog
    }

    pub(super) fn clear_backlog(&self) {
        self.state.lock().has_backlog = false;
    }
}

impl Room<'_> {
    /// Deals the slots out one at a time, each to whoever has the fewest, and of those to who was served longest ago.
    pub(super) fn share_among(&self, waiting: Vec<String>) -> Vec<(String, usize)> {
        let state = self.slots.state.lock();
        let mut held = HashMap::<&str, usize>::new();
        state.taken.values().for_each(|taken| *held.entry(&taken.requester).or_default() += 1);
        let standing = |person: &str| (held.get(person).copied().unwrap_or(0), state.last_served.get(person).copied());
        let mut shares: Vec<_> = waiting.into_iter().map(|person| (standing(&person), person, 0)).collect();
        for _ in 0..self.size {
            let neediest = shares.iter_mut().min_by_key(|((held, served), _, share)| (held + share, *served));
            neediest.into_iter().for_each(|(.., share)| *share += 1);
        }
        shares.into_iter().filter(|(.., share)| *share > 0).map(|(_, person, share)| (person, share)).collect()
    }

    pub(super) fn fill(self, engine: &Engine, crew: &Arc<Crew>, runs: Vec<Run>) {
        for run in runs {
            let claim = (&*run.id, run.epoch);
            let slot = self.slots.state.lock().take(engine, Arc::clone(crew), claim, &run.root_id, &run.requester);
            slot.work_on(run);
        }
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        self.slots.state.lock().promised = 0;
    }
}

impl Slot {
    pub(super) fn node(&self) -> i64 {
        self.crew.node
    }

    /// Starts the worker, once the claim is committed.
    pub(super) fn work_on(self, run: Run) {
        self.crew.runtime.clone().spawn(async move {
            worker::work(&self.engine, run, self.stop.clone(), self.crew.shutdown.clone()).await;
            drop(self);
        });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.engine.0.slots.state.lock();
        state.taken.remove(&self.key);
        if state.has_backlog {
            drop(state);
            self.engine.look_for_work();
        }
    }
}
