//! The operations of a REST service, as actions. OpenAPI 3.0 and 3.1, in JSON or YAML. And the other way: an app's
//! actions, as a description.

mod describe;
mod operation;
mod request;
mod schema;

use std::sync::Arc;

pub use describe::describe;
use operation::Operation;
use serde_json::{Value, json};
use switchboard_engine::{Action, Error, Result, text};
use url::Url;

use crate::{Catalog, Endpoint, catalog::DESCRIPTION_BYTES};

const METHODS: [&str; 6] = ["get", "head", "post", "put", "patch", "delete"];
/// References that one reference may lead through.
const REFERENCE_CHAIN: usize = 32;

/// An API's description.
#[derive(Debug, Clone, PartialEq)]
pub struct Description(Value);

impl Description {
    /// Reads JSON or YAML.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let document: Value = match text.trim_start().starts_with('{') {
            true => serde_json::from_str(text).map_err(Error::invalid)?,
            false => yaml_serde::from_str(text).map_err(Error::invalid)?,
        };
        match text::plain(&document["openapi"]) {
            version if version.starts_with("3.") => Ok(Self(document)),
            _ if document.get("swagger").is_some() => Err(Error::invalid("it is Swagger 2; convert it to OpenAPI 3")),
            _ => Err(Error::invalid("it is not an OpenAPI 3 description")),
        }
    }

    /// Downloads one.
    pub async fn fetch(endpoint: &Endpoint) -> Result<Self> {
        Self::parse(str::from_utf8(&endpoint.download().await?)?)
    }

    /// The first server that it names. One that was downloaded from `source` can name no other origin than that.
    pub fn server(&self, source: Option<&Url>) -> Result<Url> {
        let server = &self.0["servers"][0];
        let mut address = server["url"].as_str().unwrap_or("/").to_owned();
        for (name, variable) in server["variables"].as_object().into_iter().flatten() {
            address = address.replace(&format!("{{{name}}}"), &text::plain(&variable["default"]));
        }
        match Url::options().base_url(source).parse(&address) {
            Ok(url) if source.is_none_or(|source| source.origin() == url.origin()) => Ok(url),
            Ok(url) => Err(Error::invalid(format!("it names another server, {url}; to use that, set base_url to it"))),
            Err(_) => Err(Error::invalid("it does not say where the service is; set base_url")),
        }
    }

    /// An action for each operation that `choose` accepts by its name and tags. Only `GET` and `HEAD` are reads.
    /// A model is not asked for the headers in `given`, which `service` supplies.
    pub fn catalog(&self, service: &Endpoint, given: &[&str], choose: impl Fn(&str, &[&str]) -> bool) -> Catalog {
        let mut chosen = Vec::new();
        for (path, item) in self.0["paths"].as_object().into_iter().flatten().filter(|it| it.0.starts_with('/')) {
            let item = self.resolve(item).unwrap_or(item);
            for (method, operation) in METHODS.iter().filter_map(|method| Some((*method, item.get(method)?))) {
                let name = operation["operationId"].as_str().map_or_else(|| name_after(method, path), Into::into);
                let tags: Vec<_> = list(&operation["tags"]).filter_map(Value::as_str).collect();
                chosen.extend(choose(&name, &tags).then_some((name, (method, path, item))));
            }
        }
        Catalog::of(chosen, |name, (method, path, item)| {
            let (operation, input) = Operation::read(self, method, path, item, given)?;
            let about = ["summary", "description"].map(|key| item[method][key].as_str().unwrap_or_default().trim());
            let about = Some(about.join("\n").trim().to_owned()).filter(|about| !about.is_empty());
            let about = about.unwrap_or_else(|| format!("{} {path}", operation.method));
            as_action(name, &about, input, operation, service.clone())
        })
    }

    /// What `value` refers to, or else itself.
    fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value> {
        for _ in 0..REFERENCE_CHAIN {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.target(reference)?;
        }
        Err(Error::invalid("its references go in a circle"))
    }

    fn target(&self, reference: &str) -> Result<&Value> {
        let outside = || Error::invalid(format!("{reference} is in another file; bundle the description into one"));
        let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#').ok_or_else(outside)?);
        let target = self.0.pointer(&pointer.decode_utf8_lossy());
        target.ok_or_else(|| Error::invalid(format!("the description has no {reference}")))
    }
}

fn as_action(name: &str, about: &str, input: Value, operation: Operation, service: Endpoint) -> Result<Action> {
    let (is_read, takes_key) = (operation.method.is_safe(), operation.idempotency_header.is_some());
    let target = Arc::new((operation, service));
    let action =
        Action::from_schemas(name, text::shorten(about, DESCRIPTION_BYTES), (input, json!({})), move |cx, input| {
            let target = Arc::clone(&target);
            async move { target.0.call(&target.1, cx.idempotency_key(), &input).await }
        })?;
    Ok(match (is_read, takes_key) {
        (true, _) => action.read_only(),
        (false, true) => action.idempotent(),
        (false, false) => action,
    })
}

/// `GET /pets/{id}` is `get-pets-id`.
fn name_after(method: &str, path: &str) -> String {
    let words = path.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty());
    [method].into_iter().chain(words).collect::<Vec<_>>().join("-")
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
