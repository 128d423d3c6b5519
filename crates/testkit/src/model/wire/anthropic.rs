//! Anthropic Messages. Every thinking block is bound to the instructions, tools and messages before it.

use serde_json::{Value, json};

use super::{ApiError, Format, call, file, halves, joined_text, list, new_id, text, tool, usage};
use crate::model::playback::Frames;
use crate::model::reply::{Block, Stop};
use crate::model::rules::{Checked, is_identifier, require};
use crate::model::{Part, Reply, Request, Role};

pub(super) const FORMAT: Format = Format {
    content_type: "text/event-stream",
    overflow: "prompt is too long: 250000 tokens > 200000 maximum",
    read,
    write,
    write_error: |out| out.event(envelope("overloaded_error", "Overloaded")),
    error,
};

fn read(body: &Value, request: &mut Request) -> Checked {
    require!(request.headers.contains_key("anthropic-version"), "anthropic-version: header is required");
    require!(body["max_tokens"].as_u64() > Some(0), "max_tokens: field required");
    require!(body["stream"] == true, "stream: only streams are served");
    for pointer in ["/temperature", "/top_p", "/thinking/budget_tokens"] {
        require!(body.pointer(pointer).is_none(), "{pointer} is not supported by this model");
    }
    let blocks = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let markable = blocks.chain(list(&body["system"])).chain(list(&body["tools"])).chain([body]);
    let marks = markable.filter(|block| block.get("cache_control").is_some()).count();
    require!(marks <= 4, "a maximum of 4 blocks with cache_control may be provided");

    request.system = nonblank_texts(&body["system"]).map_err(|reason| format!("system: {reason}"))?;
    request.tools = list(&body["tools"]).iter().map(|definition| tool(definition, "input_schema")).collect();
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        read_message(message, body, request).map_err(|reason| format!("messages.{index}: {reason}"))?;
    }
    Ok(())
}

fn read_message(message: &Value, body: &Value, request: &mut Request) -> Checked {
    let role = match text(&message["role"]) {
        "user" => Role::User,
        "assistant" => Role::Assistant,
        other => return Err(format!("unexpected role `{other}`")),
    };
    let content = &message["content"];
    if content.is_string() {
        request.push(role, Part::Text(nonblank(content)?));
        return Ok(());
    }
    let last = list(content).last().ok_or("all messages must have non-empty content")?;
    require!(last["type"] != "thinking", "the final block in an assistant message cannot be `thinking`");
    for block in list(content) {
        let part = match text(&block["type"]) {
            "text" => Part::Text(nonblank(&block["text"])?),
            "image" | "document" => file(text(&block["source"]["media_type"]), text(&block["source"]["data"]))?,
            "tool_use" => {
                require!(is_identifier(text(&block["id"]), ""), "invalid tool_use id {}", block["id"]);
                call(&block["id"], &block["name"], block["input"].clone())
            }
            "tool_result" => {
                let (content, is_error) = (nonblank_texts(&block["content"])?, block["is_error"] == true);
                require!(!(is_error && content.is_empty()), "content cannot be empty if `is_error` is true");
                request.push_result(text(&block["tool_use_id"]), None, content, is_error);
                continue;
            }
            "thinking" if block["signature"] == request.sign_conversation(text(&block["thinking"])) => {
                Part::Reasoning(text(&block["thinking"]).into())
            }
            "thinking" if drops_unbound_thinking(body, request) => continue,
            "thinking" => return Err("the `thinking` block is bound to a different conversation".into()),
            other => return Err(format!("unexpected content block type `{other}`")),
        };
        request.push(role, part);
    }
    Ok(())
}

fn drops_unbound_thinking(body: &Value, request: &Request) -> bool {
    let betas = request.headers.get("anthropic-beta").and_then(|value| value.to_str().ok()).unwrap_or_default();
    betas.contains("thinking-binding-controls-2026-08-01")
        && body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block"
}

fn nonblank(value: &Value) -> Checked<String> {
    require!(!text(value).trim().is_empty(), "text content blocks must contain non-whitespace text");
    Ok(text(value).into())
}

fn nonblank_texts(content: &Value) -> Checked<String> {
    list(content).iter().try_for_each(|block| nonblank(&block["text"]).map(drop))?;
    Ok(joined_text(content))
}

fn write(request: &Request, reply: &Reply, out: &mut Frames) {
    let usage = usage(request, reply);
    out.event(json!({ "type": "message_start", "message": {
        "id": new_id("msg"), "type": "message", "role": "assistant", "model": request.model,
        "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": {
            "input_tokens": usage.input - usage.cached, "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": 0, "output_tokens": 1,
        },
    }}));
    out.event(json!({ "type": "ping" }));
    out.mark();
    for (index, block) in reply.blocks.iter().enumerate() {
        let start = |block: Value| json!({ "type": "content_block_start", "index": index, "content_block": block });
        let delta = |delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
        match block {
            Block::Text(pieces) => {
                out.event(start(json!({ "type": "text", "text": "" })));
                for piece in pieces {
                    out.event(delta(json!({ "type": "text_delta", "text": piece })));
                    out.mark();
                }
            }
            Block::Reasoning(thinking) => {
                let signature = request.sign_conversation(thinking);
                out.event(start(json!({ "type": "thinking", "thinking": "", "signature": "" })));
                out.event(delta(json!({ "type": "thinking_delta", "thinking": thinking })));
                out.event(delta(json!({ "type": "signature_delta", "signature": signature })));
            }
            Block::Call { id, name, arguments } => {
                let id = id.clone().unwrap_or_else(|| new_id("toolu"));
                out.event(start(json!({ "type": "tool_use", "id": id, "name": name, "input": {} })));
                for half in halves(if arguments == "{}" { "" } else { arguments }) {
                    out.event(delta(json!({ "type": "input_json_delta", "partial_json": half })));
                }
                out.mark();
            }
        }
        out.event(json!({ "type": "content_block_stop", "index": index }));
    }
    let stop_reason = match reply.stop {
        Stop::Complete if reply.has_calls() => "tool_use",
        Stop::Complete => "end_turn",
        Stop::Length => "max_tokens",
        Stop::Refusal => "refusal",
    };
    out.event(json!({
        "type": "message_delta",
        "delta": { "stop_reason": stop_reason, "stop_sequence": null },
        "usage": { "output_tokens": usage.output },
    }));
    out.event(json!({ "type": "message_stop" }));
}

fn error(error: &ApiError) -> Value {
    let kind = match error.status.as_u16() {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    envelope(kind, error.message)
}

fn envelope(kind: &str, message: &str) -> Value {
    json!({ "type": "error", "error": { "type": kind, "message": message } })
}
