//! The HTTP API, as a user's program calls it.

use std::{pin::Pin, sync::LazyLock};

use futures::{Stream, StreamExt};
use reqwest::{Method, RequestBuilder, Response, header::HeaderMap};
use serde_json::{Value, json};
use sse_stream::SseStream;

use crate::{server::PASSWORD, wait::PATIENCE};

/// A caller of one app on one server.
#[derive(Clone)]
pub struct Client {
    url: String,
    app: String,
    headers: Vec<(&'static str, String)>,
}

/// A response, read to its end.
#[derive(Debug)]
pub struct Answer {
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body as JSON, or as a string if it is not JSON.
    pub body: Value,
}

/// A stream of server-sent events.
pub struct Events {
    /// The run's id, for a chat.
    pub run_id: String,
    /// The thread's id, for a chat.
    pub thread_id: String,
    /// Every event so far.
    pub seen: Vec<Value>,
    stream: Pin<Box<dyn Stream<Item = Value> + Send>>,
}

/// A client that keeps no connection, since the server at the other end may have been killed.
pub fn http() -> &'static reqwest::Client {
    static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let builder = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([]);
        builder.redirect(reqwest::redirect::Policy::none()).build().expect("a client")
    });
    &HTTP
}

impl Client {
    /// Not signed in, at the root app.
    pub fn new(url: &str) -> Self {
        Self { url: url.into(), app: String::new(), headers: Vec::new() }
    }

    /// The same caller, at another app.
    pub fn in_app(&self, id: &str) -> Self {
        Self { app: format!("/{id}"), ..self.clone() }
    }

    /// The same caller, at another node.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    /// The same caller, with one more header.
    pub fn with_header(&self, name: &'static str, value: impl Into<String>) -> Self {
        Self { headers: [self.headers.clone(), vec![(name, value.into())]].concat(), ..self.clone() }
    }

    /// Registers, and keeps the session's cookie.
    pub async fn register(&self, email: &str, token: &str) -> Self {
        let answer = self.post("/auth/register", json!({"email": email, "password": PASSWORD, "token": token})).await;
        self.with_header("cookie", answer.cookie())
    }

    /// A request to a path below `/_agent-native`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = http().request(method, format!("{}{}/_agent-native{path}", self.url, self.app));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    /// GET.
    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    /// POST with JSON.
    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body)).await
    }

    /// Calls an action.
    pub async fn action(&self, name: &str, input: Value) -> Answer {
        self.post(&format!("/actions/{name}"), input).await
    }

    /// Sends a message in a new thread.
    pub async fn say(&self, message: &str) -> Events {
        self.chat(json!({"message": message})).await
    }

    /// Posts this body to the chat.
    pub async fn chat(&self, body: Value) -> Events {
        Events::of(self.request(Method::POST, "/agent-chat").json(&body)).await
    }

    /// Follows a run from a position.
    pub async fn watch(&self, run_id: &str, after: i64) -> Events {
        let events = Events::of(self.request(Method::GET, &format!("/agent-chat/runs/{run_id}/events?after={after}")));
        Events { run_id: run_id.into(), ..events.await }
    }
}

impl Answer {
    /// Sends a request.
    pub async fn to(request: RequestBuilder) -> Self {
        Self::of(request.timeout(PATIENCE).send().await.expect("the server answers")).await
    }

    async fn of(response: Response) -> Self {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.expect("a whole body");
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    /// The body of an answer that must be a 200.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    /// Asserts that this is an error with `status`, whose message holds `words`.
    #[track_caller]
    pub fn assert_error(&self, status: u16, words: &str) {
        let fits = self.status == status && self.body["error"].as_str().is_some_and(|error| error.contains(words));
        assert!(fits, "expected {status} with {words:?}, and got {} {}", self.status, self.body);
    }

    /// The cookie that it sets, as a request sends it back.
    #[track_caller]
    pub fn cookie(&self) -> String {
        let header =
            self.headers.get("set-cookie").unwrap_or_else(|| panic!("no cookie: {} {}", self.status, self.body));
        header.to_str().expect("ASCII").split(';').next().expect("a value").into()
    }
}

impl Events {
    /// Opens a stream.
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.expect("the server answers");
        if response.status() != 200 {
            panic!("no stream: {:?}", Answer::of(response).await);
        }
        let header =
            |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().into();
        let (run_id, thread_id): (String, _) = (header("x-run-id"), header("x-thread-id"));
        let events = SseStream::from_bytes_stream(response.bytes_stream());
        let events = events.take_while(|event| std::future::ready(event.is_ok()));
        let stream = events.filter_map(async |event| Some(serde_json::from_str(&event.ok()?.data?).expect("JSON")));
        Self { thread_id, ..Self::from_stream(&run_id, stream) }
    }

    /// Events that come some other way than by HTTP.
    pub fn from_stream(run_id: &str, stream: impl Stream<Item = Value> + Send + 'static) -> Self {
        Self { run_id: run_id.into(), thread_id: String::new(), seen: Vec::new(), stream: Box::pin(stream.fuse()) }
    }

    /// The next event, or `None` once the stream has ended or been cut.
    pub async fn next(&mut self) -> Option<Value> {
        let event = tokio::time::timeout(PATIENCE, self.stream.next()).await;
        let event = event.unwrap_or_else(|_| panic!("the stream went silent after {:#?}", self.seen))?;
        self.seen.push(event.clone());
        Some(event)
    }

    /// Reads on to the next event of this type.
    pub async fn until(&mut self, kind: &str) -> Value {
        while let Some(event) = self.next().await {
            if event["type"] == kind {
                return event;
            }
        }
        panic!("the stream ended with no {kind}: {:#?}", self.seen)
    }

    /// Reads on to `done`.
    pub async fn finished(mut self) -> Self {
        self.until("done").await;
        self
    }

    /// The text so far, without what was cleared.
    pub fn text(&self) -> String {
        let (mut text, mut settled) = (String::new(), 0);
        for event in &self.seen {
            match event["type"].as_str() {
                Some("text") => text.push_str(event["text"].as_str().expect("text")),
                Some("clear") => text.truncate(settled),
                _ => settled = text.len(),
            }
        }
        text
    }

    /// The events of this type so far.
    pub fn of_type(&self, kind: &str) -> Vec<&Value> {
        self.seen.iter().filter(|event| event["type"] == kind).collect()
    }

    /// The position to reconnect from.
    pub fn last_seq(&self) -> i64 {
        self.seen.last().and_then(|event| event["seq"].as_i64()).unwrap_or(0)
    }
}
