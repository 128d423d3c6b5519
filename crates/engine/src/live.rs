//! Watching a run. Viewers read the ledger and the text that is still streaming, so a slow one holds up nothing.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use switchboard_store::sql;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use crate::{
    ChatEvent, Engine, Error, Person, Result,
    cluster::{self, Peers, Signal},
    fold::transcript::Transcript,
    ledger::{self, Event, Record},
    queue::submit::Submitted,
    takes_part_in,
};

/// How often to look for commits by other nodes, in case a signal was lost.
const POLL: Duration = Duration::from_secs(1);

/// A viewer gets streaming text at most once a frame of its screen. What comes sooner waits, and shares a write.
const FRAME: Duration = Duration::from_millis(16);

/// The feed of each root that a worker or a viewer in this process holds.
#[derive(Clone)]
pub(crate) struct Live {
    feeds: Arc<Mutex<HashMap<String, Weak<Feed>>>>,
    peers: Peers,
}

pub(crate) struct Feed {
    live: Live,
    root_id: String,
    head: watch::Sender<Head>,
    has_advanced: Notify,
}

#[derive(Default)]
struct Head {
    commits: u64,
    /// The response so far, and the position that it follows.
    text: String,
    start: i64,
    /// Whether a worker here is streaming that response, and whether a viewer on another node wants the root's text.
    is_ours: bool,
    is_relayed: bool,
}

impl Head {
    fn move_to(&mut self, start: i64) {
        if start > self.start {
            (self.start, self.text, self.is_ours) = (start, String::new(), false);
        }
    }
}

impl Live {
    pub(crate) fn new(peers: Peers) -> Self {
        Self { feeds: Arc::default(), peers }
    }

    pub(crate) fn feed(&self, root_id: &str) -> Arc<Feed> {
        let mut feeds = self.feeds.lock();
        feeds.get(root_id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (head, has_advanced) = Default::default();
            let feed = Arc::new(Feed { live: self.clone(), root_id: root_id.into(), head, has_advanced });
            feeds.insert(root_id.into(), Arc::downgrade(&feed));
            feed
        })
    }

    pub(crate) fn if_held(&self, root_id: &str, act: impl FnOnce(&Feed)) {
        let feed = self.feeds.lock().get(root_id).and_then(Weak::upgrade);
        feed.as_deref().map(act);
    }
}

impl Feed {
    /// Adds to the response that follows the position `start`. A worker that has lost its run is behind, and is ignored.
    pub(crate) fn stream(&self, start: i64, piece: &str) {
        self.head.send_if_modified(|head| {
            head.move_to(start);
            if start == head.start {
                head.is_ours = true;
                head.text.push_str(piece);
                self.send_on(head, head.text.len() - piece.len());
            }
            start == head.start
        });
    }

    /// Says that a commit here has brought the ledger to the position `last`.
    pub(crate) fn committed(&self, last: i64) {
        self.advance(last);
        self.live.peers.tell(|| Signal::Committed { root: self.root_id.clone(), last });
    }

    /// The same, of a commit on any node.
    pub(crate) fn advance(&self, last: i64) {
        self.head.send_modify(|head| {
            head.commits += 1;
            head.move_to(last);
        });
        self.has_advanced.notify_waiters();
    }

    /// Sends the other nodes what their viewer lacks, and from now on each piece.
    pub(crate) fn relay(&self, start: i64, offset: usize) {
        self.head.send_if_modified(|head| {
            head.is_relayed = true;
            self.send_on(head, if start == head.start { head.text.floor_char_boundary(offset) } else { 0 });
            false
        });
    }

    /// Takes a piece that another node relayed, unless one before it was lost.
    pub(crate) fn splice(&self, start: i64, offset: usize, piece: &str) {
        self.head.send_if_modified(|head| {
            // Text that follows a later position is also word of a commit.
            head.commits += u64::from(start > head.start);
            head.move_to(start);
            let fits = start == head.start && !head.is_ours;
            let unseen = head.text.len().checked_sub(offset).and_then(|seen| piece.get(seen..)).filter(|_| fits);
            head.text.push_str(unseen.unwrap_or_default());
            fits
        });
    }

    fn send_on(&self, head: &Head, mut offset: usize) {
        while head.is_ours && head.is_relayed && offset < head.text.len() {
            let end = head.text.floor_char_boundary(offset + cluster::TEXT_BYTES);
            let (root, text) = (self.root_id.clone(), head.text[offset..end].into());
            self.live.peers.tell(|| Signal::Text { root, start: head.start, offset, text });
            offset = end;
        }
    }

