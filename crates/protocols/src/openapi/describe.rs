//! An app's actions, as OpenAPI 3.1. Each is one operation.

use serde_json::{Map, Value, json};
use switchboard_engine::{Action, App};

use super::list;

/// The description of `actions`, which are served at `url` and `/actions/NAME`.
pub fn describe<'a>(app: &App, actions: impl Iterator<Item = &'a Action>, url: &str) -> Value {
    let mut schemas = Map::new();
    let paths: Map<_, _> = actions.map(|it| (format!("/actions/{}", it.name()), path_of(it, &mut schemas))).collect();
    let text = json!({"type": "string"});
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
        content(json!({"type": "object", "properties": properties, "required": required}))
    };
    json!({
        "openapi": "3.1.0",
        "info": {"title": app.name(), "description": app.description(), "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": url}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "parameters": {"IdempotencyKey": {
                "name": "Idempotency-Key",
                "in": "header",
                "description": "With the same key, the same request again returns the recorded answer and runs nothing",
                "schema": text,
            }},
            "responses": {
                "Pending": {
                    "description": "The call waits for a person. Follow its run for the result",
                    "content": object(json!({"status": {"const": "pending"}, "approvalId": text, "runId": text})),
                },
                "Error": {
                    "description": "After a 4xx status nothing was done. After 502 the effect may have happened",
                    "content": object(json!({"error": text})),
                },
            },
        },
    })
}

fn path_of(action: &Action, schemas: &mut Map<String, Value>) -> Value {
    let mut component = |part: &str, schema: &Value| {
        let name = format!("{}.{part}", action.name());
        let (place, mut schema) = (format!("#/components/schemas/{name}"), schema.clone());
        // With an id of its own it would be another document, in which the new references lead nowhere.
        schema.as_object_mut().map(|keywords| keywords.shift_remove("$id"));
        move_references(&mut schema, &place);
        schemas.insert(name, schema);
        content(json!({"$ref": place}))
    };
    let mut operation = json!({
        "operationId": action.name(),
        "description": action.description(),
        "responses": {
            "200": {"description": "The result", "content": component("output", action.output_schema())},
            "default": {"$ref": "#/components/responses/Error"},
        },
    });
    if action.may_wait() || !action.is_read() {
        operation["responses"]["202"] = json!({"$ref": "#/components/responses/Pending"});
    }
    if let Some(parameters) = query_of(action) {
        operation["parameters"] = parameters;
        return json!({"get": operation});
    }
    operation["parameters"] = json!([{"$ref": "#/components/parameters/IdempotencyKey"}]);
    operation["requestBody"] = json!({"required": true, "content": component("input", action.input_schema())});
    json!({"post": operation})
}

/// A read's input as query parameters, if they can say all of it and it holds no secret.
fn query_of(action: &Action) -> Option<Value> {
    let (input, none) = (action.input_schema(), Map::new());
    let is_simple = |(keyword, value): (&String, &Value)| {
        matches!(&**keyword, "type" | "properties" | "required" | "title" | "description" | "$schema")
            || keyword == "additionalProperties" && *value == false
    };
    if !action.is_read() || action.is_sensitive() || !input.as_object()?.iter().all(is_simple) {
        return None;
    }
    let parameter = |(name, schema): (&String, &Value)| {
        // Null is said by leaving a parameter out.
        let mut kinds = list(&schema["type"]).chain([&schema["type"]]).filter(|it| it.is_string() && *it != "null");
        let kind = kinds.next().filter(|kind| *kind != "object" && *kind != "array" && kinds.next().is_none())?;
        let mut schema = schema.clone();
        schema["type"] = kind.clone();
        schema.as_object_mut()?.retain(|_, value| !value.is_null());
        let is_required = list(&input["required"]).any(|it| it == name);
        schema
            .get("$ref")
            .is_none()
            .then(|| json!({"name": name, "in": "query", "required": is_required, "schema": schema}))
    };
    input["properties"].as_object().unwrap_or(&none).iter().map(parameter).collect()
}

/// A schema's references start from its own top, which is now at `place`.
fn move_references(schema: &mut Value, place: &str) {
    match schema {
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                match value.as_str().filter(|_| keyword == "$ref").and_then(|it| it.strip_prefix('#')) {
                    Some(pointer) if pointer.is_empty() || pointer.starts_with('/') => {
                        *value = format!("{place}{pointer}").into();
                    }
                    _ => move_references(value, place),
                }
            }
        }
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| move_references(schema, place)),
        _ => {}
    }
}

fn content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}
