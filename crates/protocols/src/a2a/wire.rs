//! What the versions have in common, and how each of them spells it.

use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_engine::Error;

/// The key of what our servers add to a task's metadata.
pub(super) const META_KEY: &str = "switchboard";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    V1,
    V03,
    /// 0.3, with parts tagged `type`, some fields beside the message, and whole tasks in a stream.
    AgentNative,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
}

/// Each method in 1.0 and in 0.3.
const METHODS: [(Method, &str, &str); 6] = [
    (Method::Send, "SendMessage", "message/send"),
    (Method::Stream, "SendStreamingMessage", "message/stream"),
    (Method::Get, "GetTask", "tasks/get"),
    (Method::List, "ListTasks", "tasks/list"),
    (Method::Cancel, "CancelTask", "tasks/cancel"),
    (Method::Subscribe, "SubscribeToTask", "tasks/resubscribe"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

const STATES: [(State, &str); 8] = [
    (State::Submitted, "submitted"),
    (State::Working, "working"),
    (State::InputRequired, "input-required"),
    (State::AuthRequired, "auth-required"),
    (State::Completed, "completed"),
    (State::Failed, "failed"),
    (State::Canceled, "canceled"),
    (State::Rejected, "rejected"),
];

/// A JSON-RPC error.
#[derive(Debug, Deserialize)]
pub(super) struct Fault {
    pub(super) code: i64,
    #[serde(default)]
    pub(super) message: String,
}

impl Method {
    pub(super) fn read(name: &str) -> Option<(Self, Dialect)> {
        let (method, new, _) = METHODS.iter().find(|(_, new, old)| name == *new || name == *old)?;
        Some((*method, if name == *new { Dialect::V1 } else { Dialect::V03 }))
    }

    pub(super) fn name(self, dialect: Dialect) -> &'static str {
        let (_, new, old) = METHODS[self as usize];
        if dialect == Dialect::V1 { new } else { old }
    }
}

impl State {
    pub(super) fn read(name: &str) -> Option<Self> {
        let name =
            name.trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-").replace("cancelled", "canceled");
        STATES.iter().find(|(_, known)| name == *known).map(|(state, _)| *state)
    }

    /// As 0.3 spells it.
    pub(super) fn name(self) -> &'static str {
        STATES[self as usize].1
    }

    pub(super) fn is_active(self) -> bool {
        matches!(self, Self::Submitted | Self::Working)
    }

    pub(super) fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }
}

impl Dialect {
    pub(super) fn state(self, state: State) -> Value {
        self.constant("TASK_STATE", state.name())
    }

    /// A part whose `kind` is `text` or `data`.
    pub(super) fn part(self, kind: &str, content: impl Into<Value>) -> Value {
        let content = content.into();
        if self == Self::V1 { json!({kind: content}) } else { json!({"kind": kind, "type": kind, kind: content}) }
    }

    /// A message whose `role` is `user` or `agent`.
    pub(super) fn message(self, role: &str, id: &str, text: &str) -> Value {
        self.tagged(
            "message",
            json!({"messageId": id, "role": self.constant("ROLE", role), "parts": [self.part("text", text)]}),
        )
    }

    /// In 0.3, an object says what it is.
    pub(super) fn tagged(self, kind: &str, mut object: Value) -> Value {
        if self != Self::V1 {
            object["kind"] = kind.into();
        }
        object
    }

    /// In 1.0, a result that may be one of several things is under a field that says which.
    pub(super) fn one_of(self, field: &str, object: Value) -> Value {
        if self == Self::V1 { json!({field: object}) } else { object }
    }

    fn constant(self, prefix: &str, name: &str) -> Value {
        if self == Self::V1 {
            format!("{prefix}_{}", name.to_uppercase().replace('-', "_")).into()
        } else {
            name.into()
        }
    }
}

/// The object in a result of either version.
pub(super) fn unwrapped(result: &Value) -> &Value {
    ["task", "message", "statusUpdate", "artifactUpdate"].iter().find_map(|field| result.get(field)).unwrap_or(result)
}

/// The parts of a message or an artifact.
pub(super) fn parts(holder: &Value) -> impl Iterator<Item = &Value> {
    holder["parts"].as_array().into_iter().flatten()
}

impl Fault {
    pub(super) const PARSE: i64 = -32700;
    pub(super) const INVALID_REQUEST: i64 = -32600;
    pub(super) const NO_METHOD: i64 = -32601;
    pub(super) const INVALID_PARAMS: i64 = -32602;
    pub(super) const INTERNAL: i64 = -32603;
    pub(super) const NO_TASK: i64 = -32001;
    pub(super) const NOT_CANCELABLE: i64 = -32002;
    pub(super) const NO_PUSH: i64 = -32003;
    pub(super) const UNSUPPORTED: i64 = -32004;
    pub(super) const CONTENT_TYPE: i64 = -32005;
    pub(super) const VERSION: i64 = -32009;

    pub(super) fn new(code: i64, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    /// Whether the code says that the request was not acted on.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self.code, Self::PARSE | -32602..=-32600 | -32005..=-32001 | -32009..=-32007)
    }
}

impl<E: Into<Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        let error = error.into();
        Self::new(if error.is_the_callers() { Self::INVALID_PARAMS } else { Self::INTERNAL }, error)
    }
}
