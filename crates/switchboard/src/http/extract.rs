//! The parts of a request as typed values. Each refusal is JSON, and names what is wrong.

use std::sync::Arc;

use axum::{
    extract::{self, FromRequest, FromRequestParts, OriginalUri, Request, rejection::BytesRejection},
    http::{StatusCode, request::Parts},
};
use bytes::Bytes;
use serde::{Deserialize, de::DeserializeOwned};
use switchboard_engine::{App, Error};

use super::{BODY_BYTES, HttpError, HttpResult, PREFIX};
use crate::server::Server;

/// The app that the URL names.
pub(super) struct InApp(pub(super) Arc<App>);

/// A JSON body, whatever its content type says. An empty one is `{}`.
pub(super) struct Body<T>(pub(super) T);

/// The query string.
pub(super) struct Query<T>(pub(super) T);

/// The `{id}` in the route.
#[derive(Deserialize)]
pub(super) struct Id {
    pub(super) id: String,
}

impl FromRequestParts<Arc<Server>> for InApp {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> HttpResult<Self> {
        let OriginalUri(uri) = OriginalUri::from_request_parts(parts, server).await?;
        let id = uri.path().split_once(PREFIX).and_then(|(before, _)| before.strip_prefix('/'));
        Ok(Self(server.engine.started_app(id.unwrap_or(&server.root_app)).await?))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> HttpResult<Self> {
        let bytes = within("body", BODY_BYTES, Bytes::from_request(request, state).await)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_end();
        let mut parser = serde_json::Deserializer::from_slice(if json.is_empty() { b"{}" } else { json });
        let malformed = |error: &serde_json::Error| Error::invalid(format!("the body is not valid JSON: {error}"));
        let value = serde_path_to_error::deserialize(&mut parser).map_err(|error| match error.inner() {
            wrong_shape if wrong_shape.is_data() => Error::invalid(format!("invalid body: {error}")),
            other => malformed(other),
        })?;
        parser.end().map_err(|error| malformed(&error))?;
        Ok(Self(value))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> HttpResult<Self> {
        Ok(Self(extract::Query::try_from_uri(&parts.uri).map_err(|rejection| Error::invalid(rejection.body_text()))?.0))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> HttpResult<Self> {
        let path = extract::Path::from_request_parts(parts, state).await;
        Ok(path.map_err(|rejection| Error::invalid(rejection.body_text()))?.0)
    }
}

/// A body that its route has limited to `bytes`. A refusal calls it `what`.
pub(super) fn within(what: &str, bytes: usize, body: Result<Bytes, BytesRejection>) -> Result<Bytes, Error> {
    body.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Error::too_large(format!("the {what} is over the limit of {} MB", bytes >> 20))
        }
        _ => Error::invalid(rejection.body_text()),
    })
}
