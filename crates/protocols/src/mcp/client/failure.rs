//! Which failures show that a server did nothing.

use rmcp::{
    ServiceError,
    model::ErrorCode,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};
use switchboard_engine::{Error, text};

/// One of our own errors, on its way through the transport.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Carried(pub(super) Error);

impl From<Carried> for std::io::Error {
    fn from(carried: Carried) -> Self {
        Self::other(carried)
    }
}

pub(super) fn of_request(error: ServiceError) -> Error {
    match error {
        ServiceError::McpError(error) => match error.code {
            ErrorCode::PARSE_ERROR
            | ErrorCode::INVALID_REQUEST
            | ErrorCode::METHOD_NOT_FOUND
            | ErrorCode::INVALID_PARAMS => Error::invalid(error.message),
            _ => Error::other(error.message),
        },
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed => Error::other("the connection closed"),
        other => Error::other(other),
    }
}

pub(super) fn of_handshake(error: ClientInitializeError) -> Error {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_handshake(*fallback),
        other => Error::other(text::one_line(&other.to_string(), 500)),
    }
}

fn of_transport(error: DynamicTransportError) -> Error {
    let error = match error.error.downcast::<StreamableHttpError<reqwest::Error>>() {
        Ok(error) => *error,
        Err(other) => return other.downcast().map_or_else(Error::other, |error| of_io(*error)),
    };
    match error {
        StreamableHttpError::Client(error) => Error::from_request(error),
        StreamableHttpError::Io(error) => of_io(error),
        StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => {
            Error::unavailable("the server did not accept our credentials; check its headers")
        }
        StreamableHttpError::HttpStatus(error) if error.status == 429 => {
            Error::too_many("the server answered HTTP 429")
        }
        // The library gives other statuses only as text.
        StreamableHttpError::UnexpectedServerResponse(answer)
            if answer.starts_with("HTTP 4") && !answer.starts_with("HTTP 408") =>
        {
            Error::unavailable(format!("the server answered {}", text::one_line(&answer, 300)))
        }
        other => Error::other(text::one_line(&other.to_string(), 500)),
    }
}

fn of_io(error: std::io::Error) -> Error {
    error.downcast().map_or_else(Error::other, |Carried(error)| error)
}
