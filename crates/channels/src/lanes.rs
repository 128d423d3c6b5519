//! Works a queue in order within each lane, and in parallel across lanes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::FutureExt;
use parking_lot::Mutex;
use switchboard_engine::Result;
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
#[derive(Clone, Default)]
pub(crate) struct Lanes(Arc<(Mutex<HashSet<String>>, Notify)>);

impl Lanes {
    pub(crate) fn wake(&self, lane: String) {
        self.0.0.lock().insert(lane);
        self.0.1.notify_one();
    }

    /// Gives each lane that has rows one task, until `shutdown`. Steps in flight then finish.
    pub(crate) async fn work(self, queue: impl Queue, shutdown: CancellationToken) {
        let (queue, permits) = (Arc::new(queue), Arc::new(Semaphore::new(CONCURRENCY)));
        let (mut tasks, mut active) = (JoinSet::new(), HashMap::<String, Arc<Notify>>::new());
        let (mut sweeps, mut overdue) = (tokio::time::interval(SWEEP), None);
        sweeps.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let mut woken = Vec::new();
            tokio::select! {
                () = shutdown.cancelled() => break,
                () = self.0.1.notified() => woken.extend(self.0.0.lock().drain()),
                Some(Ok(lane)) = tasks.join_next(), if !tasks.is_empty() => {
                    // News may have come just after its last look.
                    let has_news = active.remove(&lane).is_some_and(|news| news.notified().now_or_never().is_some());
                    woken.extend(has_news.then_some(lane));
                }
                _ = sweeps.tick() => match queue.lanes(overdue).await {
                    Ok(lanes) => (woken, overdue) = (lanes, Some(SWEEP.as_millis() as i64)),
                    Err(error) => tracing::warn!(%error, "cannot look for waiting messages"),
                },
            }
            for lane in woken {
                if let Some(news) = active.get(&lane) {
                    news.notify_one();
                    continue;
                }
                let news = Arc::clone(active.entry(lane.clone()).or_default());
                tasks.spawn(drain(Arc::clone(&queue), lane, news, Arc::clone(&permits), shutdown.clone()));
            }
        }
        while tasks.join_next().await.is_some() {}
    }
}

async fn drain(
    queue: Arc<impl Queue>,
    lane: String,
    news: Arc<Notify>,
    permits: Arc<Semaphore>,
    shutdown: CancellationToken,
) -> String {
    while let Some(permit) = shutdown.run_until_cancelled(permits.acquire()).await {
        let step = std::panic::AssertUnwindSafe(queue.step(&lane)).catch_unwind().await;
        drop(permit);
        let wait = match step {
            Ok(Ok(None)) | Err(_) => break,
            Ok(Ok(Some(Duration::ZERO))) => continue,
            Ok(Ok(Some(wait))) => wait,
            Ok(Err(error)) => {
                tracing::warn!(%error, lane, "cannot work on a message; trying again");
                Duration::from_secs(1)
            }
        };
        shutdown.run_until_cancelled(tokio::time::timeout(wait, news.notified())).await;
    }
    lane
}
