//! A request as a script sees it, the same on every wire.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::HeaderMap;
use serde_json::Value;

use super::Wire;

/// What a client sent.
#[derive(Debug, Clone)]
pub struct Request {
    /// The format it came in.
    pub wire: Wire,
    /// The model it names.
    pub model: String,
    /// The instructions.
    pub system: String,
    /// The tools on offer.
    pub tools: Vec<Tool>,
    /// The history. Neighbours with the same role are joined, and results count as the user's.
    pub messages: Vec<Message>,
    /// The headers as sent.
    pub headers: HeaderMap,
    /// The body as sent.
    pub body: Value,
    /// A rough count of its tokens: one for every four bytes.
    pub tokens: u64,
}

/// A tool on offer.
#[derive(Debug, Clone, PartialEq, Hash)]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// Its description.
    pub description: String,
    /// The JSON Schema of its input.
    pub schema: Value,
}

/// One side's turn.
#[derive(Debug, Clone, PartialEq, Hash)]
pub struct Message {
    /// Whose turn it is.
    pub role: Role,
    /// Its pieces, in order.
    pub parts: Vec<Part>,
}

/// Who speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// The person, or a tool.
    User,
    /// The model.
    Assistant,
}

/// A piece of a message.
#[derive(Debug, Clone, PartialEq, Hash)]
pub enum Part {
    /// Plain text.
    Text(String),
    /// An image or a document.
    File {
        /// Its media type. Empty for Ollama, which is not told.
        media_type: String,
        /// Its content.
        base64: String,
    },
    /// Reasoning that was sent back. Where the format signs it, the signature has been checked.
    Reasoning(String),
    /// A call that the model made.
    Call(Call),
    /// The result of a call.
    Result(ToolResult),
}

/// A call in the history.
#[derive(Debug, Clone, PartialEq, Hash)]
pub struct Call {
    /// Its id. Empty where the format pairs by position.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// Its arguments.
    pub input: Value,
}

/// A result in the history.
#[derive(Debug, Clone, PartialEq, Hash)]
pub struct ToolResult {
    /// The id of the call that it answers.
    pub call_id: String,
    /// The name of the tool that was called.
    pub name: String,
    /// What the model reads.
    pub content: String,
    /// Whether it is marked as an error. Only Anthropic and Gemini have such a mark.
    pub is_error: bool,
}

impl Request {
    /// The names of the tools on offer.
    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| &*tool.name).collect()
    }

    /// Whether this tool is on offer.
    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name)
    }

    /// The message to be answered, which is always the user's.
    pub fn last_message(&self) -> &Message {
        self.messages.last().expect("a request without messages is refused")
    }

    /// The text of the latest user message that has any.
    pub fn last_user_text(&self) -> String {
        let users = self.messages.iter().rev().filter(|message| message.role == Role::User);
        users.map(Message::text).find(|text| !text.is_empty()).unwrap_or_default()
    }

    /// The text of every user message that has any, oldest first.
    pub fn user_texts(&self) -> Vec<String> {
        let users = self.messages.iter().filter(|message| message.role == Role::User);
        users.map(Message::text).filter(|text| !text.is_empty()).collect()
    }

    /// The results in the last message: none at the start of a turn.
    pub fn last_results(&self) -> Vec<&ToolResult> {
        self.last_message().results().collect()
    }

    /// Every result in the history, oldest first.
    pub fn results(&self) -> Vec<&ToolResult> {
        self.messages.iter().flat_map(Message::results).collect()
    }

    /// Every call in the history, oldest first.
    pub fn calls(&self) -> Vec<&Call> {
        self.messages.iter().flat_map(Message::calls).collect()
    }

    /// Whether the instructions, a text or a result holds `words`.
    pub fn mentions(&self, words: &str) -> bool {
        self.system.contains(words)
            || self.messages.iter().flat_map(|message| &message.parts).any(|part| match part {
                Part::Text(text) | Part::Result(ToolResult { content: text, .. }) => text.contains(words),
                _ => false,
            })
    }

    pub(super) fn push(&mut self, role: Role, part: Part) {
        match self.messages.last_mut() {
            Some(last) if last.role == role => last.parts.push(part),
            _ => self.messages.push(Message { role, parts: vec![part] }),
        }
    }

    /// Adds a result, with the name of its call if the format leaves that out.
    pub(super) fn push_result(&mut self, call_id: &str, name: Option<&str>, content: String, is_error: bool) {
        let mut recent_calls = self.messages.iter().rev().take(2).flat_map(Message::calls);
        let name = name.or_else(|| recent_calls.find(|call| call.id == call_id).map(|call| &*call.name));
        let result = ToolResult { call_id: call_id.into(), name: name.unwrap_or_default().into(), content, is_error };
        drop(recent_calls);
        self.push(Role::User, Part::Result(result));
    }

    /// A signature over `reasoning` and all that precedes the model's current or next message.
    pub(super) fn sign_conversation(&self, reasoning: &str) -> String {
        let is_speaking = self.messages.last().is_some_and(|last| last.role == Role::Assistant);
        let earlier = &self.messages[..self.messages.len() - usize::from(is_speaking)];
        self.sign((&self.system, &self.tools, earlier, reasoning))
    }

    /// A signature over `content` for this model. It needs no memory, so any instance of the fake can check it.
    pub(super) fn sign(&self, content: impl Hash) -> String {
        let mut hasher = DefaultHasher::new();
        (self.wire, &self.model, content).hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }
}

impl Message {
    /// Its texts, joined by line breaks.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// Its calls.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }

    /// Its results.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts.iter().filter_map(|part| if let Part::Result(result) = part { Some(result) } else { None })
    }
}

impl ToolResult {
    /// The content as JSON, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.content).unwrap_or_default()
    }
}
