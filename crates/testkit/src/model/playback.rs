//! Sends a rendered reply piece by piece, with the pauses and mishaps that its script asks for.

use std::fmt::{Display, Write};
use std::time::Duration;
use std::{io, mem};

use axum::body::Body;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::Gate;
use super::reply::{Mishap, Reply};

/// A response body, split at the points where a script can act: after the opening, and after each delta.
#[derive(Default)]
pub(super) struct Frames {
    segments: Vec<String>,
    rest: String,
}

enum Step {
    Send(String),
    Wait(Duration),
    Hold(Gate),
    Cut,
}

impl Frames {
    /// Writes a server-sent event named after its `type`.
    pub(super) fn event(&mut self, data: Value) {
        self.line(format_args!("event: {}", data["type"].as_str().unwrap_or_default()));
        self.data(data);
    }

    /// Writes a server-sent event with no name.
    pub(super) fn data(&mut self, data: impl Display) {
        self.line(format_args!("data: {data}\n"));
    }

    pub(super) fn line(&mut self, line: impl Display) {
        writeln!(self.rest, "{line}").expect("writing to a string");
    }

    /// Ends the opening, or a delta.
    pub(super) fn mark(&mut self) {
        self.segments.push(mem::take(&mut self.rest));
    }

    /// Plays these frames as `reply` directs. `error` writes the format's event for a failure in mid-stream.
    pub(super) fn play(self, reply: &Reply, error: impl Fn(&mut Self)) -> Body {
        Body::from_stream(stream::iter(self.steps(reply, error)).filter_map(async |step| match step {
            Step::Send(text) => Some(Ok(text)),
            Step::Wait(time) => {
                tokio::time::sleep(time).await;
                None
            }
            Step::Hold(gate) => {
                gate.pass().await;
                None
            }
            Step::Cut => {
                // The server flushes only while the body is pending.
                tokio::task::yield_now().await;
                Some(Err(io::Error::other("the script cuts the stream")))
            }
        }))
    }

    fn steps(self, reply: &Reply, error: impl Fn(&mut Self)) -> Vec<Step> {
        let last = self.segments.len() - 1;
        let mut steps = Vec::new();
        for (deltas, segment) in self.segments.into_iter().enumerate() {
            steps.extend((deltas > 0 && !reply.pace.is_zero()).then_some(Step::Wait(reply.pace)));
            steps.push(Step::Send(segment));
            for (_, mishap) in reply.mishaps.iter().filter(|(after, _)| deltas == last.min(*after)) {
                match mishap {
                    Mishap::Hold(gate) => {
                        steps.push(Step::Hold(gate.clone()));
                        continue;
                    }
                    Mishap::Cut => steps.push(Step::Cut),
                    Mishap::End => {}
                    Mishap::Error => {
                        let mut frames = Self::default();
                        error(&mut frames);
                        steps.push(Step::Send(frames.rest));
                    }
                }
                return steps;
            }
        }
        steps.push(Step::Send(self.rest));
        steps
    }
}
