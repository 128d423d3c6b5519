//! Anthropic's Messages API, with no latency. A reply is rendered once, and sent as one HTTP chunk for each event.

use std::{
    convert::Infallible,
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use parking_lot::RwLock;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::Barrier;

use crate::calls::new_id;

/// What the standard turn says. Any message that names no script gets the standard one.
pub(crate) const MESSAGE: &str = "Note that we need milk";
pub(crate) static STANDARD_ANSWER: LazyLock<String> = LazyLock::new(|| "word ".repeat(200));

/// In a message, it is followed by a script's number.
const MARK: &str = "#script";
/// Stands for a call's id, which must be new each time.
const CALL_ID: &str = "CALL_ID";

/// What the model does in a turn. It answers only once its call has succeeded, so the right answer proves that too.
pub(crate) struct Script {
    call: Option<String>,
    answer: Vec<Bytes>,
    pace: Duration,
    meeting: Option<Barrier>,
}

type Scripts = Arc<RwLock<Vec<Arc<Script>>>>;

pub(crate) struct Model {
    url: String,
    scripts: Scripts,
}

impl Script {
    /// Streams `text` a word at a time.
    pub(crate) fn answer(text: &str) -> Self {
        let deltas = text.split_inclusive(' ').map(|word| json!({"type": "text_delta", "text": word}));
        let answer = block(json!({"type": "text", "text": ""}), deltas, "end_turn").map(Bytes::from).collect();
        Self { call: None, answer, pace: Duration::ZERO, meeting: None }
    }

    pub(crate) fn after_call(self, name: &str, input: &Value) -> Self {
        let start = json!({"type": "tool_use", "id": CALL_ID, "name": name, "input": {}});
        let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
        Self { call: Some(block(start, [delta].into_iter(), "tool_use").collect()), ..self }
    }

    pub(crate) fn after_note(self) -> Self {
        self.after_call("add-note", &json!({"text": "buy milk"}))
    }

    /// Waits this long before each event of the answer.
    pub(crate) fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Each answer stops half-way until this many have come as far.
    pub(crate) fn together(self, count: usize) -> Self {
        Self { meeting: Some(Barrier::new(count)), ..self }
    }
}

fn event(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default())
}

fn block(start: Value, deltas: impl Iterator<Item = Value>, stop_reason: &str) -> impl Iterator<Item = String> {
    let deltas = deltas.map(|delta| json!({"type": "content_block_delta", "index": 0, "delta": delta}));
    let stop = json!({"stop_reason": stop_reason, "stop_sequence": null});
    let end = [
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 200}}),
        json!({"type": "message_stop"}),
    ];
    [json!({"type": "content_block_start", "index": 0, "content_block": start})]
        .into_iter()
        .chain(deltas)
        .chain(end)
        .map(event)
}

impl Model {
    pub(crate) fn start() -> Self {
        let scripts = Arc::new(RwLock::new(vec![Arc::new(Script::answer(&STANDARD_ANSWER).after_note())]));
        let routes = Router::new().route("/v1/messages", post(respond)).layer(DefaultBodyLimit::disable());
        Self { url: super::serve(routes.with_state(Arc::clone(&scripts))), scripts }
    }

    pub(crate) fn env(&self) -> Vec<(String, String)> {
        let settings = [
            ("AGENT_MODEL", "anthropic/fake-model"),
            ("ANTHROPIC_API_KEY", "sk-ant-fake"),
            ("ANTHROPIC_BASE_URL", &self.url),
            ("OLLAMA_HOST", &self.url),
        ];
        settings.map(|(name, value)| (name.into(), value.into())).into()
    }

    /// Returns the word that makes a message follow `script`.
    pub(crate) fn learn(&self, script: Script) -> String {
        let mut scripts = self.scripts.write();
        scripts.push(Arc::new(script));
        format!("{MARK}{}", scripts.len() - 1)
    }
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    messages: Vec<&'a RawValue>,
    tools: Option<&'a RawValue>,
}

async fn respond(State(scripts): State<Scripts>, body: Bytes) -> Response {
    let request: Request = serde_json::from_slice(&body).expect("a request");
    let is_result = |message: &str| message.contains(r#""tool_result""#);
    let messages = request.messages.iter().rev().map(|message| message.get());
    let last = messages.clone().next().expect("a message");
    // A result follows its call, which follows the person's message.
    let asked = messages.step_by(2).find(|message| !is_result(message)).unwrap_or_default();
    let number = asked.rsplit_once(MARK).and_then(|(_, rest)| rest.split(|it: char| !it.is_ascii_digit()).next());
    let script = Arc::clone(&scripts.read()[number.map_or(0, |number| number.parse().expect("a script"))]);
    if last.contains(r#""is_error":true"#) {
        let error = json!({"type": "error", "error": {"type": "invalid_request_error", "message": last}});
        return (StatusCode::BAD_REQUEST, error.to_string()).into_response();
    }

    let id = new_id();
    let opening = Bytes::from(event(json!({"type": "message_start", "message": {
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "fake-model", "content": [],
        "stop_reason": null, "stop_sequence": null, "usage": {"input_tokens": body.len() / 4, "output_tokens": 1},
    }})));
    let body = match &script.call {
        Some(call) if request.tools.is_some() && !is_result(last) => {
            Body::from([opening, call.replace(CALL_ID, &format!("toolu_{id}")).into()].concat())
        }
        _ => Body::from_stream(stream::iter([opening]).chain(play(script)).map(Ok::<_, Infallible>)),
    };
    ([("content-type", "text/event-stream")], body).into_response()
}

fn play(script: Arc<Script>) -> impl futures::Stream<Item = Bytes> {
    stream::unfold((script, 0), async |(script, index)| {
        let frame = script.answer.get(index)?.clone();
        if let Some(meeting) = script.meeting.as_ref().filter(|_| index == script.answer.len() / 2) {
            meeting.wait().await;
        }
        if !script.pace.is_zero() {
            tokio::time::sleep(script.pace).await;
        }
        Some((frame, (script, index + 1)))
    })
}
