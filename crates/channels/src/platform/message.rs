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
    /// Events that share this are pieces of one message.
    pub(crate) album: Option<String>,
    pub(crate) payload: Bytes,
}

impl Event {
    pub(crate) fn new(key: String, lane: String, payload: impl Into<Bytes>) -> Self {
        Self { key, lane, album: None, payload: payload.into() }
    }
}

/// What an event turned out to be.
pub(crate) enum Meaning {
    Nothing,
    /// Nothing, for a reason that an admin may be looking for.
    Rejected(String),
    /// News of the sent message with this mark.
    Receipt(String, Receipt),
    Incoming(Box<Incoming>),
}

pub(crate) enum Receipt {
    Arrived,
    Failed {
        cause: String,
        /// It may arrive in another form: see [`Outgoing::is_fallback`].
        has_fallback: bool,
    },
}

impl From<Option<Incoming>> for Meaning {
    fn from(incoming: Option<Incoming>) -> Self {
        incoming.map_or(Self::Nothing, |incoming| Self::Incoming(Box::new(incoming)))
    }
}

impl Meaning {
    /// Adds the next piece of an album.
    pub(crate) fn and(self, next: Self) -> Self {
        let Self::Incoming(mut whole) = self else { return next };
        if let Self::Incoming(next) = next
            && let (Content::Message(whole), Content::Message(piece)) = (&mut whole.content, next.content)
        {
            whole.text = format!("{}\n{}", whole.text, piece.text).trim().into();
            whole.files.extend(piece.files);
        }
        Self::Incoming(whole)
    }
}

/// Where a reply goes. Its JSON is a run's `reply_to`, and so a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Address {
    pub(crate) platform: String,
    /// The lane of its replies, and the start of its threads' ids. It has a colon, which no id chosen by a client has.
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

/// Something that a person did.
pub(crate) struct Incoming {
    pub(crate) sender: Sender,
    pub(crate) address: Address,
    /// Where the sender alone can be told something, if that is not `address`.
    pub(crate) aside: Option<Address>,
    pub(crate) audience: Audience,
    pub(crate) content: Content,
}

impl Incoming {
    /// Where notices go.
    pub(crate) fn aside(&self) -> &Address {
        self.aside.as_ref().unwrap_or(&self.address)
    }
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
    /// For the model to read beside the text; and what it quotes, for when the agent has no other way to know that.
    pub(crate) context: Option<String>,
    pub(crate) backstory: Option<String>,
    /// Its own id, on a platform whose threads are only chains of replies.
    pub(crate) chain_id: Option<String>,
    /// The platform's ids of the messages that it answers, nearest first.
    pub(crate) parents: Vec<String>,
    /// It was not addressed to the agent, so it counts only as the answer to a question.
    pub(crate) is_overheard: bool,
}

pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) source: Source,
    /// It is to be transcribed.
    pub(crate) is_speech: bool,
}

pub(crate) enum Source {
    Here(Bytes),
    /// What [`Platform::download`](super::Platform::download) takes.
    Remote(String),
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
    /// A receipt said that the usual form cannot arrive.
    pub(crate) is_fallback: bool,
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
