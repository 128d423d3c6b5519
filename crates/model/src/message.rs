//! The conversation in provider-neutral form. The ledger stores these types, so their JSON is a stored format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One side's turn in a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// What the model is told: results first, then text and files.
    User(Vec<Part>),
    /// What the model said, in the order it said it.
    Assistant(Vec<Block>),
}

/// A piece of a user message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Plain text.
    Text(String),
    /// An image (PNG, JPEG, GIF or WebP) or a PDF.
    File {
        /// The name that the sender gave it.
        name: String,
        /// Its media type.
        media_type: String,
        /// Its content.
        base64: Arc<str>,
    },
    /// The result of a call in the message before.
    Result {
        /// The [`Call::id`] that this answers.
        call_id: String,
        /// The [`Call::name`] that this answers.
        name: String,
        /// The result as the model reads it.
        content: String,
        /// Whether the call went wrong.
        is_error: bool,
    },
}

/// A piece of a response.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    /// Part of the answer.
    Text {
        /// The words.
        text: String,
        /// What the provider wants back with them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<Replay>,
    },
    /// Reasoning, which only its provider can read.
    Reasoning(Replay),
    /// A request to call a tool.
    Call(Call),
}

/// A model's request to call a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The provider's id for the call: never empty, and unique within its response only.
    pub id: String,
    /// The tool's name, which may be one that was never offered.
    pub name: String,
    /// The arguments. If they were not valid JSON, this is a string that holds them as written.
    pub input: Value,
    /// What the provider wants back with the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

/// Signatures, item ids or encrypted reasoning that a provider must get back unchanged.
///
/// It is valid only for the same model, instructions, tools and earlier messages. When one of those changes, the
/// caller drops it with [`Message::forget_reasoning`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Replay(pub Value);

/// A tool that a model may call.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tool {
    /// A name that fits `[A-Za-z_][A-Za-z0-9_-]{0,63}`, which every provider accepts.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// The JSON Schema of its input.
    pub schema: Value,
}

/// A whole response.
#[derive(Debug, Clone, PartialEq)]
pub struct Response {
    /// Its pieces, in order.
    pub blocks: Vec<Block>,
    /// Why it ended.
    pub stop: Stop,
    /// What it cost.
    pub usage: Usage,
}

/// Why a response ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// The model finished its answer or its calls.
    Complete,
    /// It reached the limit on output. A call that was cut short is left out.
    Length,
    /// The model, or its provider's filter, declined.
    Refusal,
}

/// Tokens used by one response.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// All input, cached or not.
    pub input: u64,
    /// The part of the input that was read from the provider's cache.
    pub cached: u64,
    /// All output, reasoning included.
    pub output: u64,
}

impl Message {
    /// Drops everything that is bound to the request it came from.
    pub fn forget_reasoning(&mut self) {
        let Self::Assistant(blocks) = self else { return };
        blocks.retain_mut(|block| match block {
            Block::Reasoning(_) => false,
            Block::Text { replay, .. } | Block::Call(Call { replay, .. }) => {
                *replay = None;
                true
            }
        });
    }
}

impl Block {
    /// A text block with nothing to replay.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), replay: None }
    }

    /// The words of a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The call in a call block.
    pub fn as_call(&self) -> Option<&Call> {
        match self {
            Self::Call(call) => Some(call),
            _ => None,
        }
    }
}

impl Response {
    /// Its text blocks, joined.
    pub fn text(&self) -> String {
        self.blocks.iter().filter_map(Block::as_text).collect()
    }
}
