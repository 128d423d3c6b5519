//! Ollama's own API: lines of JSON, with each call whole.

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Format, call, list, new_id, parsed, text, tool, usage};
use crate::model::playback::Frames;
use crate::model::reply::{Block, Stop};
use crate::model::rules::{Checked, require};
use crate::model::{FakeModel, Part, Reply, Request, Role};

pub(super) const FORMAT: Format = Format {
    content_type: "application/x-ndjson",
    overflow: "the input length exceeds the context length",
    read,
    write,
    write_error: |out| out.line(json!({ "error": "an error was encountered while running the model" })),
    error: |error| json!({ "error": error.message }),
};

/// A model that cannot chat, listed first as if it had been pulled last.
const EMBEDDER: &str = "fake-embedder";

pub(in crate::model) async fn tags() -> Json<Value> {
    let models = [EMBEDDER, FakeModel::MODEL].map(|name| format!("{name}:latest"));
    Json(json!({ "models": models.map(|name| json!({ "name": name, "model": name })) }))
}

pub(in crate::model) async fn show(Json(body): Json<Value>) -> (StatusCode, Json<Value>) {
    let capabilities = match text(&body["model"]).trim_end_matches(":latest") {
        FakeModel::MODEL => json!(["completion", "tools", "vision"]),
        EMBEDDER => json!(["embedding"]),
        other => return (StatusCode::NOT_FOUND, Json(json!({ "error": format!("model '{other}' not found") }))),
    };
    let info = json!({ "general.architecture": "llama", "llama.context_length": 8192 });
    (StatusCode::OK, Json(json!({ "capabilities": capabilities, "model_info": info })))
}

fn read(body: &Value, request: &mut Request) -> Checked {
    require!(body["stream"] != false, "stream: only streams are served");
    request.tools = list(&body["tools"]).iter().map(|entry| tool(&entry["function"], "parameters")).collect();
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        require!(message["content"].is_string() || message["content"].is_null(), "messages.{index}: not a string");
        let content = text(&message["content"]).to_owned();
        let role = match text(&message["role"]) {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "system" => {
                request.system += &content;
                continue;
            }
            "tool" => {
                request.push_result(text(&message["tool_call_id"]), message["tool_name"].as_str(), content, false);
                continue;
            }
            other => return Err(format!("messages.{index}: unexpected role `{other}`")),
        };
        let thinking = message["thinking"].as_str().map(|thinking| Part::Reasoning(thinking.into()));
        let words = (!content.is_empty()).then_some(Part::Text(content));
        let images = list(&message["images"]).iter();
        let images = images.map(|image| Part::File { media_type: String::new(), base64: text(image).into() });
        let calls = list(&message["tool_calls"]).iter();
        let calls = calls.map(|it| call(&it["id"], &it["function"]["name"], it["function"]["arguments"].clone()));
        thinking.into_iter().chain(words).chain(images).chain(calls).for_each(|part| request.push(role, part));
    }
    Ok(())
}

fn write(request: &Request, reply: &Reply, out: &mut Frames) {
    let chunk = |field: &str, value: Value| {
        let mut message = json!({ "role": "assistant", "content": "" });
        message[field] = value;
        json!({ "model": request.model, "created_at": "2026-01-01T00:00:00Z", "message": message, "done": false })
    };
    out.mark();
    let mut index = 0;
    for block in &reply.blocks {
        match block {
            Block::Text(pieces) => {
                for piece in pieces {
                    out.line(chunk("content", json!(piece)));
                    out.mark();
                }
            }
            Block::Reasoning(thinking) => out.line(chunk("thinking", json!(thinking))),
            Block::Call { id, name, arguments } => {
                let id = id.clone().unwrap_or_else(|| new_id("call"));
                let function = json!({ "index": index, "name": name, "arguments": parsed(arguments) });
                out.line(chunk("tool_calls", json!([{ "id": id, "function": function }])));
                out.mark();
                index += 1;
            }
        }
    }
    let (usage, mut last) = (usage(request, reply), chunk("content", json!("")));
    last["done"] = true.into();
    last["done_reason"] = if reply.stop == Stop::Length { "length" } else { "stop" }.into();
    last["prompt_eval_count"] = usage.input.into();
    last["eval_count"] = usage.output.into();
    out.line(last);
}
