//! The JSON Schema of an action's input or output.

use std::sync::{Arc, LazyLock, OnceLock};

use jsonschema::Validator;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::{Error, Result, limits, text};

type Derive = Box<dyn FnOnce() -> Value + Send>;

/// Derived and compiled on first use, which keeps both out of start-up.
#[derive(Clone)]
pub(crate) struct Schema(Arc<Lazy>);

struct Lazy {
    json: LazyLock<Value, Derive>,
    validator: OnceLock<Result<Validator>>,
}

impl Schema {
    pub(crate) fn of_input<T: JsonSchema>() -> Self {
        let derive: fn() -> Value = || derive::<T>(SchemaSettings::draft2020_12().for_deserialize());
        Self::lazy(Box::new(derive))
    }

    pub(crate) fn of_output<T: JsonSchema>() -> Self {
        let derive: fn() -> Value = || derive::<T>(SchemaSettings::draft2020_12().for_serialize());
        Self::lazy(Box::new(derive))
    }

    fn lazy(derive: Derive) -> Self {
        Self(Arc::new(Lazy { json: LazyLock::new(derive), validator: OnceLock::new() }))
    }

    pub(crate) fn json(&self) -> &Value {
        &self.0.json
    }

    pub(crate) fn validator(&self) -> Result<&Validator> {
        let compile = || jsonschema::validator_for(self.json()).map_err(|error| format!("its schema is bad: {error}"));
        self.0.validator.get_or_init(|| compile().map_err(Error::unavailable)).as_ref().map_err(Error::clone)
    }

    /// Refuses an input that does not fit, and names the fields. It repeats no value, since one may be a secret.
    pub(crate) fn validate(&self, input: &Value) -> Result<()> {
        if limits::is_too_deep(input) {
            return Err(Error::invalid(format!("the input is nested more than {} levels deep", limits::JSON_DEPTH)));
        }
        let validator = self.validator()?;
        if validator.is_valid(input) {
            return Ok(());
        }
        let faults = validator.iter_errors(input).take(5).map(|fault| {
            let field = fault.instance_path().as_str().trim_start_matches('/').replace('/', ".");
            let subject = if field.is_empty() { "the input".into() } else { format!("{field:?}") };
            let message = fault.masked_with(subject.as_str()).to_string();
            let names_field = field.is_empty() || message.contains(&subject);
            text::shorten(&if names_field { message } else { format!("in {subject}, {message}") }, 500).into_owned()
        });
        Err(Error::invalid(format!("invalid input: {}", faults.collect::<Vec<_>>().join("; "))))
    }
}

impl From<Value> for Schema {
    fn from(json: Value) -> Self {
        Self::lazy(Box::new(|| json))
    }
}

/// As short as it can be, since every word goes into every prompt.
fn derive<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    schema.into()
}

/// An input as its type. A refusal names the field.
pub fn parse_input<'de, T: Deserialize<'de>>(input: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(input).map_err(|error| Error::invalid(format!("invalid input: {error}")))
}

/// Makes an input from pairs of text, as a query string or a command line gives them. The schema says which are numbers,
/// booleans or JSON, and a repeated name makes a list.
pub fn input_from_pairs(schema: &Value, pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Value {
    let mut object = Map::new();
    for (name, text) in pairs {
        let (name, text) = (name.as_ref(), text.as_ref());
        let property = &schema["properties"][name];
        let whole = read_as(property, text);
        if !allows(property, "array") || whole.is_array() || whole.is_null() {
            object.insert(name.into(), whole);
        } else if let Value::Array(items) = object.entry(name).or_insert(Value::Array(Vec::new())) {
            items.push(read_as(&property["items"], text));
        }
    }
    object.into()
}

/// Text stays text wherever the schema allows a string, or says nothing.
fn read_as(schema: &Value, text: &str) -> Value {
    let parsed = (!schema.is_null() && !allows(schema, "string")).then(|| serde_json::from_str(text).ok());
    parsed.flatten().unwrap_or_else(|| text.into())
}

fn allows(schema: &Value, kind: &str) -> bool {
    let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == kind
        || list("type").any(|it| it == kind)
        || list("anyOf").chain(list("oneOf")).any(|branch| allows(branch, kind))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(JsonSchema)]
    #[allow(dead_code)]
    struct Search {
        text: String,
        limit: Option<u32>,
        exact: bool,
        tags: Vec<String>,
        owner: Option<Owner>,
    }

    #[derive(JsonSchema)]
    #[allow(dead_code)]
    struct Owner {
        email: String,
    }

    #[test]
    fn pairs_take_their_types_from_the_schema() {
        let pairs = [("text", "42"), ("limit", "5"), ("exact", "true"), ("tags", "1"), ("tags", "b"), ("other", "7")];
        assert_eq!(
            input_from_pairs(Schema::of_input::<Search>().json(), pairs),
            json!({"text": "42", "limit": 5, "exact": true, "tags": ["1", "b"], "other": "7"})
        );
    }

    #[test]
    fn a_refusal_names_each_field_and_no_value() {
        let input = json!({"limit": "hunter2", "exact": true, "tags": ["a", 1], "owner": {}});
        let error = Schema::of_input::<Search>().validate(&input).unwrap_err().to_string();
        for field in ["\"text\"", "\"limit\"", "\"tags.1\"", "\"owner\"", "\"email\""] {
            assert!(error.contains(field), "{field} is not in: {error}");
        }
        assert!(!error.contains("hunter2"), "{error}");
    }
}
