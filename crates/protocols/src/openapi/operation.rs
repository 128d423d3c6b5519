//! One operation: the input that it takes, and where each field goes.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use switchboard_engine::{Error, Result};

use super::{Description, list, schema::Converter};

/// The field of an input that holds the request's body.
pub(super) const BODY: &str = "body";

/// Headers that the protocol or the operator sets, and never a model.
const RESERVED_HEADERS: [&str; 7] =
    ["accept", "authorization", "content-length", "content-type", "cookie", "host", "transfer-encoding"];

pub(super) struct Operation {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) parameters: Vec<Parameter>,
    /// How its body is written, and its media type.
    pub(super) body: Option<(Encoding, String)>,
    /// The header by which the service recognizes a repeat.
    pub(super) idempotency_header: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Parameter {
    pub(super) name: String,
    #[serde(rename = "in")]
    pub(super) place: Place,
    pub(super) style: Option<String>,
    pub(super) explode: Option<bool>,
    /// Its field in the input.
    #[serde(skip)]
    pub(super) field: String,
    /// It is sent as JSON.
    #[serde(skip)]
    pub(super) is_json: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

/// In the order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Encoding {
    Json,
    Form,
    Multipart,
    Text,
}

impl Operation {
    /// The operation, and the schema of its input.
    pub(super) fn read(
        description: &Description,
        method: &str,
        path: &str,
        item: &Value,
        given_headers: &[&str],
    ) -> Result<(Self, Value)> {
        let (mut converter, source) = (Converter::new(description), &item[method]);
        let (method, path) = (method.to_uppercase().parse()?, path.into());
        let mut operation = Self { method, path, parameters: Vec::new(), body: None, idempotency_header: None };
        let (mut properties, mut required) = (Map::new(), Vec::new());

        if let Some(body) = source.get("requestBody").filter(|_| !operation.method.is_safe()) {
            let body = description.resolve(body)?;
            let offers = body["content"].as_object().into_iter().flatten();
            match offers.filter_map(|offer| Some((Encoding::of(offer.0)?, offer))).min_by_key(|(encoding, _)| *encoding)
            {
                Some((encoding, (media_type, content))) => {
                    properties.insert(BODY.into(), converter.convert(&content["schema"]));
                    required.extend((body["required"] == true).then(|| BODY.to_owned()));
                    operation.body = Some((encoding, media_type.replace("*/*", "application/json")));
                }
                None if body["required"] == true => return Err(Error::invalid("its body is not JSON, a form or text")),
                None => {}
            }
        }

        // The operation's own come first, and override those of its path.
        let sources = list(&source["parameters"]).chain(list(&item["parameters"]));
        let mut sources = sources.map(|source| description.resolve(source)).collect::<Result<Vec<_>>>()?;
        // Of two with one name, the one in the path keeps it.
        sources.sort_by_key(|source| source["in"] != "path");
        for source in sources {
            let mut parameter = Parameter::deserialize(source)?;
            let is_header =
                |name: &&str| parameter.place == Place::Header && name.eq_ignore_ascii_case(&parameter.name);
            if ["idempotency-key", "x-idempotency-key"].iter().any(is_header) {
                operation.idempotency_header = Some(parameter.name);
                continue;
            }
            let is_overridden =
                operation.parameters.iter().any(|it| (&it.name, it.place) == (&parameter.name, parameter.place));
            if is_overridden || RESERVED_HEADERS.iter().chain(given_headers).any(is_header) {
                continue;
            }
            let content = source["content"].as_object().and_then(|offers| offers.values().next());
            let mut schema = converter.convert(&content.unwrap_or(source)["schema"]);
            if let (Some(schema), Some(about)) = (schema.as_object_mut(), source["description"].as_str()) {
                schema.insert("description".into(), about.into());
            }
            parameter.is_json = content.is_some();
            parameter.field = match properties.contains_key(&parameter.name) {
                true => format!("{}In{:?}", parameter.name, parameter.place),
                false => parameter.name.clone(),
            };
            required.extend(
                (source["required"] == true || parameter.place == Place::Path).then(|| parameter.field.clone()),
            );
            properties.insert(parameter.field.clone(), schema);
            operation.parameters.push(parameter);
        }

        let mut input =
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let definitions = converter.definitions()?;
        if !definitions.is_empty() {
            input["$defs"] = definitions.into();
        }
        Ok((operation, input))
    }
}

impl Encoding {
    fn of(media_type: &str) -> Option<Self> {
        match media_type.split(';').next()?.trim() {
            json if json == "*/*" || json.ends_with("/json") || json.ends_with("+json") => Some(Self::Json),
            "application/x-www-form-urlencoded" => Some(Self::Form),
            "multipart/form-data" => Some(Self::Multipart),
            other => other.starts_with("text/").then_some(Self::Text),
        }
    }
}
