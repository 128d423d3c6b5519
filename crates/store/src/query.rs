use serde::de::DeserializeOwned;

use crate::{
    Error, Result, Store, Tx, Value,
    row::{self, Row},
};

/// Makes a [`Query`] from static SQL and its parameters. Text that is not static cannot become SQL.
#[macro_export]
macro_rules! sql {
    ($sql:expr $(, $parameter:expr)* $(,)?) => {
        $crate::Query::new($sql, vec![$($crate::ToValue::to_value(&$parameter)),*])
    };
}

/// One statement with its parameters. Rows are read into any serde type, column by column in the order of its fields;
/// read bytes as `bytes::Bytes`.
#[derive(Debug)]
#[must_use]
pub struct Query<'a> {
    pub(crate) sql: &'static str,
    pub(crate) parameters: Vec<Value<'a>>,
    pub(crate) slow: bool,
}

/// Where a query runs: `&store` to read what is committed, or `&mut tx`.
pub enum Target<'a> {
    /// Outside any transaction, for reads only.
    Store(&'a Store),
    /// In a transaction.
    Tx(&'a mut Tx),
}

impl<'a> Query<'a> {
    /// See [`sql!`].
    pub fn new(sql: &'static str, parameters: Vec<Value<'a>>) -> Self {
        Self { sql, parameters, slow: false }
    }

    /// Marks a read that may scan many rows. SQLite otherwise runs on the calling task's thread, which is ten times
    /// cheaper for the indexed reads that most queries are.
    pub fn slow(self) -> Self {
        Self { slow: true, ..self }
    }

    /// Runs a write, and returns how many rows it changed.
    pub async fn execute(self, tx: &mut Tx) -> Result<u64> {
        self.check()?;
        tx.execute(&self).await
    }

    /// Reads every row.
    pub async fn all<T: DeserializeOwned>(self, target: impl Into<Target<'_>>) -> Result<Vec<T>> {
        self.rows(target.into()).await?.into_iter().map(row::decode).collect()
    }

    /// Reads the first row, if there is one.
    pub async fn optional<T: DeserializeOwned>(self, target: impl Into<Target<'_>>) -> Result<Option<T>> {
        self.rows(target.into()).await?.into_iter().next().map(row::decode).transpose()
    }

    /// Reads a row that must exist.
    pub async fn one<T: DeserializeOwned>(self, target: impl Into<Target<'_>>) -> Result<T> {
        let sql = self.sql;
        self.optional(target).await?.ok_or_else(|| Error::Decode(format!("no row for `{sql}`")))
    }

    async fn rows(self, target: Target<'_>) -> Result<Vec<Row>> {
        self.check()?;
        match target {
            Target::Store(store) => store.rows(&self).await,
            Target::Tx(tx) => tx.rows(&self).await,
        }
    }

    fn check(&self) -> Result<()> {
        let has_nul = |value: &Value| matches!(value, Value::Text(text) if text.contains('\0'));
        if self.parameters.iter().any(has_nul) { Err(Error::Nul) } else { Ok(()) }
    }
}

impl<'a> From<&'a Store> for Target<'a> {
    fn from(store: &'a Store) -> Self {
        Self::Store(store)
    }
}

impl<'a> From<&'a mut Tx> for Target<'a> {
    fn from(tx: &'a mut Tx) -> Self {
        Self::Tx(tx)
    }
}
