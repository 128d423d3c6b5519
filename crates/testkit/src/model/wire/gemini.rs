//! Gemini 3. The first call of each response is signed, and in the current turn must come back with its signature.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{ApiError, Format, call, file, joined_text, list, parsed, text, tool, usage};
use crate::model::playback::Frames;
use crate::model::reply::{Block, Stop};
use crate::model::rules::{Checked, require};
use crate::model::{Part, Reply, Request, Role};

pub(super) const FORMAT: Format = Format {
    content_type: "text/event-stream",
    overflow: "The input token count (1250000) exceeds the maximum number of tokens allowed (1048576).",
    read,
    write,
    write_error: |out| {
        let status = StatusCode::SERVICE_UNAVAILABLE;
        out.data(error(&ApiError { status, message: "The model is overloaded.", retry_after: None }));
    },
    error,
};

/// Stands in for the signature of a call that Gemini did not make, as it is and in base64.
const UNSIGNED: [&str; 2] = ["skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="];

fn read(body: &Value, request: &mut Request) -> Checked {
    request.system = joined_text(&body["systemInstruction"]["parts"]);
    for declaration in list(&body["tools"]).iter().flat_map(|entry| list(&entry["functionDeclarations"])) {
        require!(declaration["parameters"].is_null(), "`parameters` takes no JSON Schema: use parametersJsonSchema");
        request.tools.push(tool(declaration, "parametersJsonSchema"));
    }
    let contents = list(&body["contents"]);
    let has = |content: &Value, field: &str| list(&content["parts"]).iter().filter(|p| p.get(field).is_some()).count();
    let turn_start = contents.iter().rposition(|content| content["role"] == "user" && has(content, "text") > 0);
    for (index, content) in contents.iter().enumerate() {
        let calls = index.checked_sub(1).map_or(0, |before| has(&contents[before], "functionCall"));
        require!(has(content, "functionResponse") == calls, "contents.{index}: {calls} calls need as many responses");
        read_content(content, Some(index) > turn_start, request)
            .map_err(|reason| format!("contents.{index}: {reason}"))?;
    }
    Ok(())
}

fn read_content(content: &Value, is_current_turn: bool, request: &mut Request) -> Checked {
    let role = match text(&content["role"]) {
        "user" => Role::User,
        "model" => Role::Assistant,
        other => return Err(format!("unexpected role `{other}`")),
    };
    require!(!list(&content["parts"]).is_empty(), "parts must not be empty");
    let mut needs_signature = is_current_turn;
    for part in list(&content["parts"]) {
        let signature = part["thoughtSignature"].as_str();
        if let Some(function) = part.get("functionCall") {
            require!(signature.is_some() || !needs_signature, "function call is missing a thought_signature");
            let is_valid = |sent| UNSIGNED.contains(&sent) || sent == request.sign(&function["name"]);
            require!(signature.is_none_or(is_valid), "corrupted thought signature");
            needs_signature = false;
            request.push(role, call(&function["id"], &function["name"], function["args"].clone()));
        } else if let Some(function) = part.get("functionResponse") {
            let response = function["response"].as_object().ok_or("a function's response must be an object")?;
            let content = match response.values().next() {
                Some(Value::String(content)) if response.len() == 1 => content.clone(),
                _ => function["response"].to_string(),
            };
            let name = text(&function["name"]);
            request.push_result(text(&function["id"]), Some(name), content, response.contains_key("error"));
        } else if let Some(data) = part.get("inlineData") {
            request.push(role, file(text(&data["mimeType"]), text(&data["data"]))?);
        } else {
            let words = text(&part["text"]).to_owned();
            require!(!words.is_empty() || signature.is_some(), "a part must have one initialized field");
            request.push(role, if part["thought"] == true { Part::Reasoning(words) } else { Part::Text(words) });
        }
    }
    Ok(())
}

fn write(request: &Request, reply: &Reply, out: &mut Frames) {
    let chunk = |part: Value| {
        let candidate = json!({ "content": { "role": "model", "parts": [part] }, "index": 0 });
        json!({ "candidates": [candidate], "modelVersion": request.model })
    };
    out.mark();
    let mut is_first_call = true;
    for block in &reply.blocks {
        match block {
            Block::Text(pieces) => {
                for piece in pieces {
                    out.data(chunk(json!({ "text": piece })));
                    out.mark();
                }
            }
            Block::Reasoning(thought) => out.data(chunk(json!({ "text": thought, "thought": true }))),
            Block::Call { id, name, arguments } => {
                let mut part = json!({ "functionCall": { "name": name, "args": parsed(arguments) } });
                if let Some(id) = id {
                    part["functionCall"]["id"] = id.as_str().into();
                }
                if std::mem::take(&mut is_first_call) {
                    part["thoughtSignature"] = request.sign(&part["functionCall"]["name"]).into();
                }
                out.data(chunk(part));
                out.mark();
            }
        }
    }
    let (usage, mut last) = (usage(request, reply), chunk(json!({ "text": "" })));
    last["candidates"][0]["finishReason"] = match reply.stop {
        Stop::Complete => "STOP",
        Stop::Length => "MAX_TOKENS",
        Stop::Refusal => "SAFETY",
    }
    .into();
    last["usageMetadata"] = json!({
        "promptTokenCount": usage.input, "cachedContentTokenCount": usage.cached,
        "candidatesTokenCount": usage.output, "totalTokenCount": usage.input + usage.output,
    });
    out.data(last);
}

fn error(error: &ApiError) -> Value {
    let code = error.status.as_u16();
    let status = match code {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        503 => "UNAVAILABLE",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    let details = Vec::from_iter(error.retry_after.map(|wait| {
        json!({ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{}s", wait.as_secs_f64()) })
    }));
    json!({ "error": { "code": code, "message": error.message, "status": status, "details": details } })
}
