//! The routes: check a request, ask the script, and answer in the request's format.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, RawQuery, State};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::playback::Frames;
use super::reply::Failure;
use super::rules::{self, Checked};
use super::wire::{ApiError, ollama};
use super::{Reply, Request, Wire};

/// Anthropic's limit on a request.
const MAX_BODY_BYTES: usize = 32_000_000;

type Respond = Box<dyn Fn(&Request) -> Reply + Send + Sync>;

pub(super) struct Server {
    respond: Respond,
    pub recording: AtomicBool,
    pub requests: watch::Sender<Vec<Arc<Request>>>,
    pub refusals: Mutex<Vec<String>>,
}

impl Server {
    pub(super) fn new(respond: Respond) -> Self {
        Self { respond, recording: true.into(), requests: watch::Sender::default(), refusals: Mutex::default() }
    }

    pub(super) fn router(self: Arc<Self>) -> Router {
        let speak = |wire| {
            post(move |State(server): State<Arc<Self>>, headers: HeaderMap, body: Bytes| async move {
                server.answer(wire, None, headers, body).await
            })
        };
        Router::new()
            .route("/v1/messages", speak(Wire::Anthropic))
            .route("/v1/responses", speak(Wire::Responses))
            .route("/v1/chat/completions", speak(Wire::ChatCompletions))
            .route("/v1beta/models/{method}", post(gemini))
            .route("/api/chat", speak(Wire::Ollama))
            .route("/api/tags", get(ollama::tags))
            .route("/api/show", post(ollama::show))
            .fallback(not_found)
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .with_state(self)
    }

    async fn answer(&self, wire: Wire, model: Option<&str>, headers: HeaderMap, body: Bytes) -> Response {
        if let Err((status, reason)) = wire.authenticate(&headers) {
            return self.refuse(wire, status, reason);
        }
        let request = match read(wire, model, headers, &body) {
            Ok(request) => Arc::new(request),
            Err(reason) => return self.refuse(wire, StatusCode::BAD_REQUEST, reason),
        };
        if self.recording.load(Ordering::Relaxed) {
            self.requests.send_modify(|requests| requests.push(request.clone()));
        }
        let reply = catch_unwind(AssertUnwindSafe(|| (self.respond)(&request)))
            .unwrap_or_else(|_| Reply::reject("the script panicked"));
        if let Some(gate) = &reply.gate {
            gate.pass().await;
        }
        let mut response = match &reply.failure {
            Some(failure) => self.fail(wire, failure, &reply),
            None => stream(&request, &reply),
        };
        for (name, value) in reply.headers {
            response.headers_mut().insert(name, value.parse().expect("a valid header value"));
        }
        response
    }

    fn fail(&self, wire: Wire, failure: &Failure, reply: &Reply) -> Response {
        let (status, message) = match failure {
            Failure::Rejected(reason) => return self.refuse(wire, StatusCode::BAD_REQUEST, reason.clone()),
            Failure::Body(status, body) => return (*status, body.clone()).into_response(),
            Failure::Overflow => (StatusCode::BAD_REQUEST, wire.format().overflow),
            Failure::Status(status) => (*status, status.canonical_reason().unwrap_or("Overloaded")),
        };
        let body = (wire.format().error)(&ApiError { status, message, retry_after: reply.retry_after });
        let mut response = (status, Json(body)).into_response();
        // Gemini states the wait in its body.
        if let Some(wait) = reply.retry_after.filter(|_| wire != Wire::Gemini) {
            let milliseconds = wait.as_millis() as u64;
            response.headers_mut().insert(RETRY_AFTER, milliseconds.div_ceil(1000).into());
            if !milliseconds.is_multiple_of(1000) {
                response.headers_mut().insert("retry-after-ms", milliseconds.into());
            }
        }
        response
    }

    fn refuse(&self, wire: Wire, status: StatusCode, reason: String) -> Response {
        let body = (wire.format().error)(&ApiError { status, message: &reason, retry_after: None });
        self.refusals.lock().push(reason);
        (status, Json(body)).into_response()
    }
}

fn read(wire: Wire, model: Option<&str>, headers: HeaderMap, bytes: &[u8]) -> Checked<Request> {
    let body: Value = serde_json::from_slice(bytes).map_err(|error| format!("the body is not JSON: {error}"))?;
    let mut request = Request {
        wire,
        model: model.or(body["model"].as_str()).unwrap_or_default().into(),
        system: String::new(),
        tools: Vec::new(),
        messages: Vec::new(),
        headers,
        body: Value::Null,
        tokens: bytes.len() as u64 / 4,
    };
    (wire.format().read)(&body, &mut request)?;
    rules::check(&request)?;
    Ok(Request { body, ..request })
}

fn stream(request: &Request, reply: &Reply) -> Response {
    let format = request.wire.format();
    let mut frames = Frames::default();
    (format.write)(request, reply, &mut frames);
    ([(CONTENT_TYPE, format.content_type)], frames.play(reply, format.write_error)).into_response()
}

async fn gemini(
    State(server): State<Arc<Server>>,
    Path(method): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    match method.strip_suffix(":streamGenerateContent") {
        Some(model) if query.is_some_and(|query| query.split('&').any(|pair| pair == "alt=sse")) => {
            server.answer(Wire::Gemini, Some(model), headers, body).await
        }
        _ => server.refuse(Wire::Gemini, StatusCode::NOT_FOUND, "only streamGenerateContent?alt=sse is served".into()),
    }
}

async fn not_found(State(server): State<Arc<Server>>, uri: Uri) -> Response {
    let reason = format!("no such route: {}", uri.path());
    server.refusals.lock().push(reason.clone());
    (StatusCode::NOT_FOUND, Json(json!({ "error": { "message": reason } }))).into_response()
}
