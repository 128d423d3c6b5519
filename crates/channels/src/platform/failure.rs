use std::time::Duration;

use switchboard_engine::Error;

/// The result of a call to a platform.
pub(crate) type Attempt<T> = Result<T, Failure>;

/// Why a call to a platform failed, by what may be done next. No text here holds a URL, which may hold a token.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub(crate) enum Failure {
    /// It had no effect, and would fail again.
    #[error("{0}")]
    Refused(String),
    /// It had no effect, and may work later.
    #[error("{0}")]
    Unavailable(String),
    /// It had no effect, and the platform asks for a pause.
    #[error("the platform's rate limit was reached")]
    Throttled {
        wait: Duration,
        /// Whether the limit covers other conversations too.
        is_global: bool,
    },
    /// It may have had its effect.
    #[error("{0}")]
    Unknown(String),
}

impl Failure {
    /// The pause before the next try, after `attempts` earlier failures.
    pub(crate) fn pause(&self, attempts: u32) -> Duration {
        match self {
            Self::Throttled { wait, .. } => *wait,
            _ => Duration::from_millis(1_000 << attempts.min(6)),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let variant = match &error {
            error if error.is_builder() => Self::Refused,
            error if error.is_connect() => Self::Unavailable,
            _ => Self::Unknown,
        };
        variant(Error::from(error).to_string())
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Refused(format!("the platform's data is not as documented: {error}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<switchboard_store::Error> for Failure {
    fn from(error: switchboard_store::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}
