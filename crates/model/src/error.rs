use std::time::Duration;

/// Why a model gave no response, sorted by what the caller should do about it. No message holds a key.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// The request was turned away before any work: a rate limit, an overload, or no connection. Send it again.
    #[error("{message}")]
    Busy {
        /// What the provider said.
        message: String,
        /// How long the provider asked us to wait.
        retry_after: Option<Duration>,
    },
    /// The response broke off: a cut or stalled stream, a gateway timeout or a server error. Send it again.
    #[error("{message}")]
    Interrupted {
        /// What happened.
        message: String,
        /// How long the provider asked us to wait.
        retry_after: Option<Duration>,
    },
    /// The request does not fit the model's window. Shorten it.
    #[error("{0}")]
    Overflow(String),
    /// Trying again cannot help: a wrong key, an unknown model, no quota. The message says what to change.
    #[error("{0}")]
    Refused(String),
}
