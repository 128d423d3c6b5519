//! What a fake platform was sent, and the faults that it is to show.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use crate::wait::{PATIENCE, eventually};

/// A message that the server sent.
#[derive(Debug, Clone, Default)]
pub struct Post {
    /// The platform's id for it.
    pub id: String,
    /// The channel, chat, number or address that it went to.
    pub chat: String,
    /// The thread or topic there.
    pub thread: Option<String>,
    /// Its text, in the platform's markup.
    pub text: String,
    /// The label and the value of each button.
    pub buttons: Vec<(String, String)>,
    /// It is still being streamed.
    pub is_draft: bool,
    /// The arguments that it was sent with.
    pub raw: Value,
}

/// One side of the recording of a post. The server has no answer yet at either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// Nobody can see the post.
    Before,
    /// It has arrived.
    After,
}

/// What can go wrong with a post.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// It is turned away for this many seconds. Another try in that time is a refusal.
    RateLimit(u64),
    /// It is turned away for good, in the platform's own way.
    Reject,
    /// The connection drops at this moment.
    Drop(Moment),
}

type Hook = Arc<dyn Fn(Moment, Post) -> BoxFuture<'static, bool> + Send + Sync>;

/// What a fake was sent.
#[derive(Default)]
pub struct Record {
    posts: watch::Sender<Vec<Post>>,
    calls: Mutex<Vec<(String, Value)>>,
    refusals: Mutex<Vec<String>>,
    faults: Mutex<VecDeque<Fault>>,
    limited_until: Mutex<HashMap<String, Instant>>,
    hook: Mutex<Option<Hook>>,
}

/// A post that is kept waiting.
pub struct Hold {
    reached: watch::Receiver<bool>,
    verdict: watch::Sender<Option<bool>>,
}

impl Record {
    /// Every post, oldest first.
    pub fn posts(&self) -> Vec<Post> {
        self.posts.borrow().clone()
    }

    /// The text of every post.
    pub fn texts(&self) -> Vec<String> {
        self.posts.borrow().iter().map(|post| post.text.clone()).collect()
    }

    /// The posts in one thread of a chat, or at its top level.
    pub fn posts_in(&self, chat: &str, thread: Option<&str>) -> Vec<Post> {
        self.posts
            .borrow()
            .iter()
            .filter(|post| post.chat == chat && post.thread.as_deref() == thread)
            .cloned()
            .collect()
    }

    /// Waits until there are `count` posts that are not drafts, and returns all posts.
    pub async fn wait_for_posts(&self, count: usize) -> Vec<Post> {
        self.wait_until(|posts| posts.iter().filter(|post| !post.is_draft).count() >= count).await
    }

    /// Waits for a post that holds `words` and is not a draft.
    pub async fn wait_for_text(&self, words: &str) -> Post {
        let fits = |post: &Post| !post.is_draft && post.text.contains(words);
        self.wait_until(|posts| posts.iter().any(fits)).await.into_iter().find(fits).expect("just seen")
    }

    /// Waits until the posts meet a condition, and returns them.
    pub async fn wait_until(&self, mut condition: impl FnMut(&[Post]) -> bool) -> Vec<Post> {
        let mut posts = self.posts.subscribe();
        let is_met = tokio::time::timeout(PATIENCE, posts.wait_for(|posts| condition(posts))).await.is_ok();
        assert!(is_met, "gave up waiting; the posts are {:#?}, and the refusals {:#?}", self.texts(), self.refusals());
        self.posts()
    }

