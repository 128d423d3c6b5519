//! The one stream that tells a browser tab what has changed. It carries no data: the tab reads that with its own rights.

use std::{collections::HashSet, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Change, Engine, Result};
use switchboard_store::sql;
use tokio::sync::broadcast::{Receiver, error::TryRecvError};

use super::screen::Tab;

/// However fast things change, a tab hears of it at most this often.
const PACE: Duration = Duration::from_millis(100);

/// One event of `GET /events`.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum TabEvent {
    /// Always first. Anything may have changed before it.
    Ready {
        /// Who is signed in.
        person_id: String,
        /// Whether they can decide what is for an admin to decide.
        is_admin: bool,
        /// Whether `/transcribe-voice` is set up.
        transcription: bool,
        /// The programs that the terminal can run, if it is open to this person.
        terminal: Option<Vec<String>>,
    },
    /// Someone completed a write.
    Changed,
    /// One of the person's recent threads has changed, or is gone.
    Thread {
        /// Its id.
        id: String,
    },
    /// The agent wants this tab to open a page.
    Navigate {
        /// A path of the tab's own site.
        path: String,
    },
}

/// What a tab shows of a thread that it is not streaming.
#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Glance {
    id: String,
    title: String,
    turns: i64,
    unfinished: i64,
    open_questions: i64,
}

/// Watches for one tab.
pub struct TabEvents {
    engine: Engine,
    app: String,
    tab: Tab,
    writes: Receiver<Change>,
    activity: Receiver<Arc<str>>,
    threads: HashSet<Glance>,
    is_new: bool,
}

impl TabEvents {
    /// Whatever commits after this returns will be reported.
    pub async fn open(engine: &Engine, app: &str, tab: Tab) -> Result<Self> {
        let mut events = Self {
            engine: engine.clone(),
            app: app.into(),
            tab,
            writes: engine.changes(),
            activity: engine.activity(),
            threads: HashSet::new(),
            is_new: true,
        };
        events.threads = events.glance().await?;
        Ok(events)
    }

    /// Waits for a sign of change, and returns what it came to, which may be nothing. After `patience` it returns anyway.
    pub async fn next(&mut self, patience: Duration) -> Result<Vec<TabEvent>> {
        let (mut written, mut active) = (false, std::mem::take(&mut self.is_new));
        if !active {
            tokio::time::sleep(PACE).await;
            let person = self.tab.person.as_str();
            let own_activity = async { while self.activity.recv().await.is_ok_and(|id| *id != *person) {} };
            tokio::select! {
                _ = self.writes.recv() => written = true,
                () = own_activity => active = true,
                // Another node's signal may have been lost.
                () = tokio::time::sleep(patience) => active = self.engine.store().is_shared(),
            }
        }
        written |= drain(&mut self.writes, |_| true);
        active |= drain(&mut self.activity, |id| **id == *self.tab.person);

        let mut events = Vec::from_iter(written.then_some(TabEvent::Changed));
        if active {
            let threads = self.glance().await?;
            let changed: HashSet<_> = threads.symmetric_difference(&self.threads).map(|it| it.id.clone()).collect();
            events.extend(changed.into_iter().map(|id| TabEvent::Thread { id }));
            self.threads = threads;
            events.extend(self.tab.take_navigation(self.engine.store()).await?.map(|path| TabEvent::Navigate { path }));
        }
        Ok(events)
    }

    async fn glance(&self) -> Result<HashSet<Glance>> {
        let query = "SELECT id, title, turns,
                         (SELECT COUNT(*) FROM runs WHERE thread_id = t.id AND finished_at IS NULL AND parent_id IS NULL),
                         (SELECT COUNT(*) FROM questions WHERE thread_id = t.id AND answer IS NULL)
                     FROM threads t WHERE owner = $1 AND app = $2 ORDER BY updated_at DESC, id DESC LIMIT 30";
        Ok(sql!(query, self.tab.person, self.app).all(self.engine.store()).await?.into_iter().collect())
    }
}

/// Empties `receiver`, and says whether anything in it mattered. What was missed might have.
fn drain<T: Clone>(receiver: &mut Receiver<T>, matters: impl Fn(&T) -> bool) -> bool {
    let mut found = false;
    loop {
        match receiver.try_recv() {
            Ok(item) => found |= matters(&item),
            Err(TryRecvError::Lagged(_)) => found = true,
            Err(_) => return found,
        }
    }
}
