//! The fake must refuse what it claims to. The providers' tests cover what it accepts.

use super::*;
use serde_json::{Value, json};

async fn post(model: &FakeModel, wire: Wire, body: &Value) -> reqwest::Response {
    let key = wire.key().unwrap();
    let (path, header, value) = match wire {
        Wire::Anthropic => ("v1/messages", "x-api-key", key.to_owned()),
        Wire::Gemini => ("v1beta/models/m:streamGenerateContent?alt=sse", "x-goog-api-key", key.to_owned()),
        _ => ("v1/responses", "authorization", format!("Bearer {key}")),
    };
    let request = reqwest::Client::new().post(format!("{}/{path}", model.url()));
    request.header(header, value).header("anthropic-version", "2023-06-01").json(body).send().await.unwrap()
}

async fn assert_refused(wire: Wire, body: Value, reason: &str) {
    let model = FakeModel::start(|_| Reply::text("ok")).await;
    assert_eq!(post(&model, wire, &body).await.status(), 400, "{body}");
    assert!(model.refusals()[0].contains(reason), "{:?} should mention {reason}", model.refusals());
    assert!(model.requests().is_empty());
}

/// An Anthropic request whose messages alternate, starting with the user's.
fn conversation(contents: &[Value]) -> Value {
    let messages = contents.iter().zip(["user", "assistant"].iter().cycle());
    let messages: Vec<_> = messages.map(|(content, role)| json!({ "role": role, "content": content })).collect();
    json!({ "model": "m", "max_tokens": 9, "stream": true, "messages": messages })
}

#[tokio::test]
async fn refuses_broken_histories() {
    let (hi, text) = (json!("hi"), json!({ "type": "text", "text": "so" }));
    let call = json!([{ "type": "tool_use", "id": "a", "name": "t", "input": {} }]);
    let result = json!({ "type": "tool_result", "tool_use_id": "a", "content": "done" });
    for (contents, reason) in [
        (json!([hi, call, hi]), "has no result"),
        (json!([hi, hi, [result]]), "has no call"),
        (json!([hi, call, [result, result]]), "has no call"),
        (json!([hi, call, [text, result]]), "must come first"),
        (json!([hi, call, [result], call, [result]]), "is repeated"),
        (json!([hi, [], hi]), "non-empty content"),
        (json!([" \n"]), "non-whitespace"),
        (json!([hi, hi]), "must end with a user message"),
    ] {
        assert_refused(Wire::Anthropic, conversation(contents.as_array().unwrap()), reason).await;
    }
}

#[tokio::test]
async fn refuses_bad_tools() {
    let tool = |name: &str, field: Value| json!({ "name": name, "input_schema": { "type": "object", "properties": { "field": field } } });
    let union = json!({ "name": "t", "input_schema": { "type": "object", "properties": {}, "oneOf": [{}] } });
    for (tools, reason) in [
        (json!([tool("a.b", json!({}))]), "invalid tool name"),
        (json!([tool("t", json!({})), tool("t", json!({}))]), "is repeated"),
        (json!([union]), "oneOf at the top level"),
        (json!([tool("t", json!({ "type": "array" }))]), "missing items"),
        (json!([tool("t", json!({ "$ref": "#/$defs/gone" }))]), "$ref cannot be"),
    ] {
        let mut body = conversation(&[json!("hi")]);
        body["tools"] = tools;
        assert_refused(Wire::Anthropic, body, reason).await;
    }
}

#[tokio::test]
async fn binds_thinking_to_all_that_came_before() {
    let model = FakeModel::start(|_| Reply::text("ok")).await;
    post(&model, Wire::Anthropic, &conversation(&[json!("hi")])).await;
    let signature = model.requests()[0].sign_conversation("hmm");
    let said =
        json!([{ "type": "thinking", "thinking": "hmm", "signature": signature }, { "type": "text", "text": "ok" }]);
    let intact = conversation(&[json!("hi"), said, json!("more")]);
    assert_eq!(post(&model, Wire::Anthropic, &intact).await.status(), 200);

    let changes: [fn(&mut Value); 4] = [
        |body| body["system"] = json!("new"),
        |body| body["tools"] = json!([{ "name": "t", "input_schema": { "type": "object", "properties": {} } }]),
        |body| body["messages"][0]["content"] = json!("hello"),
        |body| body["messages"][1]["content"][0]["thinking"] = json!("edited"),
    ];
    for change in changes {
        let mut body = intact.clone();
        change(&mut body);
        assert_refused(Wire::Anthropic, body, "bound to a different conversation").await;
    }
}

#[tokio::test]
async fn refuses_calls_that_lost_their_reasoning() {
    let contents = json!([
        { "role": "user", "parts": [{ "text": "hi" }] },
        { "role": "model", "parts": [{ "functionCall": { "name": "t", "args": {} } }] },
        { "role": "user", "parts": [{ "functionResponse": { "name": "t", "response": {} } }] },
    ]);
    assert_refused(Wire::Gemini, json!({ "contents": contents }), "missing a thought_signature").await;

    let input = json!([
        { "role": "user", "content": "hi" },
        { "type": "function_call", "id": "fc_1_reasoned", "call_id": "a", "name": "t", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "a", "output": "done" },
    ]);
    assert_refused(Wire::Responses, json!({ "model": "m", "stream": true, "input": input }), "required reasoning")
        .await;
}

#[tokio::test]
async fn a_gate_holds_the_rest_of_a_stream_and_sees_a_client_leave() {
    let (opened, left) = (Gate::new(), Gate::new());
    let model = FakeModel::script([&opened, &left].map(|gate| Reply::text("early late").hold_after(1, gate))).await;
    let body = conversation(&[json!("hi")]);

    let mut response = post(&model, Wire::Anthropic, &body).await;
    opened.reached().await;
    let mut received = String::new();
    while !received.contains("early") {
        received += str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
    }
    assert!(!received.contains("late"));
    opened.open();
    assert!(response.text().await.unwrap().contains("late"));

    drop(post(&model, Wire::Anthropic, &body).await);
    left.abandoned().await;

    assert_eq!(post(&model, Wire::Anthropic, &body).await.status(), 400);
    assert_eq!(model.refusals(), ["the script has run out"]);
}
