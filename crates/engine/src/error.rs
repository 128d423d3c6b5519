//! One error type for actions and for the engine.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of an action, or of a request to the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words for the person or model that asked.
///
/// An error made with a named constructor such as [`Error::invalid`] is a **refusal**: it promises that nothing was
/// done. Any other error converts with `?` and promises nothing, so a write that ends with one has an unknown outcome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    #[serde(skip)]
    refusal: bool,
}

/// The sort of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The input is wrong.
    Invalid,
    /// The caller is not signed in.
    Unauthenticated,
    /// The caller may not do this.
    Forbidden,
    /// There is no such thing.
    NotFound,
    /// The request disagrees with what is stored.
    Conflict,
    /// The input is over its limit.
    TooLarge,
    /// The caller must slow down.
    TooMany,
    /// Something that this depends on is down for now.
    Unavailable,
    /// Anything else.
    Failed,
    /// A write may have taken effect.
    Unknown,
}

macro_rules! refusals {
    ($($name:ident => $kind:ident,)*) => {$(
        #[doc = concat!("A refusal of kind [`ErrorKind::", stringify!($kind), "`].")]
        pub fn $name(message: impl fmt::Display) -> Self {
            Self { kind: ErrorKind::$kind, message: message.to_string(), refusal: true }
        }
    )*};
}

impl Error {
    refusals! {
        invalid => Invalid,
        unauthenticated => Unauthenticated,
        forbidden => Forbidden,
        not_found => NotFound,
        conflict => Conflict,
        too_large => TooLarge,
        too_many => TooMany,
        unavailable => Unavailable,
    }

    /// An error that does not say whether anything was done.
    pub fn other(message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Failed, message: message.to_string(), refusal: false }
    }

    /// For a write whose only effect is one HTTP request. It was refused if no connection was made, or if the service
    /// answered with a 4xx status other than 408.
    pub fn from_request(error: reqwest::Error) -> Self {
        let turned_down = error.status().is_some_and(|status| status.is_client_error() && status != 408);
        let refusal = turned_down || error.is_connect() || error.is_builder();
        Self { kind: if turned_down { ErrorKind::Invalid } else { ErrorKind::Unavailable }, refusal, ..error.into() }
    }

    pub(crate) fn unknown(message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Unknown, ..Self::other(message) }
    }

    /// Says what was being done.
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Its sort.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether nothing was done, for certain.
    pub fn is_refusal(&self) -> bool {
        self.refusal
    }

    /// Whether the request was at fault, and not the server or something that it depends on.
    pub fn is_the_callers(&self) -> bool {
        !matches!(self.kind, ErrorKind::Unavailable | ErrorKind::Failed | ErrorKind::Unknown)
    }

    pub(crate) fn scrubbed(self) -> Self {
        Self { message: crate::scrub::text(&self.message).into_owned(), ..self }
    }

    pub(crate) fn shortened(self, bytes: usize) -> Self {
        Self { message: crate::text::shorten(&self.message, bytes).into_owned(), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let error: Box<dyn std::error::Error> = Box::new(error);
        // A URL may hold a token.
        let error = error.downcast::<reqwest::Error>().map_or_else(|other| other, |http| http.without_url().into());
        let kind = match error.downcast_ref() {
            Some(switchboard_store::Error::Unavailable(_) | switchboard_store::Error::Full(_)) => {
                ErrorKind::Unavailable
            }
            Some(switchboard_store::Error::Nul) => ErrorKind::Invalid,
            Some(switchboard_store::Error::Duplicate(_)) => ErrorKind::Conflict,
            _ => ErrorKind::Failed,
        };
        let causes = std::iter::successors(Some(&*error), |error| error.source());
        Self { kind, ..Self::other(causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")) }
    }
}
