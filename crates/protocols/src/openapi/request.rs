//! An input, as a request. A value stays in its own place: it cannot add a segment, a parameter or a header.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    RequestBuilder, Response,
    header::{ACCEPT, CONTENT_TYPE, COOKIE},
    multipart::Form,
};
use serde_json::{Value, json};
use switchboard_engine::{Error, Result, text::plain};
use url::Url;

use super::operation::{BODY, Encoding, Operation, Parameter, Place};
use crate::{Endpoint, body};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

type Pairs = Vec<(String, String)>;

impl Operation {
    pub(super) async fn call(&self, service: &Endpoint, key: &str, input: &Value) -> Result<Value> {
        let mut request = service.request(self.method.clone(), self.url(&service.url, input)?).await?;
        request = request.header(ACCEPT, "application/json, */*;q=0.5");
        for (parameter, value) in self.given(Place::Header, input) {
            request = request.header(&parameter.name, parameter.pieces(value).join(","));
        }
        let cookies = self.given(Place::Cookie, input).map(|(it, value)| format!("{}={}", it.name, it.escaped(value)));
        let cookies = cookies.collect::<Vec<_>>().join("; ");
        if !cookies.is_empty() {
            request = request.header(COOKIE, cookies);
        }
        if let Some(name) = &self.idempotency_header {
            request = request.header(name, key);
        }
        let response = self.with_body(request, input).send().await.map_err(Error::from_request)?;
        if response.status().is_success() { result_of(response).await } else { Err(body::error_in(response).await) }
    }

    fn url(&self, base: &Url, input: &Value) -> Result<Url> {
        let mut path = self.path.clone();
        for (parameter, value) in self.given(Place::Path, input) {
            let escaped = parameter.escaped(value);
            if matches!(escaped.as_str(), "" | "." | "..") {
                return Err(Error::invalid(format!("invalid input: {:?} cannot be empty, . or ..", parameter.field)));
            }
            let written = match parameter.style.as_deref() {
                Some("label") => format!(".{escaped}"),
                Some("matrix") => format!(";{}={escaped}", parameter.name),
                _ => escaped,
            };
            path = path.replace(&format!("{{{}}}", parameter.name), &written);
        }
        if path.contains('{') {
            return Err(Error::invalid(format!("invalid input: a part of {} has no value", self.path)));
        }
        let mut url = base.clone();
        url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
        for (parameter, value) in self.given(Place::Query, input) {
            url.query_pairs_mut().extend_pairs(parameter.pairs(value));
        }
        Ok(url)
    }

    fn given<'a>(&'a self, place: Place, input: &'a Value) -> impl Iterator<Item = (&'a Parameter, &'a Value)> {
        let placed = self.parameters.iter().filter(move |parameter| parameter.place == place);
        placed.map(|parameter| (parameter, &input[&parameter.field])).filter(|(_, value)| !value.is_null())
    }

    fn with_body(&self, request: RequestBuilder, input: &Value) -> RequestBuilder {
        let Some(((encoding, media_type), body)) = self.body.as_ref().zip(input.get(BODY)) else { return request };
        let fields = || body.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        match encoding {
            Encoding::Json => request.header(CONTENT_TYPE, media_type).body(body.to_string()),
            Encoding::Text => request.header(CONTENT_TYPE, media_type).body(plain(body).into_owned()),
            Encoding::Form => request.form(&fields().flat_map(|(name, value)| nested(name, value)).collect::<Pairs>()),
            Encoding::Multipart => {
                let parts = fields().flat_map(|(name, value)| items(value).iter().map(move |item| (name, item)));
                request.multipart(
                    parts.fold(Form::new(), |form, (name, it)| form.text(name.clone(), plain(it).into_owned())),
                )
            }
        }
    }
}

impl Parameter {
    /// A value's parts, in the style `simple`.
    fn pieces(&self, value: &Value) -> Vec<String> {
        match value {
            _ if self.is_json => vec![value.to_string()],
            Value::Object(fields) => fields.iter().flat_map(|(name, it)| [name.clone(), plain(it).into()]).collect(),
            _ => items(value).iter().map(|item| plain(item).into()).collect(),
        }
    }

    fn escaped(&self, value: &Value) -> String {
        let pieces = self.pieces(value);
        pieces.iter().map(|piece| utf8_percent_encode(piece, ESCAPED).to_string()).collect::<Vec<_>>().join(",")
    }

    fn pairs(&self, value: &Value) -> Pairs {
        let style = self.style.as_deref().unwrap_or("form");
        let explodes = !self.is_json && self.explode.unwrap_or(style == "form");
        let delimiter = match style {
            "spaceDelimited" => " ",
            "pipeDelimited" => "|",
            _ => ",",
        };
        match value {
            _ if style == "deepObject" => nested(&self.name, value),
            Value::Object(fields) if explodes => fields.iter().flat_map(|(name, it)| nested(name, it)).collect(),
            _ if explodes => nested(&self.name, value),
            _ => vec![(self.name.clone(), self.pieces(value).join(delimiter))],
        }
    }
}

/// `a[b]=1` for an object, and `a=1&a=2` for a list of plain values.
fn nested(name: &str, value: &Value) -> Pairs {
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| nested(&format!("{name}[{key}]"), it)).collect(),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().enumerate().flat_map(|(index, it)| nested(&format!("{name}[{index}]"), it)).collect()
        }
        _ => items(value).iter().map(|item| (name.into(), plain(item).into())).collect(),
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

async fn result_of(response: Response) -> Result<Value> {
    let is_json =
        response.headers().get(CONTENT_TYPE).is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("json")));
    let (status, body) = (response.status().as_u16(), body::read(response).await?);
    Ok(match str::from_utf8(&body) {
        Ok("") => json!({"status": status}),
        Ok(text) => is_json.then(|| serde_json::from_str(text).ok()).flatten().unwrap_or_else(|| text.into()),
        Err(_) => json!({"status": status, "note": format!("{} bytes that are not text were left out", body.len())}),
    })
}
