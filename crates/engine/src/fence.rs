//! Keeps a process that was frozen from going on with an effect that another node has taken over meanwhile.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Engine, Outage, Result};

/// A gap this long between heartbeats of the runtime is a freeze.
const GAP: Duration = Duration::from_secs(1);

/// When the process was last seen running, and how many freezes it has come out of.
#[derive(Default)]
pub(crate) struct Pulse(Mutex<Option<(Instant, u64)>>);

impl Pulse {
    /// Nothing counts as a freeze until this runs. A SQLite file has one server, and needs none.
    pub(crate) async fn keep(&self) {
        *self.0.lock() = Some((Instant::now(), 0));
        loop {
            tokio::time::sleep(GAP / 4).await;
            self.freezes();
        }
    }

    fn freezes(&self) -> u64 {
        self.0.lock().as_mut().map_or(0, |(seen, freezes)| {
            *freezes += u64::from(std::mem::replace(seen, Instant::now()).elapsed() > GAP);
            *freezes
        })
    }
}

/// Notices any freeze after it was put up.
pub struct Fence {
    engine: Engine,
    freezes: u64,
}

impl Engine {
    /// Call it before the commit or the query that shows this node to hold some work.
    pub fn fence(&self) -> Fence {
        Fence { engine: self.clone(), freezes: self.0.pulse.freezes() }
    }
}

impl Fence {
    /// Runs `effect`. After a freeze it goes no further until `confirm` succeeds, and is dropped if that fails.
    pub async fn guard<T, C: Future<Output = Result<()>>>(
        mut self,
        confirm: impl Fn() -> C,
        effect: impl Future<Output = T>,
    ) -> Result<T> {
        let (mut effect, pulse) = (pin!(effect), &self.engine.0.pulse);
        loop {
            let until_frozen = poll_fn(|cx| match pulse.freezes() {
                same if same == self.freezes => effect.as_mut().poll(cx).map(Ok),
                more => Poll::Ready(Err(more)),
            });
            match until_frozen.await {
                Ok(done) => return Ok(done),
                Err(freezes) => self.freezes = freezes,
            }
            let mut outage = Outage::default();
            while let Err(error) = confirm().await {
                if !outage.wait_out(&error).await {
                    return Err(error);
                }
            }
        }
    }
}
