//! Between our messages and rig's. Nothing of rig's is stored: a [`Replay`] holds the provider's own JSON.

use std::hash::{DefaultHasher, Hash, Hasher};

use rig_core::completion::{CompletionRequest, CompletionResponse, FinishReason, ReplayTarget, ToolDefinition};
use rig_core::message::{
    self as rig, AssistantContent, AssistantMessage, CallId, DocumentMediaType, ImageMediaType, MimeType, Opaque,
    Origin, ToolName, ToolResultContent, UserContent,
};
use serde_json::{Value, json};

use crate::{Block, Call, Message, Part, Replay, Request, Response, Stop, Tool, Usage, schema};

/// Gemini's ways to decline that rig does not count as a filter.
const OTHER_REFUSALS: [&str; 2] = ["RECITATION", "LANGUAGE"];
/// Compatible servers' own words for a normal end. Any other unknown reason is a failure.
const OTHER_ENDINGS: [&str; 3] = ["eos", "eos_token", "FUNCTION_CALL"];

/// How one model on one wire is spoken to.
pub(crate) struct Dialect {
    origin: Origin,
    /// Marks each replay, so that none is sent to a model that did not make it.
    source: String,
    /// Added to the body of every request.
    pub parameters: Option<Value>,
    /// Text and calls carry nothing to replay, so the ledger need not hold them twice.
    pub signs_only_reasoning: bool,
    pub takes_cache_key: bool,
    pub reads_images: bool,
}

impl Dialect {
    pub(crate) fn new(target: &dyn ReplayTarget) -> Self {
        Self {
            origin: Origin::new(target.api(), target.provider(), target.model()),
            source: format!("{}/{}", target.api(), target.model()),
            parameters: None,
            signs_only_reasoning: false,
            takes_cache_key: false,
            reads_images: true,
        }
    }

    pub(crate) fn request(&self, request: Request) -> CompletionRequest {
        let messages = request.messages.iter().filter_map(|message| match message {
            Message::User(parts) if parts.is_empty() => None,
            Message::User(parts) => Some(parts.iter().map(|part| self.user_content(part)).collect::<Vec<_>>().into()),
            Message::Assistant(blocks) => self.assistant_message(blocks),
        });
        let history: Vec<_> = [rig::Message::system(request.system)].into_iter().chain(messages).collect();
        let mut translated = CompletionRequest::from(history).tools(request.tools.iter().map(definition).collect());
        translated.additional_params = self.parameters.clone();
        if self.takes_cache_key {
            translated.additional_params.get_or_insert_default()["prompt_cache_key"] = cache_key(request).into();
        }
        translated
    }

    fn user_content(&self, part: &Part) -> UserContent {
        match part {
            Part::Text(text) => UserContent::text(text),
            Part::File { name, media_type, base64 } => match ImageMediaType::from_mime_type(media_type) {
                Some(kind) if self.reads_images => UserContent::image_base64(&**base64, Some(kind), None),
                None if media_type == "application/pdf" => {
                    UserContent::document_base64(&**base64, Some(DocumentMediaType::PDF))
                }
                _ => UserContent::text(format!("(The file {name:?} is left out: this model cannot read it.)")),
            },
            Part::Result { call_id, name, content, is_error } => UserContent::ToolResult(rig::ToolResult {
                call: CallId::from_wire(call_id),
                name: legal_name(name),
                content: vec![ToolResultContent::text(content)],
                is_error: *is_error,
            }),
        }
    }

    /// `None` for a response that said nothing, which no provider takes back.
    fn assistant_message(&self, blocks: &[Block]) -> Option<rig::Message> {
        let mut content: Vec<_> = blocks.iter().filter_map(|block| self.assistant_content(block)).collect();
        // Reasoning is refused unless something follows it.
        let end = content.iter().rposition(|last| !last.is_blank() && !matches!(last, AssistantContent::Reasoning(_)));
        content.truncate(end? + 1);
        // A message without an origin is treated as another model's, and its call ids are made to fit.
        let is_ours = blocks.iter().any(|block| self.item(block).is_some());
        Some(AssistantMessage::new(content).with_origin(is_ours.then(|| self.origin.clone())).into())
    }

