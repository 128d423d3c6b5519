//! The bounds on a run.

use std::time::Duration;

use serde_json::Value;

/// Bytes in a message, and in its context.
pub(crate) const MESSAGE_BYTES: usize = 1 << 20;
/// Attachments to one message.
pub(crate) const ATTACHMENTS: usize = 10;
/// Unfinished runs in one thread.
pub(crate) const QUEUED_IN_THREAD: usize = 100;
/// Bytes of text in one response.
pub(crate) const RESPONSE_BYTES: usize = 4 << 20;
/// Bytes kept of one result.
pub(crate) const RESULT_BYTES: usize = 64 << 20;
/// Interruptions without progress that fail a run, and tries of one call.
pub(crate) const ATTEMPTS: u32 = 3;
/// Levels of nesting in an input or a result. The ledger adds a few, and its parser reads 128.
pub(crate) const JSON_DEPTH: usize = 64;

/// The limits that an operator can change.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Model responses in one run.
    pub steps: usize,
    /// Tokens in one run and its children: input that was not cached, and output.
    pub tokens: u64,
    /// Times that one call may be made with no new call in between.
    pub repeats: usize,
    /// Agents in a chain of delegations.
    pub depth: usize,
    /// Runs of one person that wait for room on a node.
    pub queued: usize,
    /// How long a question waits. It is repeated once, halfway.
    pub question_expiry: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 200,
            tokens: 5_000_000,
            repeats: 8,
            depth: 5,
            queued: 2_000,
            question_expiry: Duration::from_hours(24),
        }
    }
}

pub(crate) fn is_too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, depth: usize) -> bool {
        match value {
            Value::Array(items) => depth == 0 || items.iter().any(|item| exceeds(item, depth - 1)),
            Value::Object(fields) => depth == 0 || fields.values().any(|field| exceeds(field, depth - 1)),
            _ => false,
        }
    }
    exceeds(value, JSON_DEPTH)
}

/// How much of a result a model is shown at once: about an eighth of its window.
pub(crate) fn page_bytes(context_window: u64) -> usize {
    (context_window as usize / 2).clamp(2_000, 64_000)
}

/// The pause before try number `failures + 1`, with jitter.
pub(crate) fn backoff(failures: u32) -> Duration {
    Duration::from_millis(250 << failures.min(7)).mul_f64(0.75 + fastrand::f64() / 2.0)
}
