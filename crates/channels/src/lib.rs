//! The inbox, the outbox, and chat platforms behind one trait.
//!
//! | Module | Job |
//! |---|---|
//! | `platform` | The trait, and what crosses it. Each platform is a folder and a line in `platform::KINDS` |
//! | `connections` | Which platforms are on, as their settings change |
//! | `listeners` | Keeps sockets, polls and mailboxes open, on one node |
//! | `inbox` | Commits what a platform sent, then turns it into a run, an answer or a link |
//! | `outbox` | Sends what was committed, once and in order |
//! | `lanes` | Works both queues: in order within a conversation, in parallel across them |
//! | `progress` | Shows that the agent is thinking, and streams its answer |
//! | `identity`, `recall` | Who a sender is, and what they said in private elsewhere |
//! | `actions`, `briefing` | Settings, links, destinations and deliveries; and which of those a model is offered |
//! | `markdown` | Turns an answer into a platform's dialect, in pieces that fit |

mod actions;
mod briefing;
mod channels;
mod connections;
mod email;
mod gauges;
mod identity;
mod inbox;
mod lanes;
mod listeners;
mod markdown;
mod notes;
mod notice;
mod outbox;
mod platform;
mod progress;
mod recall;
mod replies;
mod restored;
mod slack;
mod telegram;
mod whatsapp;

pub use channels::{Channels, Running, SCHEMA, Setup};
pub use connections::check_platforms;
pub use gauges::GAUGES;
pub use outbox::Outbox;
pub use platform::Webhook;
pub use replies::replies_action;
pub use restored::{Held, hold_restored_messages};

/// The statement that removes every link of the person whose id is `$1`.
pub const UNLINK_PERSON: &str = "DELETE FROM platform_links WHERE person = $1";
