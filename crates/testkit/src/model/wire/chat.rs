//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{ApiError, Format, call, data_url, halves, joined_text, list, new_id, parsed, text, tool, usage};
use crate::model::playback::Frames;
use crate::model::reply::{Block, Stop};
use crate::model::rules::{Checked, require};
use crate::model::{Part, Reply, Request, Role};

pub(super) const FORMAT: Format = Format {
    content_type: "text/event-stream",
    overflow: "This model's maximum context length is 128000 tokens. However, your messages resulted in 250000 tokens.",
    read,
    write,
    write_error: |out| out.data(json!({ "error": { "message": "The server had an error", "type": "server_error" } })),
    error,
};

fn read(body: &Value, request: &mut Request) -> Checked {
    require!(body["stream"] == true, "stream: only streams are served");
    require!(body["tools"] != json!([]), "tools: empty array");
    require!(list(&body["tools"]).len() <= 128, "tools: array too long, 128 at most");
    request.tools = list(&body["tools"]).iter().map(|entry| tool(&entry["function"], "parameters")).collect();
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        read_message(message, request).map_err(|reason| format!("messages.{index}: {reason}"))?;
    }
    Ok(())
}

fn read_message(message: &Value, request: &mut Request) -> Checked {
    let content = &message["content"];
    match text(&message["role"]) {
        "system" | "developer" => request.system += &joined_text(content),
        "tool" => request.push_result(text(&message["tool_call_id"]), None, joined_text(content), false),
        "user" if content.is_string() => request.push(Role::User, Part::Text(joined_text(content))),
        "user" => {
            require!(!list(content).is_empty(), "content: empty array");
            for part in list(content) {
                let part = match text(&part["type"]) {
                    "text" => Part::Text(text(&part["text"]).into()),
                    "image_url" => data_url(&part["image_url"]["url"])?,
                    "file" if part["file"]["filename"].is_string() => data_url(&part["file"]["file_data"])?,
                    other => return Err(format!("invalid content part of type `{other}`")),
                };
                request.push(Role::User, part);
            }
        }
        "assistant" => {
            let (words, calls) = (joined_text(content), list(&message["tool_calls"]));
            require!(message["tool_calls"] != json!([]), "tool_calls: empty array");
            require!(!words.is_empty() || !calls.is_empty(), "an assistant message needs content or tool_calls");
            if let Some(reasoning) = message["reasoning_content"].as_str() {
                request.push(Role::Assistant, Part::Reasoning(reasoning.into()));
            }
            if !words.is_empty() {
                request.push(Role::Assistant, Part::Text(words));
            }
            for entry in calls {
                require!((1..=40).contains(&text(&entry["id"]).len()), "a call id has 1 to 40 characters");
                let arguments = entry["function"]["arguments"].as_str().ok_or("arguments must be a string")?;
                request.push(Role::Assistant, call(&entry["id"], &entry["function"]["name"], parsed(arguments)));
            }
        }
        other => return Err(format!("unexpected role `{other}`")),
    }
    Ok(())
}

fn write(request: &Request, reply: &Reply, out: &mut Frames) {
    let id = new_id("chatcmpl");
    let chunk = |choices: Value| json!({ "id": id, "object": "chat.completion.chunk", "created": 1, "model": request.model, "choices": choices });
    let delta = |delta: Value| chunk(json!([{ "index": 0, "delta": delta, "finish_reason": null }]));
    out.data(delta(json!({ "role": "assistant", "content": "" })));
    out.mark();
    let mut index = 0;
    for block in &reply.blocks {
        match block {
            Block::Text(pieces) => {
                for piece in pieces {
                    out.data(delta(json!({ "content": piece })));
                    out.mark();
                }
            }
            Block::Reasoning(reasoning) => out.data(delta(json!({ "reasoning_content": reasoning }))),
            Block::Call { id, name, arguments } => {
                out.data(delta(json!({ "tool_calls": [{
                    "index": index, "id": id.clone().unwrap_or_else(|| new_id("call")), "type": "function",
                    "function": { "name": name, "arguments": "" },
                }]})));
                for half in halves(arguments) {
                    out.data(delta(json!({ "tool_calls": [{ "index": index, "function": { "arguments": half } }] })));
                }
                out.mark();
                index += 1;
            }
        }
    }
    let finish_reason = match reply.stop {
        Stop::Complete if reply.has_calls() => "tool_calls",
        Stop::Complete => "stop",
        Stop::Length => "length",
        Stop::Refusal => "content_filter",
    };
    out.data(chunk(json!([{ "index": 0, "delta": {}, "finish_reason": finish_reason }])));
    if request.body["stream_options"]["include_usage"] == true {
        let (usage, mut last) = (usage(request, reply), chunk(json!([])));
        last["usage"] = json!({
            "prompt_tokens": usage.input, "prompt_tokens_details": { "cached_tokens": usage.cached },
            "completion_tokens": usage.output, "total_tokens": usage.input + usage.output,
        });
        out.data(last);
    }
    out.data("[DONE]");
}

pub(super) fn error(error: &ApiError) -> Value {
    let (kind, code) = match error.status.as_u16() {
        400 if error.message.contains(" context ") => ("invalid_request_error", Some("context_length_exceeded")),
        401 => ("invalid_request_error", Some("invalid_api_key")),
        429 => ("requests", Some("rate_limit_exceeded")),
        500.. => ("server_error", None),
        _ => ("invalid_request_error", None),
    };
    json!({ "error": { "message": error.message, "type": kind, "param": null, "code": code } })
}
