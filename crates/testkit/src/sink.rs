//! An outside service that counts what it is sent.

use std::sync::Arc;

use axum::{Json, Router, http::StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// Takes JSON by POST on a loopback port, records it, and only then answers.
pub struct Sink {
    url: String,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    received: watch::Sender<Vec<Value>>,
    is_held: watch::Sender<bool>,
    statuses: Mutex<Vec<u16>>,
}

impl Sink {
    /// Starts one that answers `{"id": N}` at once.
    pub async fn start() -> Self {
        let shared = Arc::new(Shared {
            received: Default::default(),
            is_held: Default::default(),
            statuses: Default::default(),
        });
        let state = Arc::clone(&shared);
        let routes = Router::new().fallback(async move |Json(body): Json<Value>| {
            let status = state.statuses.lock().pop().unwrap_or(200);
            let status = StatusCode::from_u16(status).expect("a status");
            if !status.is_client_error() {
                state.received.send_modify(|received| received.push(body));
            }
            let id = state.received.borrow().len();
            let _ = state.is_held.subscribe().wait_for(|is_held| !is_held).await;
            (status, Json(json!({"id": id})))
        });
        let (listener, url) = crate::bind().await;
        let server = tokio::spawn(async { axum::serve(listener, routes).await.expect("a listener") });
        Self { url, shared, _server: AbortOnDropHandle::new(server) }
    }

    /// Its address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Everything that has taken effect, oldest first.
    pub fn received(&self) -> Vec<Value> {
        self.shared.received.borrow().clone()
    }

    /// Waits until `count` requests have taken effect.
    pub async fn wait_for(&self, count: usize) {
        let mut received = self.shared.received.subscribe();
        let arrived = tokio::time::timeout(crate::wait::PATIENCE, received.wait_for(|all| all.len() >= count)).await;
        assert!(arrived.is_ok(), "the sink did not get {count} requests");
    }

    /// While held, a request takes effect and gets no answer.
    pub fn hold(&self, is_held: bool) {
        self.shared.is_held.send_replace(is_held);
    }

    /// Answers one more request with `status`. After a 4xx it has had no effect, and after a 5xx it has.
    pub fn answer_next_with(&self, status: u16) {
        self.shared.statuses.lock().insert(0, status);
    }
}
