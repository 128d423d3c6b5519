//! One tool's odd schema must never make a provider refuse the request.

use serde_json::{Map, Value, json};
use switchboard_model::Tool;
use switchboard_testkit::model::{Reply, Wire};

use crate::support::Chat;

/// The schemas as the provider receives them.
async fn sent(schemas: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let (fake, mut chat) = Chat::scripted(Wire::Anthropic, [Reply::text("ok")]).await;
    let tool = |(index, schema)| Tool { name: format!("tool-{index}"), description: String::new(), schema };
    chat.tools = schemas.into_iter().enumerate().map(tool).collect();
    chat.say("hi").await.unwrap();
    fake.requests()[0].tools.iter().map(|tool| tool.schema.clone()).collect()
}

#[tokio::test]
async fn a_root_union_keeps_every_property_and_what_all_variants_require() {
    let variant = |kind: &str, field: &str| {
        let properties = json!({ "kind": { "const": kind }, field: { "type": "string" } });
        json!({ "properties": properties, "required": ["kind", field] })
    };
    let expected = json!({
        "type": "object",
        "properties": {
            "kind": { "anyOf": [{ "enum": ["mail"] }, { "enum": ["text"] }] },
            "address": { "type": "string" },
            "phone": { "type": "string" },
        },
        "required": ["kind"],
    });
    assert_eq!(sent([json!({ "oneOf": [variant("mail", "address"), variant("text", "phone")] })]).await, [expected]);
}

#[tokio::test]
async fn references_are_inlined_and_recursion_is_cut() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "allOf": [{ "$ref": "#/$defs/Node" }, { "properties": { "id": { "$ref": "#/$defs/Id" } }, "required": ["id"] }],
        "$defs": {
            "Id": { "type": "integer", "minimum": 1 },
            "Node": { "properties": { "next": { "$ref": "#/$defs/Node", "description": "The next node" } } },
        },
    });
    let properties = json!({ "next": { "description": "The next node" }, "id": { "type": "integer", "minimum": 1 } });
    assert_eq!(sent([schema]).await, [json!({ "type": "object", "properties": properties, "required": ["id"] })]);
}

#[tokio::test]
async fn what_providers_refuse_is_put_into_words() {
    let schema = json!({
        "properties": { "$filter": { "type": "string" }, "code": { "pattern": "^\\p{L}+$", "required": true } },
        "required": ["$filter"],
        "additionalProperties": false,
    });
    let expected = json!({
        "type": "object",
        "description": r#"Also requires the property "$filter": {"type":"string"}"#,
        "properties": { "code": { "description": "Must match ^\\p{L}+$" } },
    });
    assert_eq!(sent([schema]).await, [expected]);
}

#[tokio::test]
async fn references_that_multiply_stay_small() {
    let level = |depth: usize| {
        let fields = (0..20).map(|field| (format!("f{field}"), json!({ "$ref": format!("#/$defs/{}", depth + 1) })));
        (depth.to_string(), json!({ "properties": Map::from_iter(fields) }))
    };
    let schema = json!({ "$ref": "#/$defs/0", "$defs": Map::from_iter((0..20).map(level)) });
    assert!(sent([schema]).await[0].to_string().len() < 100_000);
}

#[tokio::test]
async fn any_json_at_all_is_accepted_as_a_schema() {
    fn arbitrary(random: &mut fastrand::Rng, depth: u8) -> Value {
        let keys = "type properties required items prefixItems anyOf oneOf allOf not enum const $ref $defs pattern \
                    additionalProperties exclusiveMinimum description a[b]";
        let leaves =
            json!([null, true, 3, "object", "array", "file", "type", "#", "#/$defs/type", "#/items", "other.json"]);
        match if depth == 0 { 0 } else { random.u8(..6) } {
            0 | 1 => random.choice(leaves.as_array().unwrap()).unwrap().clone(),
            2 => (0..random.u8(..4)).map(|_| arbitrary(random, depth - 1)).collect(),
            _ => (0..random.u8(..6))
                .map(|_| (random.choice(Vec::from_iter(keys.split(' '))).unwrap(), arbitrary(random, depth - 1)))
                .collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(7);
    assert_eq!(sent((0..2000).map(|_| arbitrary(&mut random, 5))).await.len(), 2000);
}
