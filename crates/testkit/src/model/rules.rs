//! Rules for histories and tools. One provider's rule holds on every wire, since a server must work with them all.

use std::collections::HashSet;

use serde_json::Value;

use super::{Message, Part, Request, Role, Tool};

/// Refuses the request, with a formatted reason, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err(format!($($reason)+));
        }
    };
}
pub(super) use require;

/// Why a request is refused.
pub(super) type Checked<T = ()> = Result<T, String>;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

pub(super) fn check(request: &Request) -> Checked {
    require!(!request.model.is_empty(), "model: field required");
    check_tools(&request.tools)?;
    check_history(&request.messages)
}

/// Whether `text` is 1 to 64 letters, digits, `_`, `-` and characters of `extra`.
pub(super) fn is_identifier(text: &str, extra: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-') || extra.contains(c))
}

fn check_history(messages: &[Message]) -> Checked {
    let role = |message: Option<&Message>| message.map(|message| message.role);
    require!(role(messages.first()) == Some(Role::User), "messages: the first message must be the user's");
    require!(role(messages.last()) == Some(Role::User), "messages: the conversation must end with a user message");
    let mut ids = HashSet::new();
    let mut unanswered = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        for (position, result) in message.results().enumerate() {
            let id = &result.call_id;
            require!(matches!(message.parts[position], Part::Result(_)), "messages.{index}: results must come first");
            let call = unanswered.iter().position(|&call| call == (id, &result.name));
            unanswered
                .remove(call.ok_or(format!("messages.{index}: result `{id}` has no call in the message before"))?);
        }
        if let Some((id, name)) = unanswered.first() {
            return Err(format!("messages.{index}: call `{id}` to {name} has no result in the next message"));
        }
        for call in message.calls() {
            require!(message.role == Role::Assistant, "messages.{index}: only the assistant makes calls");
            require!(call.input.is_object(), "messages.{index}: the input of a call must be an object");
            require!(is_identifier(&call.name, ""), "messages.{index}: invalid tool name `{}`", call.name);
            require!(call.id.is_empty() || ids.insert(&call.id), "messages.{index}: call id `{}` is repeated", call.id);
            unanswered.push((&call.id, &call.name));
        }
    }
    Ok(())
}

fn check_tools(tools: &[Tool]) -> Checked {
    let mut names = HashSet::new();
    for Tool { name, schema, .. } in tools {
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        require!(starts_well && is_identifier(name, ""), "tools: invalid tool name `{name}`");
        require!(names.insert(name), "tools: the name `{name}` is repeated");
        require!(schema["type"] == "object", "tools.{name}: the schema must have type object");
        require!(schema["properties"].is_object(), "tools.{name}: object schema missing properties");
        for keyword in ["oneOf", "anyOf", "allOf", "enum", "not"] {
            require!(schema.get(keyword).is_none(), "tools.{name}: the schema has {keyword} at the top level");
        }
        for key in schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys()) {
            require!(is_identifier(key, "."), "tools.{name}: invalid property key `{key}`");
        }
        check_schema(schema, schema).map_err(|reason| format!("tools.{name}: invalid schema: {reason}"))?;
    }
    Ok(())
}

/// Checks for the usual ways in which a schema fails draft 2020-12, or a provider's reading of it.
fn check_schema(schema: &Value, root: &Value) -> Checked {
    let Some(keywords) = schema.as_object() else {
        require!(schema.is_boolean(), "{schema} is not a schema");
        return Ok(());
    };
    for (keyword, value) in keywords {
        let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
        let (is_valid, children) = match (keyword.as_str(), value) {
            ("type", Value::Array(names)) => (names.iter().all(is_type), vec![]),
            ("type", name) => (is_type(name), vec![]),
            ("required" | "enum", _) => (value.is_array(), vec![]),
            ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", _) => (value.is_number(), vec![]),
            ("$ref", Value::String(to)) => (to.strip_prefix('#').and_then(|to| root.pointer(to)).is_some(), vec![]),
            ("items" | "additionalProperties" | "not", _) => (true, vec![value]),
            ("properties" | "$defs" | "definitions", Value::Object(named)) => (true, named.values().collect()),
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(all)) => (!all.is_empty(), all.iter().collect()),
            ("$ref" | "properties" | "anyOf" | "oneOf" | "allOf", _) => (false, vec![]),
            _ => (true, vec![]),
        };
        require!(is_valid, "{keyword} cannot be {value}");
        children.into_iter().try_for_each(|child| check_schema(child, root))?;
    }
    require!(schema["type"] != "array" || keywords.contains_key("items"), "array schema missing items");
    Ok(())
}
