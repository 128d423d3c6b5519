//! OpenAPI's schemas as JSON Schema 2020-12 that stands alone, and that describes a request.

use serde_json::{Map, Value, json};
use switchboard_engine::Result;

use super::{Description, list};

/// Converts the schemas of one operation, and gathers what they refer to.
pub(super) struct Converter<'a> {
    description: &'a Description,
    /// Each reference so far. Its position is its name in `$defs`.
    references: Vec<&'a str>,
}

impl<'a> Converter<'a> {
    pub(super) fn new(description: &'a Description) -> Self {
        Self { description, references: Vec::new() }
    }

    pub(super) fn convert(&mut self, schema: &'a Value) -> Value {
        let Some(keywords) = schema.as_object() else {
            return if schema.is_boolean() { schema.clone() } else { json!({}) };
        };
        let converted = keywords
            .iter()
            .filter_map(|(keyword, value)| Some((keyword.clone(), self.convert_keyword(schema, keyword, value)?)));
        let converted = Value::Object(converted.collect());
        if schema["nullable"] == true { json!({"anyOf": [converted, {"type": "null"}]}) } else { converted }
    }

    /// `None` drops a keyword.
    fn convert_keyword(&mut self, schema: &'a Value, keyword: &str, value: &'a Value) -> Option<Value> {
        let description = self.description;
        // The service sets these itself.
        let is_read_only =
            |name: &str| description.resolve(&schema["properties"][name]).is_ok_and(|it| it["readOnly"] == true);
        Some(match keyword {
            "$ref" => format!("#/$defs/{}", self.position_of(value.as_str()?)).into(),
            "items"
            | "additionalProperties"
            | "not"
            | "if"
            | "then"
            | "else"
            | "contains"
            | "propertyNames"
            | "unevaluatedProperties"
            | "unevaluatedItems" => self.convert(value),
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => list(value).map(|it| self.convert(it)).collect(),
            "properties" | "patternProperties" | "dependentSchemas" => {
                let writable = value.as_object()?.iter().filter(|(name, _)| !is_read_only(name));
                writable.map(|(name, it)| (name.clone(), self.convert(it))).collect()
            }
            "required" => {
                value.as_array()?.iter().filter(|name| !name.as_str().is_some_and(is_read_only)).cloned().collect()
            }
            // In 3.0 these are flags on the bound.
            "exclusiveMinimum" if value.is_boolean() => schema.get("minimum").filter(|_| value == true)?.clone(),
            "exclusiveMaximum" if value.is_boolean() => schema.get("maximum").filter(|_| value == true)?.clone(),
            "nullable" | "discriminator" | "xml" | "externalDocs" | "example" | "examples" | "$defs" | "$id"
            | "$schema" => return None,
            extension if extension.starts_with("x-") => return None,
            _ => value.clone(),
        })
    }

    fn position_of(&mut self, reference: &'a str) -> usize {
        self.references.iter().position(|known| *known == reference).unwrap_or_else(|| {
            self.references.push(reference);
            self.references.len() - 1
        })
    }

    /// The `$defs` of all that was converted.
    pub(super) fn definitions(mut self) -> Result<Map<String, Value>> {
        let mut definitions = Map::new();
        while let Some(reference) = self.references.get(definitions.len()) {
            let target = self.description.target(reference)?;
            self.description.resolve(target)?;
            definitions.insert(definitions.len().to_string(), self.convert(target));
        }
        Ok(definitions)
    }
}
