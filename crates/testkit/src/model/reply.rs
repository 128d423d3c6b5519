//! What a script tells the fake to do.

use std::time::Duration;

use axum::http::StatusCode;
use serde_json::Value;

use super::Gate;

/// One scripted response.
///
/// Methods that take a number of `deltas` count each piece of text and each call as one. A number past the last of
/// them means just before the response ends.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    pub(super) blocks: Vec<Block>,
    pub(super) stop: Stop,
    pub(super) usage: Option<Usage>,
    pub(super) failure: Option<Failure>,
    pub(super) retry_after: Option<Duration>,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) gate: Option<Gate>,
    pub(super) mishaps: Vec<(usize, Mishap)>,
    pub(super) pace: Duration,
}

#[derive(Debug, Clone)]
pub(super) enum Block {
    Text(Vec<String>),
    Reasoning(String),
    Call { id: Option<String>, name: String, arguments: String },
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Stop {
    #[default]
    Complete,
    Length,
    Refusal,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

#[derive(Debug, Clone)]
pub(super) enum Failure {
    Status(StatusCode),
    Body(StatusCode, String),
    Overflow,
    Rejected(String),
}

#[derive(Debug, Clone)]
pub(super) enum Mishap {
    Hold(Gate),
    Cut,
    End,
    Error,
}

impl Reply {
    /// A response with no content.
    pub fn empty() -> Self {
        Self::default()
    }

    /// Text, streamed a word at a time.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::empty().and_text(text)
    }

    /// Text, streamed in exactly these pieces.
    pub fn deltas(pieces: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::empty().and_deltas(pieces)
    }

    /// A call to a tool.
    pub fn call(name: impl Into<String>, input: Value) -> Self {
        Self::empty().and_call(name, input)
    }

    /// Signed reasoning, to be followed by text or calls.
    pub fn reasoning(text: impl Into<String>) -> Self {
        Self::empty().and_reasoning(text)
    }

    /// A response that the model or its filter declined to give.
    pub fn refusal() -> Self {
        Self { stop: Stop::Refusal, ..Self::default() }
    }

    /// An HTTP error in the provider's own envelope.
    pub fn error(status: u16) -> Self {
        Self::failing(Failure::Status(status_code(status)))
    }

    /// An HTTP error with exactly this body.
    pub fn error_with_body(status: u16, body: impl ToString) -> Self {
        Self::failing(Failure::Body(status_code(status), body.to_string()))
    }

    /// The provider's error for a request that exceeds the model's window.
    pub fn overflow() -> Self {
        Self::failing(Failure::Overflow)
    }

    /// A 400 that is listed among the fake's refusals, for a request that the script did not expect.
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::failing(Failure::Rejected(reason.into()))
    }

    /// Adds text, streamed a word at a time.
    pub fn and_text(self, text: impl AsRef<str>) -> Self {
        self.and_deltas(text.as_ref().split_inclusive(' '))
    }

    /// Adds text, streamed in exactly these pieces.
    pub fn and_deltas(self, pieces: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.and(Block::Text(pieces.into_iter().map(Into::into).collect()))
    }

    /// Adds a call.
    pub fn and_call(self, name: impl Into<String>, input: Value) -> Self {
        self.and_raw_call(name, input.to_string())
    }

    /// Adds a call whose arguments need not be JSON. Gemini and Ollama send them as a string if they are not.
    pub fn and_raw_call(self, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        self.and(Block::Call { id: None, name: name.into(), arguments: arguments.into() })
    }

    /// Adds signed reasoning.
    pub fn and_reasoning(self, text: impl Into<String>) -> Self {
        self.and(Block::Reasoning(text.into()))
    }

    /// Chooses the id of the call just added. By default each call gets a new one.
    pub fn with_call_id(mut self, chosen: impl Into<String>) -> Self {
        let Some(Block::Call { id, .. }) = self.blocks.last_mut() else { panic!("with_call_id must follow a call") };
        *id = Some(chosen.into());
        self
    }

    /// Reports these token counts, with `cached` a part of `input`. By default they are estimated.
    pub fn usage(self, input: u64, cached: u64, output: u64) -> Self {
        Self { usage: Some(Usage { input, cached, output }), ..self }
    }

    /// Ends because the limit on output was reached.
    pub fn out_of_tokens(self) -> Self {
        Self { stop: Stop::Length, ..self }
    }

    /// Tells the client of an error how long to wait, in the way that the provider does.
    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// Sets a response header.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Waits this long before each delta.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Sends nothing, not even headers, until `gate` opens.
    pub fn hold(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Pauses in mid-stream until `gate` opens.
    pub fn hold_after(self, deltas: usize, gate: &Gate) -> Self {
        self.mishap(deltas, Mishap::Hold(gate.clone()))
    }

    /// Goes silent in mid-stream and keeps the connection open.
    pub fn stall_after(self, deltas: usize) -> Self {
        self.hold_after(deltas, &Gate::new())
    }

    /// Drops the connection in mid-stream.
    pub fn cut_after(self, deltas: usize) -> Self {
        self.mishap(deltas, Mishap::Cut)
    }

    /// Ends the HTTP response cleanly in mid-stream, as a proxy may.
    pub fn end_after(self, deltas: usize) -> Self {
        self.mishap(deltas, Mishap::End)
    }

    /// Sends the provider's error event in mid-stream, after HTTP 200.
    pub fn error_after(self, deltas: usize) -> Self {
        self.mishap(deltas, Mishap::Error)
    }

    pub(super) fn has_calls(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::Call { .. }))
    }

    fn failing(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }

    fn and(mut self, block: Block) -> Self {
        self.blocks.push(block);
        self
    }

    fn mishap(mut self, deltas: usize, mishap: Mishap) -> Self {
        self.mishaps.push((deltas, mishap));
        self
    }
}

fn status_code(status: u16) -> StatusCode {
    StatusCode::from_u16(status).expect("an HTTP status")
}
