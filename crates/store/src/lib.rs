//! SQL written once for SQLite and PostgreSQL, with migrations and group commit.
