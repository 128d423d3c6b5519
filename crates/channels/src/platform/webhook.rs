//! A request from a platform, and the checks that platforms share.

use bytes::Bytes;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use switchboard_engine::{Error, Result, secret};

use super::Event;

/// How far a signed timestamp may be from this machine's clock.
const TOLERANCE_SECONDS: u64 = 300;

/// A request to a platform's webhook URL, exactly as it came.
#[derive(Debug, Clone, Default)]
pub struct Webhook {
    /// The query of a `GET`, which is a handshake. A `POST` has none.
    pub handshake: Option<String>,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
}

/// What a webhook held.
pub(crate) enum Received {
    Events(Vec<Event>),
    /// Text to echo.
    Challenge(String),
}

impl Webhook {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The header `name`, which must be a recent time in seconds.
    pub(crate) fn fresh_timestamp(&self, name: &str) -> Result<&str> {
        let timestamp = self.header(name);
        match timestamp.parse::<i64>() {
            Ok(time) if time.abs_diff(jiff::Timestamp::now().as_second()) <= TOLERANCE_SECONDS => Ok(timestamp),
            Ok(_) => Err(Error::unauthenticated("the signature is stale by over 5 minutes; check this server's clock")),
            Err(_) => Err(Error::unauthenticated(format!("the request is not signed: it has no valid {name} header"))),
        }
    }

    /// Passes if one of the proofs on offer is the expected one, which was made from the setting `secret_name`.
    pub(crate) fn verify<'a>(
        offered: impl IntoIterator<Item = &'a str>,
        expected: &str,
        secret_name: &str,
    ) -> Result<()> {
        if offered.into_iter().any(|proof| secret::matches(proof, expected)) {
            return Ok(());
        }
        Err(Error::unauthenticated(format!("the signature or secret is wrong; check {secret_name}")))
    }

    /// The error of a platform that has nothing to check webhooks with.
    pub(crate) fn needs(secret_name: &str) -> Error {
        Error::forbidden(format!("webhooks are refused until {secret_name} is set"))
    }

    pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|error| Error::invalid(format!("the body is not valid JSON: {error}")))
    }
}
