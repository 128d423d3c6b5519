//! An action's result or error, as a tool's.

use rmcp::model::{CallToolResult, ContentBlock, MetaObject};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use switchboard_engine::{Error, ledger::is_data, text};

use super::{ui, visit::Visit};
use crate::{
    mcp::client::{META_KEY, RELAYED},
    oauth::Scope,
};

/// Structured, and as text for the clients that show a model only that. Older revisions allow only an object.
pub(super) fn of(value: Value) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text::plain(&value))]);
    result.structured_content = match value {
        Value::String(_) => None,
        Value::Object(_) => Some(value),
        other => Some(json!({"result": other})),
    };
    result
}

pub(super) fn failure(error: &Error) -> CallToolResult {
    let mut result = CallToolResult::error(vec![ContentBlock::text(error.to_string())]);
    let refusal = error.is_refusal().then(|| Map::from_iter([(META_KEY.into(), json!({"refusal": error.kind()}))]));
    result.meta = refusal.map(MetaObject);
    result
}

impl Visit {
    /// What an upstream server answered is passed on whole, with its images and files.
    pub(super) fn result_of(&self, app: &str, value: Value) -> CallToolResult {
        if let Some(mut relayed) = value.get(RELAYED).and_then(|it| CallToolResult::deserialize(it).ok()) {
            relayed.content.iter_mut().for_each(|block| self.relocate_block(app, block));
            if let Some(meta) = &mut relayed.meta {
                meta.0.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
            }
            return relayed;
        }
        let is_drawn = is_data(&value) && self.scopes.has(Scope::Apps);
        let mut result = of(value);
        result.meta = is_drawn.then(|| ui::link(ui::VIEW));
        result
    }
}
