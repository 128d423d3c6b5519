//! A scripted model server that speaks every provider's wire format and refuses what the real APIs refuse.
//!
//! ```no_run
//! # use switchboard_testkit::model::{FakeModel, Reply};
//! # async fn example() {
//! let model = FakeModel::start(|request| match request.last_results().first() {
//!     None => Reply::call("add-note", serde_json::json!({ "text": request.last_user_text() })),
//!     Some(result) => Reply::text(format!("Saved as {}", result.json()["id"])),
//! })
//! .await;
//! std::process::Command::new("notes").arg("serve").envs(model.env());
//! # }
//! ```

mod gate;
mod playback;
mod reply;
mod request;
mod rules;
mod server;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::serve::ListenerExt;
pub use gate::Gate;
use parking_lot::Mutex;
pub use reply::Reply;
pub use request::{Call, Message, Part, Request, Role, Tool, ToolResult};
use server::Server;
use tokio::sync::oneshot;
pub use wire::Wire;

/// A model server on a loopback port. It stops listening when dropped.
pub struct FakeModel {
    url: String,
    server: Arc<Server>,
    _shutdown: oneshot::Sender<()>,
}

impl FakeModel {
    /// The model that [`Self::env`] names, and the one that the fake Ollama has installed.
    pub const MODEL: &str = "fake-model";

    /// Answers each request with `respond`. A function of the request alone gives the same answer after a restart.
    pub async fn start(respond: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (listener, url) = crate::bind().await;
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let server = Arc::new(Server::new(Box::new(respond)));
        let (shutdown, dropped) = oneshot::channel();
        let serving = axum::serve(listener, server.clone().router());
        tokio::spawn(serving.with_graceful_shutdown(async { _ = dropped.await }).into_future());
        Self { url, server, _shutdown: shutdown }
    }

    /// Gives these replies in order. A request after the last one is refused.
    pub async fn script(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        Self::start(move |_| replies.lock().pop_front().unwrap_or_else(|| Reply::reject("the script has run out")))
            .await
    }

    /// Stops keeping requests, so that a benchmark runs in constant memory. Refusals are still kept.
    pub fn without_recording(self) -> Self {
        self.server.recording.store(false, Ordering::Relaxed);
        self
    }

    /// Its address, as `http://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The settings that point a server here, over Anthropic's format, which is the strictest.
    pub fn env(&self) -> Vec<(String, String)> {
        self.env_for(Wire::Anthropic)
    }

    /// The settings that point a server here, over the given format.
    pub fn env_for(&self, wire: Wire) -> Vec<(String, String)> {
        let (url, v1, key) = (self.url(), &*format!("{}/v1", self.url), wire.key().unwrap_or_default());
        let (provider, settings): (_, &[_]) = match wire {
            Wire::Anthropic => ("anthropic", &[("ANTHROPIC_API_KEY", key), ("ANTHROPIC_BASE_URL", url)]),
            Wire::Responses => {
                ("openai", &[("OPENAI_API_KEY", key), ("OPENAI_BASE_URL", v1), ("OPENAI_API", "responses")])
            }
            Wire::ChatCompletions => ("openai", &[("OPENAI_API_KEY", key), ("OPENAI_BASE_URL", v1)]),
            Wire::Gemini => ("gemini", &[("GEMINI_API_KEY", key), ("GEMINI_BASE_URL", url)]),
            Wire::Ollama => ("ollama", &[]),
        };
        // Clients tell from a Gemini model's name that it wants signatures.
        let model = format!("{provider}/{}{}", if wire == Wire::Gemini { "gemini-3-" } else { "" }, Self::MODEL);
        let common = [("AGENT_MODEL", &*model), ("OLLAMA_HOST", url)];
        common.iter().chain(settings).map(|&(name, value)| (name.into(), value.into())).collect()
    }

    /// Every request that passed the checks, oldest first.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.server.requests.borrow().clone()
    }

    /// Waits until `count` requests have been recorded, and returns all so far.
    pub async fn wait_for_requests(&self, count: usize) -> Vec<Arc<Request>> {
        let mut requests = self.server.requests.subscribe();
        requests.wait_for(|requests| requests.len() >= count).await.expect("the server outlives this call").clone()
    }

    /// Why each refused request was refused. Scripted errors are not among them.
    pub fn refusals(&self) -> Vec<String> {
        self.server.refusals.lock().clone()
    }
}
