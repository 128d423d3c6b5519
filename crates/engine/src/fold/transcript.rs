//! What a person sees of a run.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_model::Call;

use crate::{
    Answer, Decider, Preview, Question, Status,
    ledger::{Event, Outcome, Record},
};

/// One event of a chat stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChatEvent {
    /// What happened.
    #[serde(flatten)]
    pub kind: ChatEventKind,
    /// Its position. Following the run from here gives no gap and no repeat.
    pub seq: i64,
}

/// The kinds of [`ChatEvent`], which docs/http-api.md describes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[allow(missing_docs)]
pub enum ChatEventKind {
    Text {
        text: String,
    },
    Clear,
    ToolStart(ToolStart),
    ToolDone(ToolDone),
    ChildToolStart {
        #[serde(flatten)]
        call: ToolStart,
        parent_id: String,
        app: String,
    },
    ChildToolDone {
        #[serde(flatten)]
        call: ToolDone,
        parent_id: String,
        app: String,
    },
    ApprovalRequired {
        id: String,
        tool: String,
        input: Value,
        app: String,
        decider: Decider,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        preview: Option<Preview>,
        expires_at: i64,
    },
    OutcomeUnknown {
        id: String,
        tool: String,
        input: Value,
        app: String,
        next_input: Value,
        expires_at: i64,
    },
    Answered {
        id: String,
        answer: Answer,
    },
    Tripwire {
        reason: String,
    },
    Error {
        error: String,
    },
    Done {
        status: Status,
    },
}

/// A call that has begun.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolStart {
    /// The call's id.
    pub id: String,
    /// The action's name.
    pub tool: String,
    /// Its input.
    pub input: Value,
}

/// A call that has ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolDone {
    /// The call's id.
    pub id: String,
    /// The action's name.
    pub tool: String,
    /// Its result, or a message if it went wrong.
    pub result: Value,
    /// It went wrong.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// It may have had its effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
    /// It was not run, and the result is an earlier call's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
    /// The result is a preview.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stored: bool,
}

/// Turns a root's records, from its first, into the chat events that a viewer has not seen.
#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) seen: i64,
    unfinished: HashMap<String, Call>,
    child_apps: HashMap<String, String>,
}

impl Transcript {
    pub(crate) fn after(seen: i64) -> Self {
        Self { seen, ..Self::default() }
    }

    pub(crate) fn push(&mut self, record: Record) -> Option<ChatEvent> {
        let (seq, text) = (record.seq, record.visible_text());
        let kind = self.describe(record);
        if !text.is_empty() {
            return self.text(seq - text.len() as i64, &text);
        }
        let kind = kind.filter(|_| seq > self.seen)?;
        self.seen = seq;
        Some(ChatEvent { kind, seq })
    }

    /// The unseen part of `text`, which follows the position `start`. It may be committed, or still streaming.
    pub(crate) fn text(&mut self, start: i64, text: &str) -> Option<ChatEvent> {
        let unseen = &text[text.ceil_char_boundary((self.seen - start).max(0) as usize)..];
        if unseen.is_empty() {
            return None;
        }
        self.seen = start + text.len() as i64;
        Some(ChatEvent { kind: ChatEventKind::Text { text: unseen.into() }, seq: self.seen })
    }

    fn describe(&mut self, record: Record) -> Option<ChatEventKind> {
        let is_root = record.is_root();
        let Record { run_id, event, .. } = record;
        Some(match event {
            Event::Input(input) if !is_root => {
                self.child_apps.insert(run_id, input.app);
                return None;
            }
            Event::Response(response) => {
                self.unfinished.extend(response.calls(&run_id).map(|(id, call)| (id, call.clone())));
                return None;
            }
            Event::Started { call: id, .. } => {
                let Call { name, input, .. } = self.unfinished.get(&id)?.clone();
                let call = ToolStart { id, tool: name, input };
                match self.child_apps.get(&run_id).cloned() {
                    Some(app) => ChatEventKind::ChildToolStart { call, parent_id: run_id, app },
                    None => ChatEventKind::ToolStart(call),
                }
            }
            Event::Finished { call: id, outcome } => {
                let call = ToolDone { tool: self.unfinished.remove(&id)?.name, id, ..outcome.into() };
                match self.child_apps.get(&run_id).cloned() {
                    Some(app) => ChatEventKind::ChildToolDone { call, parent_id: run_id, app },
                    None => ChatEventKind::ToolDone(call),
                }
            }
            Event::Asked(question) => {
                let Question { id, app, tool, input, decider, preview, expires_at, doubt, .. } = *question;
                match doubt {
                    None => ChatEventKind::ApprovalRequired { id, tool, input, app, decider, preview, expires_at },
                    Some((_, earlier)) => {
                        ChatEventKind::OutcomeUnknown { id, tool, input: earlier, app, next_input: input, expires_at }
                    }
                }
            }
            Event::Answered { question, answer, .. } => ChatEventKind::Answered { id: question, answer },
            Event::Cleared if is_root => ChatEventKind::Clear,
            Event::Tripped(reason) if is_root => ChatEventKind::Tripwire { reason },
            Event::Failed(error) if is_root => ChatEventKind::Error { error },
            Event::Ended(status) if is_root => ChatEventKind::Done { status },
            _ => return None,
        })
    }
}

impl From<Outcome> for ToolDone {
    fn from(outcome: Outcome) -> Self {
        let done = Self::default();
        match outcome {
            Outcome::Succeeded(mut output) => {
                let result = output.result.take();
                Self { result: output.with_data(result), stored: output.stored, ..done }
            }
            Outcome::Failed(error) => Self { result: error.to_string().into(), is_error: true, ..done },
            Outcome::Unknown(cause) => Self { result: cause.into(), is_error: true, unknown: true, ..done },
            Outcome::Blocked { result, .. } => Self { result, blocked: true, ..done },
        }
    }
}
