//! Sorts every way in which a request can fail by what the caller should do next.

use std::error::Error;
use std::fmt::Display;
use std::iter::successors;
use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use rig_core::ProviderError;
use serde_json::Value;

use crate::ModelError;
use crate::endpoint::Endpoint;

const MAX_MESSAGE_CHARS: usize = 500;

/// How providers and compatible servers say that a request is too long. None has a status for it.
const OVERFLOW_PHRASES: [&str; 9] = [
    "prompt is too long",
    "exceed context limit",
    "context_length_exceeded",
    "exceeds the context window",
    "exceeds the context length",
    "maximum context length",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    // Above a rate limit all by itself, so no wait can help.
    "request too large for",
];

pub(crate) fn from_status(endpoint: &Endpoint, status: StatusCode, headers: &HeaderMap, body: &str) -> ModelError {
    let (provider, status, said) = (endpoint.provider, status.as_u16(), Said::new(endpoint, body));
    let message = format!("The {provider} API answered {status}: {}", said.message);
    let retry_after = retry_after(headers, &said.json);
    let should_retry = headers.get("x-should-retry").map(|value| value == "true");
    let is_transient = should_retry.unwrap_or(matches!(status, 408 | 409 | 425 | 429 | 500..));
    let check = |settings: &str| ModelError::Refused(format!("{}. Check {settings}.", message.trim_end_matches('.')));
    match status {
        _ if status == 413 || said.is_overflow() => ModelError::Overflow(message),
        _ if said.is_out_of_credit() => ModelError::Refused(message),
        408 | 500 | 502 | 504 | 520..=528 if is_transient => ModelError::Interrupted { message, retry_after },
        _ if is_transient => ModelError::Busy { message, retry_after },
        _ if matches!(status, 401 | 403) || said.mentions("api key") => {
            check(provider.key_setting().unwrap_or(provider.url_setting()))
        }
        300..400 | 404 | 405 => check(&format!("AGENT_MODEL and {}", provider.url_setting())),
        _ => ModelError::Refused(message),
    }
}

pub(crate) fn from_network(endpoint: &Endpoint, error: reqwest::Error) -> ModelError {
    if !error.is_connect() {
        return interrupted(endpoint, root_cause(error));
    }
    let (provider, origin) = (endpoint.provider, endpoint.origin());
    let message = format!("Cannot reach the {provider} API at {origin}: {}", root_cause(error));
    ModelError::Busy { message, retry_after: None }
}

/// Explains an error from encoding or decoding, or unwraps one that the transport has already sorted.
pub(crate) fn from_driver(endpoint: &Endpoint, error: ProviderError) -> ModelError {
    let provider = endpoint.provider;
    match error {
        ProviderError::Request(cause) => cause.downcast_ref::<ModelError>().cloned().unwrap_or_else(|| {
            ModelError::Refused(format!("The request cannot be put to the {provider} API: {cause}"))
        }),
        ProviderError::ProviderResponse(event) => {
            let said = Said::new(endpoint, &event.body);
            let message = format!("The {provider} API answered: {}", said.message);
            if said.is_overflow() {
                ModelError::Overflow(message)
            } else if event.refusal || said.is_out_of_credit() || said.mentions("invalid_request_error") {
                ModelError::Refused(message)
            } else {
                interrupted(endpoint, said.message)
            }
        }
        ProviderError::Truncated => interrupted(endpoint, "the stream ended early"),
        ProviderError::Response(cause) => interrupted(endpoint, cause),
        other => interrupted(endpoint, other),
    }
}

pub(crate) fn interrupted(endpoint: &Endpoint, cause: impl Display) -> ModelError {
    let message = endpoint.redact(&format!("The response from the {} API broke off: {cause}", endpoint.provider));
    ModelError::Interrupted { message, retry_after: None }
}

pub(crate) fn stalled(endpoint: &Endpoint) -> ModelError {
    interrupted(endpoint, format_args!("nothing came for {:?} (AGENT_MODEL_TIMEOUT)", endpoint.idle_timeout))
}

pub(crate) fn not_a_stream(endpoint: &Endpoint) -> ModelError {
    let (origin, setting) = (endpoint.origin(), endpoint.provider.url_setting());
    ModelError::Refused(format!("{origin} did not answer with a model's stream. Check {setting}."))
}

/// The innermost cause, which is the one that names the problem. It never holds the URL.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    successors(Some(&error as &dyn Error), |&error| error.source()).last().unwrap_or(&error).to_string()
}

/// An error body, in any provider's envelope.
struct Said {
    json: Value,
    lowercase: String,
    message: String,
}

impl Said {
    fn new(endpoint: &Endpoint, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let places = ["/error/message", "/0/error/message", "/response/error/message", "/error", "/message", "/detail"];
        let message = places.iter().find_map(|place| json.pointer(place)?.as_str()).unwrap_or(body);
        let message = endpoint.redact(message.trim()).chars().take(MAX_MESSAGE_CHARS).collect();
        // A failed response repeats the request's instructions and tools, which may hold any phrase.
        let lowercase = json.pointer("/response/error").map_or_else(|| body.into(), Value::to_string).to_lowercase();
        Self { json, lowercase, message }
    }

    fn mentions(&self, phrase: &str) -> bool {
        self.lowercase.contains(phrase)
    }

    fn is_overflow(&self) -> bool {
        OVERFLOW_PHRASES.iter().any(|phrase| self.mentions(phrase))
    }

    fn is_out_of_credit(&self) -> bool {
        self.mentions("insufficient_quota")
    }
}

fn retry_after(headers: &HeaderMap, body: &Value) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until =
        |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let in_body = |detail: &Value| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?);
    header("retry-after-ms")
        .and_then(|milliseconds| Some(seconds(milliseconds)? / 1000))
        .or_else(|| header("retry-after").and_then(|value| seconds(value).or_else(|| until(value))))
        .or_else(|| body["error"]["details"].as_array()?.iter().find_map(in_body))
}