    /// The arguments of each call of an API method.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.calls.lock().iter().filter(|(its, _)| its == method).map(|(_, arguments)| arguments.clone()).collect()
    }

    /// Waits for the call of `method` with this number, counted from 1, and returns its arguments.
    pub async fn wait_for_call(&self, method: &str, number: usize) -> Value {
        eventually(method, async || self.calls(method).into_iter().nth(number - 1)).await
    }

    /// Each rule of the platform that the server broke. Scripted faults are not among them.
    pub fn refusals(&self) -> Vec<String> {
        self.refusals.lock().clone()
    }

    /// Spoils one more post.
    pub fn fail_next(&self, fault: Fault) {
        self.faults.lock().push_back(fault);
    }

    /// Runs `hook` on both sides of the recording of every post. If it returns false, the connection drops there.
    pub fn on_post<F>(&self, hook: impl Fn(Moment, Post) -> F + Send + Sync + 'static)
    where
        F: Future<Output = bool> + Send + 'static,
    {
        *self.hook.lock() = Some(Arc::new(move |moment, post| hook(moment, post).boxed()));
    }

    /// Keeps the next post waiting at `moment`. It takes the place of any hook.
    pub fn hold_next(&self, moment: Moment) -> Hold {
        let ((arrival, reached), (verdict, decided)) = (watch::channel(false), watch::channel(None));
        let is_used = AtomicBool::new(false);
        self.on_post(move |now, _| {
            let is_held = now == moment && !is_used.swap(true, Ordering::Relaxed);
            let (arrival, mut decided) = (arrival.clone(), decided.clone());
            async move {
                if !is_held {
                    return true;
                }
                arrival.send_replace(true);
                decided.wait_for(Option::is_some).await.is_ok_and(|verdict| *verdict == Some(true))
            }
        });
        Hold { reached, verdict }
    }

    pub(super) fn note_call(&self, method: &str, arguments: &Value) {
        self.calls.lock().push((method.into(), arguments.clone()));
    }

    pub(super) fn refuse(&self, reason: impl Into<String>) {
        self.refusals.lock().push(reason.into());
    }

    /// Records a post that passed the platform's checks.
    pub(super) async fn take(&self, post: Post) -> Result<(), Fault> {
        self.admit(post, false).await
    }

    /// The same, in place of the post with its id if there is one.
    pub(super) async fn take_or_replace(&self, post: Post) -> Result<(), Fault> {
        self.admit(post, true).await
    }

    async fn admit(&self, post: Post, replaces: bool) -> Result<(), Fault> {
        if self.limited_until.lock().get(&post.chat).is_some_and(|until| Instant::now() < *until) {
            self.refuse("a post came before the rate limit had passed");
            return Err(Fault::RateLimit(1));
        }
        let (fault, hook) = (self.faults.lock().pop_front(), self.hook.lock().clone());
        if let Some(Fault::RateLimit(seconds)) = fault {
            self.limited_until.lock().insert(post.chat.clone(), Instant::now() + Duration::from_secs(seconds));
        }
        fault.filter(|fault| *fault != Fault::Drop(Moment::After)).map_or(Ok(()), Err)?;
        for moment in [Moment::Before, Moment::After] {
            if moment == Moment::After {
                self.edit(|posts| match posts.iter_mut().rfind(|earlier| replaces && earlier.id == post.id) {
                    Some(earlier) => *earlier = post.clone(),
                    None => posts.push(post.clone()),
                });
            }
            if let Some(hook) = &hook
                && !hook(moment, post.clone()).await
            {
                return Err(Fault::Drop(moment));
            }
        }
        fault.map_or(Ok(()), Err)
    }

    pub(super) fn post(&self, id: &str) -> Option<Post> {
        self.posts.borrow().iter().rfind(|post| post.id == id).cloned()
    }

    pub(super) fn edit(&self, change: impl FnOnce(&mut Vec<Post>)) {
        self.posts.send_modify(change);
    }
}

impl Hold {
    /// Waits until a post has come.
    pub async fn reached(&mut self) {
        let reached = tokio::time::timeout(PATIENCE, self.reached.wait_for(|is_reached| *is_reached)).await;
        assert!(reached.is_ok(), "no post came");
    }

    /// Lets it go on. Dropping the hold drops the connection instead.
    pub fn release(self) {
        self.verdict.send_replace(Some(true));
    }
}

impl Post {
    /// The value of the button with this label.
    #[track_caller]
    pub fn button(&self, label: &str) -> &str {
        let button = self.buttons.iter().find(|(its, _)| its == label);
        &button.unwrap_or_else(|| panic!("no button {label:?} among {:?}", self.buttons)).1
    }
}
