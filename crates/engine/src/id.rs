//! Ids start with the time at which they were made.

/// A new id: 32 hex digits that sort by time.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().simple().to_string()
}

/// A bound on the ids that were made at or after `time`. With it a primary key finds a period, and no row pays for
/// another index.
pub fn first_id_at(time: i64) -> String {
    format!("{:012x}", time.clamp(0, (1 << 48) - 1))
}
