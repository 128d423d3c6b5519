//! Watching a run. Viewers read the ledger and the text that is still streaming, so a slow one holds up nothing.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use switchboard_store::sql;
use tokio::sync::watch;

use crate::{
    ChatEvent, Engine, Error, Person, Result,
    fold::transcript::Transcript,
    ledger::{self, Event, Record},
    queue::submit::Submitted,
};

/// How often to look for commits by other nodes.
const POLL: Duration = Duration::from_millis(500);

/// The feed of each root that a worker or a viewer in this process holds.
#[derive(Default, Clone)]
pub(crate) struct Live(Arc<Mutex<HashMap<String, Weak<Feed>>>>);

pub(crate) struct Feed {
    live: Live,
    root_id: String,
    head: watch::Sender<Head>,
}

#[derive(Default)]
struct Head {
    commits: u64,
    /// The response so far, and the position that it follows.
    text: String,
    start: i64,
}

impl Live {
    pub(crate) fn feed(&self, root_id: &str) -> Arc<Feed> {
        let mut feeds = self.0.lock();
        feeds.get(root_id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let feed = Arc::new(Feed { live: self.clone(), root_id: root_id.into(), head: watch::Sender::default() });
            feeds.insert(root_id.into(), Arc::downgrade(&feed));
            feed
        })
    }
}

impl Feed {
    /// Adds to the response that follows the position `start`. A worker that has lost its run is behind, and is ignored.
    pub(crate) fn stream(&self, start: i64, piece: &str) {
        self.head.send_if_modified(|head| {
            if start > head.start {
                (head.start, head.text) = (start, String::new());
            }
            if start == head.start {
                head.text.push_str(piece);
            }
            start == head.start
        });
    }

    /// Says that the ledger now reaches the position `last`.
    pub(crate) fn committed(&self, last: i64) {
        self.head.send_modify(|head| *head = Head { commits: head.commits + 1, text: String::new(), start: last });
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let mut feeds = self.live.0.lock();
        if feeds.get(&self.root_id).is_some_and(|feed| feed.strong_count() == 0) {
            feeds.remove(&self.root_id);
        }
    }
}

/// Reads a root's ledger as it grows.
pub(crate) struct Follower {
    engine: Engine,
    feed: Arc<Feed>,
    head: watch::Receiver<Head>,
    /// The last position read, and the count of commits that it reflects.
    last: i64,
    commits: Option<u64>,
    is_closing: bool,
}

impl Follower {
    pub(crate) fn new(engine: &Engine, root_id: &str) -> Self {
        let feed = engine.0.live.feed(root_id);
        Self { engine: engine.clone(), head: feed.head.subscribe(), feed, last: 0, commits: None, is_closing: false }
    }

    pub(crate) async fn read(&mut self) -> Result<Vec<Record>> {
        let commits = Some(self.head.borrow_and_update().commits);
        if commits == self.commits {
            return Ok(Vec::new());
        }
        let records = ledger::read(self.engine.store(), &self.feed.root_id, self.last).await?;
        self.last = records.last().map_or(self.last, |record| record.seq);
        self.commits = commits;
        Ok(records)
    }

    /// Waits until there may be more. After the server has closed it allows one last read, then returns false.
    pub(crate) async fn changed(&mut self) -> bool {
        tokio::select! {
            biased;
            _ = self.head.changed() => {}
            () = self.engine.closed() => return !std::mem::replace(&mut self.is_closing, true),
            () = tokio::time::sleep(POLL), if self.engine.store().is_shared() => self.commits = None,
        }
        true
    }
}

/// A run's chat events, from some position until `done`.
pub struct Viewer {
    follower: Follower,
    transcript: Transcript,
    has_ended: bool,
}

impl Viewer {
    /// The next events, never none. Ends after `done`, or before it if the server is stopping. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Vec<ChatEvent>>> {
        while !self.has_ended {
            let mut events = self.committed().await?;
            events.extend(self.streaming_text());
            if !events.is_empty() {
                return Ok(Some(events));
            }
            self.has_ended = self.has_ended || !self.follower.changed().await;
        }
        Ok(None)
    }

    /// The next events that are already in the ledger, without waiting for any.
    pub async fn committed(&mut self) -> Result<Vec<ChatEvent>> {
        let mut events = Vec::new();
        for record in self.follower.read().await? {
            self.has_ended |= record.is_root() && matches!(record.event, Event::Ended(_));
            events.extend(self.transcript.push(record));
        }
        Ok(events)
    }

    fn streaming_text(&mut self) -> Option<ChatEvent> {
        let head = self.follower.head.borrow();
        (head.start == self.follower.last).then(|| self.transcript.text(head.start, &head.text))?
    }
}

impl Engine {
    /// Watches a run from the position `after`, if the person made it or can read it in its thread.
    pub async fn watch(&self, person: &Person, run_id: &str, after: i64) -> Result<Viewer> {
        let query = "SELECT r.id FROM runs r LEFT JOIN threads t ON t.id = r.thread_id
                     WHERE r.id = $1 AND r.parent_id IS NULL AND (r.requester = $2 OR r.audience = 'shared'
                       AND (t.owner = $2 OR EXISTS (SELECT 1 FROM thread_guests WHERE thread_id = t.id AND person = $2)))";
        match sql!(query, run_id, person.id).optional::<String>(self.store()).await? {
            Some(_) => Ok(self.viewer(run_id, after)),
            None => Err(Error::not_found(format!("you have no run {run_id:?}"))),
        }
    }

    /// Watches the run that a message led to.
    pub fn follow(&self, submitted: &Submitted) -> Viewer {
        self.viewer(&submitted.run_id, submitted.after)
    }

    fn viewer(&self, root_id: &str, after: i64) -> Viewer {
        Viewer { follower: Follower::new(self, root_id), transcript: Transcript::after(after), has_ended: false }
    }
}
