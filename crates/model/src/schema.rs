//! Rewrites a tool's schema in the part of JSON Schema that every provider accepts.
//!
//! A provider refuses a whole request over one schema, and schemas come from MCP servers and API descriptions that
//! nobody checked. The rewrite only guides the model: calls are validated against the original.

use serde_json::{Map, Value, json};

type Keywords = Map<String, Value>;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
/// Below this depth, any value is allowed.
const MAX_DEPTH: usize = 16;
/// After this many subschemas no more references are followed, since inlining them can grow exponentially.
const MAX_SUBSCHEMAS: usize = 2000;

pub(crate) fn portable(schema: &Value) -> Value {
    let mut root = Rewriter { document: schema, following: vec!["#"], subschemas: 0 }.rewrite(schema, 0);
    flatten_union(&mut root);
    root.retain(|keyword, _| matches!(&**keyword, "description" | "properties" | "required" | "additionalProperties"));
    root.insert("type".into(), "object".into());
    describe_odd_properties(&mut root);
    root.into()
}

struct Rewriter<'a> {
    document: &'a Value,
    /// The references being inlined. A repeat is a recursive type, which is cut there.
    following: Vec<&'a str>,
    subschemas: usize,
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value, depth: usize) -> Keywords {
        let mut result = Keywords::new();
        let Some(keywords) = schema.as_object().filter(|_| depth <= MAX_DEPTH) else { return result };
        self.subschemas += 1;
        for (keyword, value) in keywords {
            if let Some((keyword, value)) = self.rewrite_keyword(keyword, value, depth + 1) {
                result.insert(keyword.into(), value);
            }
        }
        if let Some(pattern) = schema["pattern"].as_str() {
            // Providers check a pattern against their own dialect of regular expressions.
            describe(&mut result, &format!("Must match {pattern}"));
        }
        if let Some(target) = schema["$ref"].as_str().and_then(|reference| self.follow(reference, depth)) {
            merge(&mut result, target);
        }
        for part in schema["allOf"].as_array().into_iter().flatten() {
            merge(&mut result, self.rewrite(part, depth + 1));
        }
        let is_array =
            |kind: &Value| kind == "array" || kind.as_array().is_some_and(|all| all.contains(&json!("array")));
        if result.get("type").is_some_and(is_array) {
            result.entry("items").or_insert(json!({}));
        }
        result
    }

    /// `None` drops a keyword that is unknown or malformed.
    fn rewrite_keyword(&mut self, keyword: &'a str, value: &'a Value, depth: usize) -> Option<(&'a str, Value)> {
        let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
        let rewritten = match (keyword, value) {
            ("type", Value::Array(names)) => distinct(names.iter().filter(|name| is_type(name)))?,
            ("type", name) if is_type(name) => name.clone(),
            ("required", Value::Array(names)) => distinct(names.iter().filter(|name| name.is_string()))?,
            ("enum", Value::Array(values)) if !values.is_empty() => value.clone(),
            ("const", _) => return Some(("enum", json!([value]))),
            ("properties", Value::Object(properties)) => properties
                .iter()
                .map(|(name, schema)| (name.clone(), Value::from(self.rewrite(schema, depth))))
                .collect(),
            ("anyOf" | "oneOf", Value::Array(options)) => return Some(("anyOf", self.rewrite_all(options, depth)?)),
            ("items" | "prefixItems", Value::Array(positions)) => {
                return Some(("items", json!({ "anyOf": self.rewrite_all(positions, depth)? })));
            }
            ("items" | "additionalProperties", Value::Object(_)) => self.rewrite(value, depth).into(),
            ("minLength" | "maxLength" | "minItems" | "maxItems", _) if value.is_u64() => value.clone(),
            ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", Value::Number(_))
            | ("description" | "format", Value::String(_))
            | ("additionalProperties" | "uniqueItems", Value::Bool(_))
            | ("examples", Value::Array(_))
            | ("default", _) => value.clone(),
            _ => return None,
        };
        Some((keyword, rewritten))
    }

    fn rewrite_all(&mut self, schemas: &'a [Value], depth: usize) -> Option<Value> {
        (!schemas.is_empty()).then(|| schemas.iter().map(|schema| self.rewrite(schema, depth)).collect())
    }

    /// Inlines a reference, since Ollama shows a model no definitions.
    fn follow(&mut self, reference: &'a str, depth: usize) -> Option<Keywords> {
        if self.following.contains(&reference) || self.subschemas > MAX_SUBSCHEMAS {
            return None;
        }
        let target = self.document.pointer(reference.strip_prefix('#')?)?;
        self.following.push(reference);
        let target = self.rewrite(target, depth + 1);
        self.following.pop();
        Some(target)
    }
}

