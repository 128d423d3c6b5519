/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the store could not do something.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The database is down, full or busy. After a commit, this does not say whether the commit took effect.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// The database could not write to its disk, and kept nothing of the transaction.
    #[error("the database's disk is full or cannot be written, so nothing was saved: {0}")]
    Full(String),
    /// A row with the same unique key exists.
    #[error("a row with this key already exists: {0}")]
    Duplicate(String),
    /// PostgreSQL cannot store this character, so neither database is given it.
    #[error("text cannot contain the NUL character (U+0000)")]
    Nul,
    /// The database refused a statement.
    #[error("a database query failed: {0}")]
    Statement(String),
    /// A row is missing, or is not what its reader expected.
    #[error("a stored row could not be read: {0}")]
    Decode(String),
    /// The database's address cannot be used.
    #[error("the database URL is not valid: {0}")]
    Address(String),
    /// Another process serves this SQLite file.
    #[error("another server is using {0}; stop it, or use PostgreSQL to run several")]
    InUse(String),
    /// A backup cannot be restored.
    #[error("the backup cannot be used: {0}")]
    Backup(String),
    /// A backup's file could not be written.
    #[error("the backup could not be written: {0}")]
    BackupNotWritten(String),
    /// A restore found this table in its way.
    #[error("the database is not empty: it has the table {0}; restore into a new one")]
    NotEmpty(String),
    /// The database was written by a later release.
    #[error("the database has version {found} of the {schema} tables, and this release knows {known}; upgrade it")]
    NewerSchema {
        /// The schema's name.
        schema: &'static str,
        /// The version in the database.
        found: usize,
        /// The latest version in this program.
        known: usize,
    },
}

impl serde::de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::Decode(message.to_string())
    }
}
