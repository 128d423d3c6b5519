//! Refusals, under the names that the specifications give them.

use axum::http::StatusCode;
use serde_json::{Value, json};
use switchboard_engine::{Error, ErrorKind};

/// Why a request to the authorization server failed.
#[derive(Debug)]
pub struct OAuthError {
    /// The status to answer with.
    pub status: StatusCode,
    pub(super) code: &'static str,
    pub(super) description: String,
}

macro_rules! codes {
    ($($code:ident => $status:ident,)*) => {$(
        pub(super) fn $code(description: impl ToString) -> Self {
            Self::new(StatusCode::$status, stringify!($code), description)
        }
    )*};
}

impl OAuthError {
    codes! {
        invalid_request => BAD_REQUEST,
        invalid_client => UNAUTHORIZED,
        invalid_grant => BAD_REQUEST,
        invalid_scope => BAD_REQUEST,
        invalid_target => BAD_REQUEST,
        invalid_redirect_uri => BAD_REQUEST,
        invalid_client_metadata => BAD_REQUEST,
        unsupported_grant_type => BAD_REQUEST,
        unsupported_response_type => BAD_REQUEST,
        access_denied => FORBIDDEN,
    }

    pub(super) fn too_many() -> Self {
        let description = "too many new clients from this address; try again in a minute";
        Self::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", description)
    }

    /// RFC 6749 allows a description only printable ASCII, without `"` and `\`.
    fn new(status: StatusCode, code: &'static str, description: impl ToString) -> Self {
        let is_barred = |it: char| !matches!(it, ' '..='~') || it == '\\';
        Self { status, code, description: description.to_string().replace('"', "'").replace(is_barred, "?") }
    }

    /// What is wrong, in words.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The body to answer with.
    pub fn body(&self) -> Value {
        json!({"error": self.code, "error_description": self.description})
    }

    /// The same, as an action's error.
    pub(super) fn into_refusal(self) -> Error {
        if self.status.is_server_error() {
            Error::unavailable(self.description)
        } else {
            Error::invalid(self.description)
        }
    }
}

/// A client that is told `invalid_grant` throws its tokens away, so a fault of ours must never look like one.
impl<E: Into<Error>> From<E> for OAuthError {
    fn from(error: E) -> Self {
        let error = error.into();
        match error.kind() {
            ErrorKind::Invalid => Self::invalid_request(error),
            ErrorKind::Unavailable => Self::new(StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable", error),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "server_error", error),
        }
    }
}
