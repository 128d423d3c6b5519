//! The inbox, the outbox, and chat platforms behind one trait.
//!
//! | Module | Job |
//! |---|---|
//! | `platform` | The trait, and what crosses it. Each platform is a folder and a line in `platform::KINDS` |
//! | `connections` | Which platforms are on, as their settings change |
//! | `inbox` | Commits what a platform sent, then turns it into a run, an answer or a link |
//! | `outbox` | Sends what was committed, once and in order |
//! | `lanes` | Works both queues: in order within a conversation, in parallel across them |
//! | `progress` | Shows that the agent is thinking, and streams its answer |
//! | `markdown` | Turns an answer into a platform's dialect, in pieces that fit |

mod channels;
mod connections;
mod identity;
mod inbox;
mod lanes;
mod markdown;
mod notes;
mod notice;
mod outbox;
mod platform;
mod progress;
mod replies;
mod slack;

pub use channels::{Channels, Running, SCHEMA};
pub use outbox::Outbox;
pub use platform::Webhook;
pub use replies::replies_action;

/// The statement that removes every link of the person whose id is `$1`.
pub const UNLINK_PERSON: &str = "DELETE FROM platform_links WHERE person = $1";
