//! The wire formats, a file each: how a request is read and checked, and how a reply is written.

mod anthropic;
mod chat;
mod gemini;
pub(super) mod ollama;
mod responses;

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::playback::Frames;
use super::reply::{Block, Usage};
use super::rules::{Checked, require};
use super::{Call, Part, Reply, Request, Tool};

/// A provider's API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Wire {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Responses.
    Responses,
    /// OpenAI Chat Completions.
    ChatCompletions,
    /// Gemini's `streamGenerateContent`.
    Gemini,
    /// Ollama's own `/api/chat`.
    Ollama,
}

pub(super) struct Format {
    pub content_type: &'static str,
    /// The message for a request that is too long.
    pub overflow: &'static str,
    /// Fills in the request from its body.
    pub read: fn(&Value, &mut Request) -> Checked,
    pub write: fn(&Request, &Reply, &mut Frames),
    /// Writes the event for a failure in mid-stream.
    pub write_error: fn(&mut Frames),
    /// The body of an HTTP error.
    pub error: fn(&ApiError) -> Value,
}

pub(super) struct ApiError<'a> {
    pub status: StatusCode,
    pub message: &'a str,
    pub retry_after: Option<Duration>,
}

impl Wire {
    /// Every format.
    pub const ALL: [Self; 5] = [Self::Anthropic, Self::Responses, Self::ChatCompletions, Self::Gemini, Self::Ollama];

    /// The one key that the fake accepts on this format. Ollama takes none.
    pub fn key(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("fake-anthropic-key"),
            Self::Responses | Self::ChatCompletions => Some("fake-openai-key"),
            Self::Gemini => Some("fake-gemini-key"),
            Self::Ollama => None,
        }
    }

    pub(super) fn format(self) -> &'static Format {
        match self {
            Self::Anthropic => &anthropic::FORMAT,
            Self::Responses => &responses::FORMAT,
            Self::ChatCompletions => &chat::FORMAT,
            Self::Gemini => &gemini::FORMAT,
            Self::Ollama => &ollama::FORMAT,
        }
    }

    pub(super) fn authenticate(self, headers: &HeaderMap) -> Result<(), (StatusCode, String)> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let key = match self {
            Self::Anthropic => header("x-api-key"),
            Self::Gemini => header("x-goog-api-key"),
            _ => header("authorization").and_then(|value| value.strip_prefix("Bearer ")),
        };
        match self {
            _ if key == self.key() => Ok(()),
            Self::Anthropic => Err((StatusCode::UNAUTHORIZED, "invalid x-api-key".into())),
            Self::Gemini => Err((StatusCode::BAD_REQUEST, "API key not valid. Please pass a valid API key.".into())),
            // OpenAI quotes a part of the key, and some compatible servers all of it.
            _ => Err((StatusCode::UNAUTHORIZED, format!("Incorrect API key provided: {}", key.unwrap_or_default()))),
        }
    }
}

/// A string field, empty if it is absent.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array field, empty if it is absent.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content that is a string or a list of text parts.
fn joined_text(content: &Value) -> String {
    content.as_str().map_or_else(|| list(content).iter().map(|part| text(&part["text"])).collect(), Into::into)
}

fn tool(definition: &Value, schema_field: &str) -> Tool {
    Tool {
        name: text(&definition["name"]).into(),
        description: text(&definition["description"]).into(),
        schema: definition[schema_field].clone(),
    }
}

fn call(id: &Value, name: &Value, input: Value) -> Part {
    Part::Call(Call { id: text(id).into(), name: text(name).into(), input })
}

fn file(media_type: &str, base64: &str) -> Checked<Part> {
    let known = ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];
    require!(known.contains(&media_type), "unsupported media type `{media_type}`");
    require!(!base64.is_empty(), "a file must not be empty");
    Ok(Part::File { media_type: media_type.into(), base64: base64.into() })
}

fn data_url(url: &Value) -> Checked<Part> {
    let parts = text(url).strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, base64) = parts.ok_or("a file must be a base64 data URL")?;
    file(media_type, base64)
}

/// Arguments as a value, or as a string if they are not JSON.
fn parsed(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into())
}

/// Arguments in two pieces, so that a client has to join them.
fn halves(arguments: &str) -> [&str; 2] {
    arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2)).into()
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

fn usage(request: &Request, reply: &Reply) -> Usage {
    let tokens = |block: &Block| match block {
        Block::Text(pieces) => pieces.len(),
        Block::Reasoning(text) | Block::Call { arguments: text, .. } => text.len().div_ceil(4),
    };
    let output = reply.blocks.iter().map(tokens).sum::<usize>() as u64;
    reply.usage.unwrap_or(Usage { input: request.tokens, cached: 0, output })
}
