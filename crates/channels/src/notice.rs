//! Everything that this crate itself says to a person, as Markdown.

use switchboard_engine::text;

pub(crate) const STRANGER: &str = "I don't know who you are yet. Sign in to Switchboard or ask an admin for an invitation, \
    create a link token there under Linked accounts, and send me `link TOKEN`.";
pub(crate) const BAD_TOKEN: &str = "That link token is wrong, used or expired. Create a new one and send it again.";
pub(crate) const EMPTY: &str = "I found nothing that I can read in that message. Send me text, an image or a document.";
pub(crate) const UNREAD: &str = "A message came in your name that I could not read, so I did nothing about it. If it was yours, please send it again.";
pub(crate) const NO_TRANSCRIPTION: &str = "transcription is not set up here, so please type your message";
pub(crate) const STALE_BUTTON: &str = "That question is no longer open.";

pub(crate) fn linked(email: &str) -> String {
    format!("Linked. I now know you as {}.", code(email))
}

pub(crate) fn answered(email: &str, choice: &str) -> String {
    format!("{} chose **{choice}**.", code(email))
}

pub(crate) fn refused(cause: &str) -> String {
    format!("I couldn't take that: {cause}.")
}

pub(crate) fn too_large(limit: usize) -> String {
    format!("it is over the limit of {} MB", limit >> 20)
}

pub(crate) fn unreadable(name: &str, cause: &str) -> String {
    format!("I couldn't read {}: {cause}.", code(name))
}

pub(crate) fn over_budget(limit: u32) -> String {
    format!("That is over {limit} messages in an hour, so I won't answer more for now. Please write again later.")
}

pub(crate) fn loop_suspected(platform: &str, email: &str, limit: u32) -> String {
    let email = code(email);
    format!(
        "{email} sent over {limit} messages in an hour by {platform}, so I stopped answering. It may be another bot."
    )
}

/// Text from outside that cannot become markup.
fn code(text: &str) -> String {
    format!("`{}`", text::one_line(text, 200).replace('`', "'"))
}
