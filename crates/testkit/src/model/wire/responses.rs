//! OpenAI Responses, with nothing stored: reasoning must come back encrypted, next to the item that followed it.

use serde_json::{Value, json};

use super::{Format, call, chat, data_url, halves, joined_text, list, new_id, parsed, text, tool, usage};
use crate::model::playback::Frames;
use crate::model::reply::{Block, Stop};
use crate::model::rules::{Checked, is_identifier, require};
use crate::model::{Part, Reply, Request, Role};

pub(super) const FORMAT: Format = Format {
    content_type: "text/event-stream",
    overflow: "Your input exceeds the context window of this model. Please adjust your input and try again.",
    read,
    write,
    write_error: |out| {
        let error = json!({ "code": "server_error", "message": "The server had an error" });
        out.event(json!({ "type": "response.failed", "response": { "status": "failed", "error": error } }));
    },
    error: chat::error,
};

/// Ends the id of an item that came right after reasoning.
const REASONED: &str = "_reasoned";

fn read(body: &Value, request: &mut Request) -> Checked {
    require!(body["stream"] == true, "stream: only streams are served");
    request.system = text(&body["instructions"]).into();
    for definition in list(&body["tools"]) {
        require!(definition["strict"] == false, "tools: without `strict: false`, optional fields become required");
        request.tools.push(tool(definition, "parameters"));
    }
    let items = list(&body["input"]);
    for (index, item) in items.iter().enumerate() {
        let follows_reasoning = index > 0 && items[index - 1]["type"] == "reasoning";
        let needs_reasoning = text(&item["id"]).ends_with(REASONED);
        require!(follows_reasoning || !needs_reasoning, "input.{index}: provided without its required reasoning item");
        require!(!follows_reasoning || item["role"] != "user", "input.{index}: reasoning without its following item");
        read_item(item, request).map_err(|reason| format!("input.{index}: {reason}"))?;
    }
    Ok(())
}

fn read_item(item: &Value, request: &mut Request) -> Checked {
    match item["type"].as_str().unwrap_or("message") {
        "message" => return read_message(item, request),
        "reasoning" => {
            require!(item["encrypted_content"] == request.sign(&item["id"]), "the encrypted content is not valid");
            request.push(Role::Assistant, Part::Reasoning(joined_text(&item["summary"])));
        }
        "function_call" => {
            require!(is_identifier(text(&item["call_id"]), ""), "invalid call_id {}", item["call_id"]);
            require!(item["id"].as_str().is_none_or(|id| id.starts_with("fc")), "expected an id that begins with fc");
            request.push(Role::Assistant, call(&item["call_id"], &item["name"], parsed(text(&item["arguments"]))));
        }
        "function_call_output" => {
            request.push_result(text(&item["call_id"]), None, joined_text(&item["output"]), false);
        }
        other => return Err(format!("unexpected item type `{other}`")),
    }
    Ok(())
}

fn read_message(message: &Value, request: &mut Request) -> Checked {
    let content = &message["content"];
    let role = match text(&message["role"]) {
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "system" | "developer" => {
            request.system += &joined_text(content);
            return Ok(());
        }
        other => return Err(format!("unexpected role `{other}`")),
    };
    if let Some(words) = content.as_str() {
        request.push(role, Part::Text(words.into()));
    }
    for part in list(content) {
        let part = match (role, text(&part["type"])) {
            (Role::User, "input_text") | (Role::Assistant, "output_text") => Part::Text(text(&part["text"]).into()),
            (Role::User, "input_image") => data_url(&part["image_url"])?,
            (Role::User, "input_file") if part["filename"].is_string() => data_url(&part["file_data"])?,
            (_, other) => return Err(format!("invalid content part of type `{other}`")),
        };
        request.push(role, part);
    }
    Ok(())
}

fn write(request: &Request, reply: &Reply, out: &mut Frames) {
    let mut response = json!({
        "id": new_id("resp"), "object": "response", "created_at": 1, "model": request.model,
        "status": "in_progress", "output": [],
    });
    out.event(json!({ "type": "response.created", "response": response }));
    out.mark();
    let mut output = Vec::<Value>::new();
    for (index, block) in reply.blocks.iter().enumerate() {
        let suffix = if output.last().is_some_and(|item| item["type"] == "reasoning") { REASONED } else { "" };
        let item = write_item(request, block, index, suffix, out);
        out.event(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
        output.push(item);
    }
    let usage = usage(request, reply);
    let (status, details) = match reply.stop {
        Stop::Complete => ("completed", Value::Null),
        Stop::Length => ("incomplete", json!({ "reason": "max_output_tokens" })),
        Stop::Refusal => ("incomplete", json!({ "reason": "content_filter" })),
    };
    response["status"] = status.into();
    response["incomplete_details"] = details;
    response["output"] = output.into();
    response["usage"] = json!({
        "input_tokens": usage.input, "input_tokens_details": { "cached_tokens": usage.cached },
        "output_tokens": usage.output, "output_tokens_details": { "reasoning_tokens": 0 },
        "total_tokens": usage.input + usage.output,
    });
    out.event(json!({ "type": format!("response.{status}"), "response": response }));
}

/// Streams one item, and returns it whole.
fn write_item(request: &Request, block: &Block, index: usize, id_suffix: &str, out: &mut Frames) -> Value {
    let added = |item: &Value| json!({ "type": "response.output_item.added", "output_index": index, "item": item });
    let delta = |kind: &str, item: &Value, piece: &str| json!({ "type": kind, "item_id": item["id"], "output_index": index, "content_index": 0, "delta": piece });
    match block {
        Block::Text(pieces) => {
            let id = new_id("msg") + id_suffix;
            let mut item =
                json!({ "type": "message", "id": id, "role": "assistant", "status": "in_progress", "content": [] });
            out.event(added(&item));
            for piece in pieces {
                out.event(delta("response.output_text.delta", &item, piece));
                out.mark();
            }
            item["status"] = "completed".into();
            item["content"] = json!([{ "type": "output_text", "text": pieces.concat(), "annotations": [] }]);
            item
        }
        Block::Reasoning(summary) => {
            let mut item = json!({ "type": "reasoning", "id": new_id("rs"), "summary": [] });
            out.event(added(&item));
            item["summary"] = json!([{ "type": "summary_text", "text": summary }]);
            if list(&request.body["include"]).iter().any(|field| field == "reasoning.encrypted_content") {
                item["encrypted_content"] = request.sign(&item["id"]).into();
            }
            item
        }
        Block::Call { id, name, arguments } => {
            let mut item = json!({
                "type": "function_call", "id": new_id("fc") + id_suffix, "status": "in_progress",
                "call_id": id.clone().unwrap_or_else(|| new_id("call")), "name": name, "arguments": "",
            });
            out.event(added(&item));
            for half in halves(arguments) {
                out.event(delta("response.function_call_arguments.delta", &item, half));
            }
            out.mark();
            item["status"] = "completed".into();
            item["arguments"] = arguments.as_str().into();
            item
        }
    }
}
