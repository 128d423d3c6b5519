//! Lists are paged by key, newest first, so that a late page costs what the first does.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Error, Result};

/// Which page of a list is wanted. Rows are keyed by a number, such as a time, and an id that breaks ties.
#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
pub struct Paging {
    /// How many, up to 200. The default is 50.
    pub limit: Option<u32>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
}

impl Paging {
    /// The key that this page's rows are below.
    pub fn before(&self) -> Result<(i64, &str)> {
        let Some(cursor) = self.cursor.as_deref().filter(|cursor| !cursor.is_empty()) else {
            return Ok((i64::MAX, ""));
        };
        let key = cursor.split_once(':').and_then(|(number, id)| Some((number.parse().ok()?, id)));
        key.ok_or_else(|| Error::invalid("the cursor is not one that this server gave; start again without it"))
    }

    /// How many rows to read: one more than the page, to see whether it is the last.
    pub fn rows(&self) -> u32 {
        self.limit.unwrap_or(50).clamp(1, 200) + 1
    }

    /// Trims what was read to the page, and returns the next page's cursor.
    pub fn cut<T>(&self, rows: &mut Vec<T>, key: impl FnOnce(&T) -> (i64, &str)) -> Option<String> {
        (rows.len() == self.rows() as usize).then(|| rows.pop())?;
        rows.last().map(key).map(|(number, id)| format!("{number}:{id}"))
    }
}
