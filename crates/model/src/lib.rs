//! Model providers behind one trait.
//!
//! A [`Model`] makes one attempt at one response. The run loop owns retries, so that a wait survives a restart.

mod burst;
mod connect;
mod endpoint;
mod error;
mod failure;
mod message;
mod ollama;
mod remote;
mod schema;
mod settings;
mod translate;
mod transport;

pub use connect::{SetupError, connect};
pub use error::ModelError;
use futures::stream::BoxStream;
pub use message::{Block, Call, Message, Part, Replay, Response, Stop, Tool, Usage};
pub use ollama::{OllamaModel, ollama_models};
pub use settings::{KeyDestination, ModelSettings};

/// A language model that can call tools.
pub trait Model: Send + Sync {
    /// The model's name as `provider/model`.
    fn id(&self) -> &str;

    /// How many tokens of input a request may hold.
    fn context_window(&self) -> u64;

    /// Streams one response, which ends with [`Chunk::Done`] or an error. Dropping the stream cancels the request.
    fn respond<'a>(&'a self, request: Request<'a>) -> BoxStream<'a, Result<Chunk, ModelError>>;
}

/// Everything that a model is sent.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// The instructions.
    pub system: &'a str,
    /// The tools on offer.
    pub tools: &'a [Tool],
    /// The history. It starts and ends with a user message, roles alternate, and each call's result leads the next message.
    pub messages: &'a [Message],
}

/// One piece of a streamed response.
#[derive(Debug, Clone, PartialEq)]
pub enum Chunk {
    /// More of the answer. These pieces, joined, equal [`Response::text`] byte for byte.
    Text(String),
    /// The whole response.
    Done(Response),
}