/// Adds the constraints of `other`. Where both have a keyword, `schema`'s stands.
fn merge(schema: &mut Keywords, other: Keywords) {
    for (keyword, value) in other {
        match (&*keyword, schema.get_mut(&keyword), value) {
            (_, None, value) => drop(schema.insert(keyword, value)),
            ("properties", Some(Value::Object(ours)), Value::Object(theirs)) => {
                for (name, property) in theirs {
                    ours.entry(name).or_insert(property);
                }
            }
            ("required", Some(Value::Array(ours)), Value::Array(mut theirs)) => {
                theirs.retain(|name| !ours.contains(name));
                ours.extend(theirs);
            }
            _ => {}
        }
    }
}

/// No provider takes a union at the root. It becomes one object that requires only what every variant requires.
fn flatten_union(schema: &mut Keywords) {
    let Some(Value::Array(mut variants)) = schema.shift_remove("anyOf") else { return };
    variants.iter_mut().filter_map(Value::as_object_mut).for_each(flatten_union);
    let mut properties = Keywords::new();
    for (name, _) in variants.iter().filter_map(|variant| variant["properties"].as_object()).flatten() {
        properties.entry(name).or_insert_with(|| {
            let forms = distinct(variants.iter().filter_map(|variant| variant["properties"].get(name)));
            let forms = forms.unwrap_or_default();
            if forms.get(1).is_some() { json!({ "anyOf": forms }) } else { forms[0].clone() }
        });
    }
    let requires =
        |variant: &Value, name: &str| variant["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
    let required: Value =
        properties.keys().filter(|name| variants.iter().all(|it| requires(it, name))).cloned().collect();
    merge(schema, Keywords::from_iter([("properties".into(), properties.into()), ("required".into(), required)]));
}

/// Anthropic refuses a property with a name such as `$filter`, but its models can still be told to send one.
fn describe_odd_properties(root: &mut Keywords) {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let properties = if let Some(Value::Object(all)) = root.shift_remove("properties") { all } else { Keywords::new() };
    let mut required = if let Some(Value::Array(all)) = root.shift_remove("required") { all } else { Vec::new() };
    let (plain, odd): (Keywords, Keywords) = properties.into_iter().partition(|(name, _)| is_plain(name));
    for (name, schema) in odd {
        let verb = if required.contains(&json!(name)) { "requires" } else { "takes" };
        describe(root, &format!("Also {verb} the property {}: {schema}", json!(name)));
        root.shift_remove("additionalProperties");
    }
    // Gemini refuses a required property that is not defined.
    required.retain(|name| name.as_str().is_some_and(|name| plain.contains_key(name)));
    root.insert("properties".into(), plain.into());
    if !required.is_empty() {
        root.insert("required".into(), required.into());
    }
}

fn describe(schema: &mut Keywords, sentence: &str) {
    let earlier = schema.get("description").and_then(Value::as_str);
    let description = earlier.map_or_else(|| sentence.into(), |earlier| format!("{earlier}\n{sentence}"));
    schema.insert("description".into(), description.into());
}

/// The values without repeats, or `None` if there are none.
fn distinct<'a>(values: impl Iterator<Item = &'a Value>) -> Option<Value> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(value) {
            kept.push(value.clone());
        }
    }
    (!kept.is_empty()).then_some(kept.into())
}
