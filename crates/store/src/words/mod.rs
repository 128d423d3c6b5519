//! A full-text index: FTS5 on SQLite, and GIN on PostgreSQL.
//!
//! It covers a table `words (id {serial}, terms TEXT, …)`, whose rows are added and deleted but never changed. Each of
//! a row's terms follows a space, and has only letters and digits: the caller splits and folds text, so that both
//! databases agree. The index is made from that table alone, so a copy of the table is a whole backup.
//!
//! Either index gathers every row that has a prefix before it gives the first, which for a common word is too many. So
//! the nearest 256 ids are read directly, and 4,096 if the word is frequent among those. That also covers the rows that
//! SQLite has not indexed yet.

pub(crate) const SQLITE_INDEX: &str = include_str!("sqlite_index.sql");
pub(crate) const POSTGRES_INDEX: &str = include_str!("postgres_index.sql");

/// Each part runs only if those before it left the limit unmet.
macro_rules! matches_with {
    ($least:literal, $indexed:literal, $order:literal) => {
        concat!(
            "WITH near_end AS MATERIALIZED (SELECT ",
            $least,
            "($3, MAX(id) + 1) - 256 AS id FROM words),
             near AS MATERIALIZED (",
            matches_with!("$3", "near_end"),
            "),
             middle_end AS MATERIALIZED (
                 SELECT id - CASE WHEN (SELECT COUNT(*) FROM near) >= 6 THEN 3840 ELSE 0 END AS id FROM near_end)
             SELECT id FROM near
             UNION ALL SELECT id FROM (",
            matches_with!("(SELECT id FROM near_end)", "middle_end"),
            ") middle
             UNION ALL SELECT id FROM (",
            $indexed,
            " < (SELECT id FROM middle_end) ORDER BY ",
            $order,
            " DESC LIMIT $4) far
             LIMIT $4"
        )
    };
    ($below:literal, $end:literal) => {
        concat!(
            "SELECT id FROM words WHERE id < ",
            $below,
            " AND id >= (SELECT id FROM ",
            $end,
            ")
             AND (terms LIKE '% ' || $1 || '%' OR terms LIKE '% ' || $2 || '%') ORDER BY id DESC LIMIT $4"
        )
    };
}

pub(crate) const SQLITE_MATCHES: &str = matches_with!(
    "MIN",
    "SELECT rowid AS id FROM word_index WHERE word_index MATCH $1 || '* OR ' || $2 || '*' AND rowid",
    "rowid"
);

/// `id + 0` keeps the planner from walking the primary key, which for a rare word is the whole table.
pub(crate) const POSTGRES_MATCHES: &str = matches_with!(
    "LEAST",
    "SELECT id FROM words WHERE word_vector(terms) @@ CAST($1 || ':* | ' || $2 || ':*' AS tsquery) AND id + 0",
    "id + 0"
);
