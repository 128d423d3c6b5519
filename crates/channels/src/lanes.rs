//! Works a queue in order within each lane, and in parallel across lanes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::FutureExt;
use parking_lot::Mutex;
use switchboard_engine::{Busy, Duty, Result};
use tokio::{
    sync::{Notify, Semaphore},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

/// Steps in flight at once.
const CONCURRENCY: usize = 128;
/// How often to look for rows that another node left, and how long overdue they must be.
const SWEEP: Duration = Duration::from_secs(2);

/// A table of rows in lanes.
pub(crate) trait Queue: Send + Sync + 'static {
    /// The lanes with a row that has been due for this many milliseconds, or with any open row.
    fn lanes(&self, overdue: Option<i64>) -> impl Future<Output = Result<Vec<String>>> + Send;

    /// Works on a lane's first row. Returns how long to wait before the next step, or `None` if the lane is empty.
    fn step(&self, lane: &str) -> impl Future<Output = Result<Option<Duration>>> + Send;
}

/// The lanes that have news.
#[derive(Clone)]
pub(crate) struct Lanes(Arc<Shared>);

struct Shared {
    duty: Duty,
    news: Mutex<News>,
    has_news: Notify,
}

#[derive(Default)]
struct News {
    lanes: HashMap<String, Busy>,
    /// Every lane is to be looked at.
    all: Option<Busy>,
}

impl Lanes {
    pub(crate) fn new(duty: Duty) -> Self {
        Self(Arc::new(Shared { duty, news: Mutex::default(), has_news: Notify::new() }))
    }

    pub(crate) fn wake(&self, lane: String) {
        self.0.news.lock().lanes.extend(self.0.duty.take_on().map(|busy| (lane, busy)));
        self.0.has_news.notify_one();
    }

    pub(crate) fn wake_all(&self) {
        self.0.news.lock().all = self.0.duty.take_on();
        self.0.has_news.notify_one();
    }

    /// Gives each lane that has rows one task, until `shutdown`. Steps in flight then finish.
    pub(crate) async fn work(self, queue: impl Queue, shutdown: CancellationToken) {
        let crew = Arc::new(Crew { queue, permits: Semaphore::new(CONCURRENCY), duty: self.0.duty.clone(), shutdown });
        let (mut tasks, mut active) = (JoinSet::new(), HashMap::<String, (Arc<Notify>, Busy)>::new());
        let (mut sweeps, mut overdue) = (tokio::time::interval(SWEEP), None);
        sweeps.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let mut woken = HashMap::new();
            tokio::select! {
                () = crew.shutdown.cancelled() => break,
                () = self.0.has_news.notified() => {
                    let News { lanes, all } = std::mem::take(&mut *self.0.news.lock());
                    woken = lanes;
                    if all.is_some() {
                        self.sweep(&crew.queue, None).await;
                    }
                }
                Some(Ok(lane)) = tasks.join_next(), if !tasks.is_empty() => {
                    // News may have come just after its last look.
                    let has_news = active.remove(&lane).filter(|(news, _)| news.notified().now_or_never().is_some());
                    woken.extend(has_news.map(|(_, busy)| (lane, busy)));
                }
                _ = sweeps.tick() => if crew.duty.is_on() && self.sweep(&crew.queue, overdue).await {
                    overdue = Some(SWEEP.as_millis() as i64);
                },
            }
            for (lane, busy) in woken {
                if let Some((news, _)) = active.get(&lane) {
                    news.notify_one();
                    continue;
                }
                let news = Arc::new(Notify::new());
                active.insert(lane.clone(), (Arc::clone(&news), busy));
                tasks.spawn(Arc::clone(&crew).drain(lane, news));
            }
        }
        while tasks.join_next().await.is_some() {}
    }

    /// Wakes the lanes that the table has rows in, and returns whether it could be read.
    async fn sweep(&self, queue: &impl Queue, overdue: Option<i64>) -> bool {
        let lanes = queue.lanes(overdue).await;
        let lanes = lanes.inspect_err(|error| tracing::warn!(%error, "cannot look for waiting messages"));
        lanes.map(|lanes| lanes.into_iter().for_each(|lane| self.wake(lane))).is_ok()
    }
}

/// What the lanes' tasks share.
struct Crew<Q> {
    queue: Q,
    permits: Semaphore,
    duty: Duty,
    shutdown: CancellationToken,
}

impl<Q: Queue> Crew<Q> {
    async fn drain(self: Arc<Self>, lane: String, news: Arc<Notify>) -> String {
        while let Some(permit) = self.shutdown.run_until_cancelled(self.permits.acquire()).await
            && self.duty.take_on().is_some()
        {
            let step = std::panic::AssertUnwindSafe(self.queue.step(&lane)).catch_unwind().await;
            drop(permit);
            let wait = match step {
                Ok(Ok(Some(Duration::ZERO))) => continue,
                Ok(Ok(Some(wait))) if self.duty.can_wait(wait) => wait,
                Ok(Ok(_)) | Err(_) => break,
                Ok(Err(error)) => {
                    tracing::warn!(%error, lane, "cannot work on a message; trying again");
                    Duration::from_secs(1)
                }
            };
            tokio::select! {
                () = self.shutdown.cancelled() => {}
                () = self.duty.ended() => {}
                _ = tokio::time::timeout(wait, news.notified()) => {}
            }
        }
        lane
    }
}
