//! What crosses the [`Platform`](super::Platform) trait.

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use switchboard_engine::{Answer, Audience, QuestionKind};

use super::{Attempt, Kind};

/// Something that a platform sent, as the inbox keeps it.
pub(crate) struct Event {
    /// The same for every copy of it.
    pub(crate) key: String,
    /// Events of one lane are read in the order they came.
    pub(crate) lane: String,
    pub(crate) payload: Bytes,
}

/// Where a reply goes. Its JSON is a run's `reply_to`, and so a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Address {
    pub(crate) platform: String,
    /// The id of the thread, and the lane of its replies. It has a colon, which no id chosen by a client has.
    pub(crate) conversation: String,
    /// Whatever the platform needs to send there.
    pub(crate) target: Value,
}

impl Address {
    pub(crate) fn new(kind: &Kind, conversation: &str, target: impl Serialize) -> Self {
        Self {
            platform: kind.name.into(),
            conversation: format!("{}:{conversation}", kind.name),
            target: json!(target),
        }
    }

    pub(crate) fn target<T: DeserializeOwned>(&self) -> Attempt<T> {
        Ok(T::deserialize(&self.target)?)
    }
}

/// An event that was understood.
pub(crate) struct Incoming {
    pub(crate) sender: Sender,
    pub(crate) address: Address,
    pub(crate) audience: Audience,
    pub(crate) content: Content,
}

/// Someone whose id the platform vouches for.
pub(crate) struct Sender {
    pub(crate) id: String,
    pub(crate) name: String,
    /// Only if it is verified.
    pub(crate) email: Option<String>,
}

pub(crate) enum Content {
    Message(Message),
    /// The [`Button::value`] of a button that was pressed.
    Click(String),
}

#[derive(Default)]
pub(crate) struct Message {
    pub(crate) text: String,
    pub(crate) files: Vec<File>,
    /// The platform's ids of the messages that it answers, nearest first.
    pub(crate) parents: Vec<String>,
    /// It was not addressed to the agent, so it counts only as the answer to a question.
    pub(crate) is_overheard: bool,
}

pub(crate) enum File {
    Remote { name: String, locator: String },
}

/// One message to send.
pub(crate) struct Outgoing {
    pub(crate) address: Address,
    /// The same on every try, and for no other message.
    pub(crate) mark: String,
    /// As [`Kind::render`] gave it; Markdown, for a draft.
    pub(crate) body: String,
    pub(crate) question: Option<QuestionKind>,
    pub(crate) is_draft: bool,
    /// The id of the draft that it takes the place of.
    pub(crate) replaces: Option<String>,
    /// When it was last tried, if it was.
    pub(crate) tried_at: Option<i64>,
}

/// A way to answer a question.
pub(crate) struct Button {
    pub(crate) label: &'static str,
    /// At most 64 bytes.
    pub(crate) value: String,
}

const CHOICES: [(QuestionKind, &str, Answer); 5] = [
    (QuestionKind::Approval, "Approve", Answer::Approved),
    (QuestionKind::Approval, "Deny", Answer::Rejected),
    (QuestionKind::Outcome, "It happened", Answer::Happened),
    (QuestionKind::Outcome, "Run it", Answer::Retry),
    (QuestionKind::Outcome, "Skip", Answer::Skip),
];

impl Outgoing {
    pub(crate) fn buttons(&self) -> Vec<Button> {
        let choices = CHOICES.iter().filter(|(kind, ..)| Some(*kind) == self.question);
        choices.map(|(_, label, _)| Button { label, value: format!("{}:{label}", self.mark) }).collect()
    }
}

impl Button {
    /// The mark of the message that a button was on, and the button's words.
    pub(crate) fn read(value: &str) -> Option<(&str, &str)> {
        value.split_once(':')
    }

    pub(crate) fn label_of(answer: Answer) -> &'static str {
        CHOICES.iter().find(|(.., its)| *its == answer).map_or("", |(_, label, _)| label)
    }
}

impl Message {
    /// Whether `text` is one of the words that answer a question.
    pub(crate) fn is_answer(text: &str) -> bool {
        [QuestionKind::Approval, QuestionKind::Outcome].iter().any(|kind| kind.read_answer(text).is_some())
    }
}