    fn assistant_content(&self, block: &Block) -> Option<AssistantContent> {
        let item = self.item(block).cloned();
        let content = match block {
            Block::Text { text, .. } => AssistantContent::text(text),
            Block::Call(call) => {
                let input = if call.input.is_object() { call.input.clone() } else { Value::Null };
                AssistantContent::tool_call(&call.id, legal_name(&call.name), input)
            }
            Block::Reasoning(Replay(replay)) => match replay["text"].as_str() {
                Some(text) => return Some(AssistantContent::reasoning(text).with_native(item?)),
                None => return Some(AssistantContent::Opaque(Opaque { item: item?, replay: true })),
            },
        };
        Some(item.into_iter().fold(content, AssistantContent::with_native))
    }

    /// What this model wants back with a block.
    fn item<'a>(&self, block: &'a Block) -> Option<&'a Value> {
        let Replay(replay) = match block {
            Block::Text { replay, .. } | Block::Call(Call { replay, .. }) => replay.as_ref()?,
            Block::Reasoning(replay) => replay,
        };
        (replay["source"] == self.source).then(|| &replay["item"])
    }

    /// Fails, with the cause, if the provider ended the response as a failure.
    pub(crate) fn response(&self, mut response: CompletionResponse) -> Result<Response, String> {
        let stop = match (response.finish_reason(), response.error.take()) {
            (Some(FinishReason::Length), _) => Stop::Length,
            (Some(FinishReason::ContentFilter), _) => Stop::Refusal,
            (Some(FinishReason::Other(reason)), _) if OTHER_REFUSALS.contains(&&*reason) => Stop::Refusal,
            (_, Some(error)) => return Err(error),
            (Some(FinishReason::Other(reason)), _) if OTHER_ENDINGS.contains(&&*reason) => Stop::Complete,
            (Some(FinishReason::Other(reason)), _) => {
                return Err(format!("it ended with {reason}"));
            }
            _ => Stop::Complete,
        };
        let mut blocks: Vec<_> = response.choice.into_iter().filter_map(|content| self.block(content)).collect();
        match stop {
            Stop::Complete => {}
            // A call that is cut before its first argument looks whole, so a last call is never trusted.
            Stop::Length => drop(blocks.pop_if(|last| last.as_call().is_some())),
            Stop::Refusal => blocks.retain(|block| block.as_call().is_none()),
        }
        let usage = Usage {
            input: response.usage.input_tokens.unwrap_or_default(),
            cached: response.usage.cached_input_tokens.unwrap_or_default(),
            output: response.usage.output_tokens.unwrap_or_default(),
        };
        Ok(Response { blocks, stop, usage })
    }

    fn block(&self, content: AssistantContent) -> Option<Block> {
        let replay = |item: Value| Replay(json!({ "source": self.source, "item": item }));
        let signed =
            |native: Option<rig::Native>| native.filter(|_| !self.signs_only_reasoning).map(|it| replay(it.item));
        match content {
            AssistantContent::Text(text) => Some(Block::Text { text: text.text, replay: signed(text.native) }),
            AssistantContent::ToolCall(rig::ToolCall { id, function, native }) => {
                // The provider would refuse its own item for a malformed call, so such a call is rebuilt.
                let is_sound = function.invalid_arguments.is_none() && legal_name(&function.name) == function.name;
                Some(Block::Call(Call {
                    id: id.to_string(),
                    name: function.name.into(),
                    input: function.invalid_arguments.map_or(Value::Object(function.arguments), Value::String),
                    replay: signed(native.filter(|_| is_sound)),
                }))
            }
            AssistantContent::Reasoning(reasoning) => {
                let mut replay = replay(reasoning.native?.item);
                replay.0["text"] = reasoning.text.into();
                Some(Block::Reasoning(replay))
            }
            AssistantContent::Opaque(Opaque { item, replay: true }) => Some(Block::Reasoning(replay(item))),
            _ => None,
        }
    }
}

fn definition(tool: &Tool) -> ToolDefinition {
    let (name, description) = (legal_name(&tool.name), tool.description.clone());
    ToolDefinition { name, description, parameters: schema::portable(&tool.schema) }
}

/// A model can call a tool by any name, but providers check the names in a history.
fn legal_name(name: &str) -> ToolName {
    let legal = name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    ToolName::new(legal.collect::<String>()).unwrap_or_else(|_| legal_name("_"))
}

/// The same for every request of a conversation, so that they reach the same cache.
fn cache_key(request: Request) -> String {
    let mut hasher = DefaultHasher::new();
    request.system.hash(&mut hasher);
    if let Some(Message::User(parts)) = request.messages.first() {
        for part in parts {
            if let Part::Text(text) = part {
                text.hash(&mut hasher);
            }
        }
    }
    format!("{:016x}", hasher.finish())
}
