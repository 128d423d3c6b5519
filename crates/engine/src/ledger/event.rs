//! What can happen in a run. The JSON of these types is a stored format.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_model::{Block, Call, Usage};

use crate::{Answer, Error, Question, Status};

/// One thing that happened in a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The request that opens the run.
    Input(Input),
    /// What the model said, and the calls it made.
    Response(Response),
    /// A try of a call began. For a write, this is durable before the effect.
    Started {
        /// The call's id.
        call: String,
        /// For a write that was really tried: the time after which this try can no longer take effect.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        deadline: Option<i64>,
    },
    /// A remote agent took on a call's errand.
    Delegated {
        /// The call's id.
        call: String,
        /// The id that the agent gave its task.
        task: String,
    },
    /// A call ended.
    Finished {
        /// The call's id.
        call: String,
        /// How.
        outcome: Outcome,
    },
    /// A person was asked, or reminded.
    Asked(Box<Question>),
    /// A question was closed.
    Answered {
        /// The question's id.
        question: String,
        /// The call that waited for it.
        call: String,
        /// The call of unknown outcome that it was about, if it was not an approval.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        doubt: Option<String>,
        /// The decision.
        answer: Answer,
    },
    /// The run broke off, for this cause, and was taken up again.
    Interrupted(String),
    /// The provider turned the request away for now, for this cause.
    Deferred(String),
    /// Text that was streamed but never committed is void. The journal is not affected.
    Cleared,
    /// What the model was told about the journal after an interruption.
    Note(String),
    /// What the server itself told the person.
    Notice(String),
    /// Earlier messages were replaced by a summary.
    Compacted {
        /// The message that stands for them.
        summary: String,
        /// How many of the latest messages stay.
        keep: usize,
        /// What summarizing cost.
        usage: Usage,
    },
    /// A processor stopped the run, for this reason.
    Tripped(String),
    /// The run failed, with this message.
    Failed(String),
    /// Always the run's last event.
    Ended(Status),
}

/// The request that opens a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// The app that is asked.
    pub app: String,
    /// What the person, or the delegating agent, wrote.
    pub message: String,
    /// The date in UTC. It is recorded so that a prompt never changes after it was sent.
    pub date: Date,
    /// Text for the model that the person does not see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Files that came with the message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The sender's address, in a thread that several people write in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<String>,
    /// The profile of that app that is asked, if it is not the app's own agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The routine that it follows, if no agent is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routine: Option<String>,
    /// The run that this one tries again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
    /// The agents elsewhere that the message came through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<String>,
    /// The only apps that the run and its children may delegate to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Vec<String>>,
    /// The caller's span, if the run is part of its trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

/// A file that came with a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    /// The id of its content.
    pub id: String,
    /// The name that the sender gave it.
    pub name: String,
    /// An image type, `application/pdf` or `text/plain`.
    pub media_type: String,
}

/// A model's response.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Response {
    /// Its pieces, in order.
    pub blocks: Vec<Block>,
    /// How many calls the run had made before.
    pub earlier_calls: usize,
    /// What it cost.
    pub usage: Usage,
    /// A digest of the model, instructions and tools. Its reasoning is valid only with the same ones.
    pub binding: u64,
    /// The edition of the briefing that it answered to.
    #[serde(default)]
    pub edition: i64,
    /// The state of each processor after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processors: Vec<Value>,
}

/// How a call ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It ran.
    Succeeded(Output),
    /// It certainly had no effect.
    Failed(Error),
    /// It may have had its effect; this is why nobody knows.
    Unknown(String),
    /// It was not run, because an earlier call had done the same.
    Blocked {
        /// That call's id.
        by: String,
        /// That call's result.
        result: Value,
    },
}

/// The result of a call that succeeded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// The result, or a preview of it.
    pub result: Value,
    /// Whether `result` is a preview, and the whole is a blob with the call's id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stored: bool,
    /// A table or chart from a delegated agent: for the person, not for the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

/// The `type` of a result that is drawn: a table, and a chart.
pub const DATA_TYPES: [&str; 2] = ["data-table", "data-chart"];

/// Whether a result is a table or a chart.
pub fn is_data(result: &Value) -> bool {
    result["type"].as_str().is_some_and(|kind| DATA_TYPES.contains(&kind))
}

impl Event {
    /// The tokens that it cost, if it took a model.
    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::Response(Response { usage, .. }) | Self::Compacted { usage, .. } => Some(*usage),
            _ => None,
        }
    }
}

impl Input {
    pub(crate) fn new(app: &str, message: &str) -> Self {
        let date = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
        let (app, message) = (app.into(), message.into());
        Self {
            app,
            message,
            date,
            context: None,
            attachments: Vec::new(),
            sender: None,
            profile: None,
            routine: None,
            retry_of: None,
            callers: Vec::new(),
            reach: None,
            traceparent: None,
        }
    }
}

impl Response {
    /// Its text blocks, joined.
    pub fn text(&self) -> String {
        self.blocks.iter().filter_map(Block::as_text).collect()
    }

    /// Its calls, each with the id that is its own everywhere: in events, in approvals, and as its idempotency key.
    pub fn calls<'a>(&'a self, run_id: &'a str) -> impl Iterator<Item = (String, &'a Call)> {
        let calls = self.blocks.iter().filter_map(Block::as_call);
        (self.earlier_calls + 1..).zip(calls).map(move |(number, call)| (format!("{run_id}.{number}"), call))
    }
}

impl Output {
    /// The table or chart that it is, or that came with it.
    pub fn displayable(&self) -> Option<&Value> {
        is_data(&self.result).then_some(&self.result).or(self.data.as_ref())
    }

    /// `result` as a person gets it.
    pub(crate) fn with_data(&self, mut result: Value) -> Value {
        if let (Some(data), Some(fields)) = (&self.data, result.as_object_mut()) {
            fields.insert("data".into(), data.clone());
        }
        result
    }
}
