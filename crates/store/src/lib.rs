//! SQL written once for SQLite and PostgreSQL, with migrations and group commit.
//!
//! ```no_run
//! # use switchboard_store::{Store, sql};
//! # async fn example(store: Store) -> switchboard_store::Result<()> {
//! let mut tx = store.begin().await?;
//! let id: i64 = sql!("INSERT INTO notes (text) VALUES ($1) RETURNING id", "milk").one(&mut tx).await?;
//! tx.commit().await?; // On disk when this returns.
//!
//! let text: Option<String> = sql!("SELECT text FROM notes WHERE id = $1", id).optional(&store).await?;
//! # Ok(()) }
//! ```
//!
//! Parameters are `$1`, `$2` and so on. Where the databases differ, SQL uses a token:
//!
//! | Token | Meaning |
//! |---|---|
//! | `{now}` | The database's clock, in milliseconds since 1970 |
//! | `{for_update}`, `{skip_locked}` | Lock the selected rows; lock them and pass over locked ones |
//! | `{serial}`, `{blob}` | Column types: a primary key that counts up; bytes |
//! | `{clustered}` | After `CREATE TABLE (…)`: keep small rows in the primary key's index |
//! | `{list}($1)` | A table of the strings in a [`Json`] list, in its column `value` |
//! | `{word_index}` | A statement that gives the table `words` a full-text index |
//! | `{word_matches}` | A query for the `id`s in `words` with a term that starts with `$1` or `$2`: the last `$4` below `$3` |

pub mod backup;
mod dialect;
mod error;
mod migrate;
pub mod postgres;
mod query;
mod row;
mod sqlite;
mod store;
mod tx;
mod value;
mod words;

pub use error::{Error, Result};
pub use migrate::Schema;
pub use query::{Query, Target};
pub use store::{CommitPhase, Location, Presence, Store};
pub use tx::Tx;
pub use value::{Json, Name, ToValue, Value};