    fn ask_for_text(&self) {
        let head = self.head.borrow();
        if !head.is_ours {
            let (start, offset) = (head.start, head.text.len());
            self.live.peers.tell(|| Signal::Watch { root: self.root_id.clone(), start, offset });
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let mut feeds = self.live.feeds.lock();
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
    next_poll: Instant,
    is_closing: bool,
}

impl Follower {
    pub(crate) fn new(engine: &Engine, root_id: &str) -> Self {
        let feed = engine.0.live.feed(root_id);
        let (head, next_poll) = (feed.head.subscribe(), Instant::now() + POLL);
        Self { engine: engine.clone(), head, feed, last: 0, commits: None, next_poll, is_closing: false }
    }

    pub(crate) async fn read(&mut self) -> Result<Vec<Record>> {
        let commits = Some(self.head.borrow_and_update().commits);
        if commits == self.commits {
            return Ok(Vec::new());
        }
        let records = ledger::read(self.engine.store(), &self.feed.root_id, self.last).await?;
        self.last = records.last().map_or(self.last, |record| record.seq);
        (self.commits, self.next_poll) = (commits, Instant::now() + POLL);
        Ok(records)
    }

    /// Lets text gather until `time`, unless there is a commit to read.
    async fn rest_until(&self, time: Instant) {
        let advanced = self.feed.has_advanced.notified();
        if Some(self.head.borrow().commits) == self.commits && Instant::now() < time {
            let _ = tokio::time::timeout_at(time, advanced).await;
        }
    }

    /// Waits until there may be more. After the server has closed it allows one last read, then returns false.
    pub(crate) async fn changed(&mut self) -> bool {
        tokio::select! {
            biased;
            _ = self.head.changed() => {}
            () = self.engine.closed() => return !std::mem::replace(&mut self.is_closing, true),
            () = tokio::time::sleep_until(self.next_poll), if self.engine.store().is_shared() => self.commits = None,
        }
        true
    }
}

/// A run's chat events, from some position until `done`.
pub struct Viewer {
    follower: Follower,
    transcript: Transcript,
    next_frame: Instant,
    has_ended: bool,
}

impl Viewer {
    /// The next events, never none. Ends after `done`, or before it if the server is stopping. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Vec<ChatEvent>>> {
        while !self.has_ended {
            if self.has_unseen_text() {
                self.follower.rest_until(self.next_frame).await;
            }
            let mut events = self.committed().await?;
            if let Some(text) = self.streaming_text() {
                self.next_frame = Instant::now() + FRAME;
                events.push(text);
            }
            if !events.is_empty() {
                return Ok(Some(events));
            }
            self.has_ended = self.has_ended || !self.follower.changed().await;
        }
        Ok(None)
    }

    /// The next events that are already in the ledger, without waiting for any.
    pub async fn committed(&mut self) -> Result<Vec<ChatEvent>> {
        let (mut events, commits) = (Vec::new(), self.follower.commits);
        for record in self.follower.read().await? {
            self.has_ended |= record.is_root() && matches!(record.event, Event::Ended(_));
            events.extend(self.transcript.push(record));
        }
        if commits != self.follower.commits && !self.has_ended {
            self.follower.feed.ask_for_text();
        }
        Ok(events)
    }

    fn has_unseen_text(&self) -> bool {
        let head = self.follower.head.borrow();
        head.start + head.text.len() as i64 > self.transcript.seen
    }

    fn streaming_text(&mut self) -> Option<ChatEvent> {
        let head = self.follower.head.borrow();
        (head.start == self.follower.last).then(|| self.transcript.text(head.start, &head.text))?
    }
}

impl Engine {
    /// Watches a run from the position `after`, if the person made it or can read it in its thread.
    pub async fn watch(&self, person: &Person, run_id: &str, after: i64) -> Result<Viewer> {
        let query = concat!(
            "SELECT r.id FROM runs r LEFT JOIN threads t ON t.id = r.thread_id
             WHERE r.id = $1 AND r.parent_id IS NULL AND (r.requester = $2 OR r.audience = 'shared' AND ",
            takes_part_in!("t", "$2"),
            ")"
        );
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
        let (follower, transcript) = (Follower::new(self, root_id), Transcript::after(after));
        Viewer { follower, transcript, next_frame: Instant::now(), has_ended: false }
    }
}
