//! A mail to send, the same whichever way it leaves.

use super::{
    mail::domain_of,
    mailbox::{Mailbox, Target},
};
use crate::{
    markdown::{self, Dialect},
    platform::{Attempt, Outgoing},
};

const PLAIN: Dialect = Dialect { wrap: markdown::wrap_plainly, escape: |text, _| text.into(), limit: usize::MAX };

pub(super) struct Composed<'a> {
    pub(super) mailbox: &'a Mailbox,
    /// The same on every try.
    pub(super) id: String,
    pub(super) to: String,
    pub(super) cc: Vec<String>,
    pub(super) subject: String,
    pub(super) references: Vec<String>,
    pub(super) text: String,
    pub(super) html: String,
}

impl<'a> Composed<'a> {
    pub(super) fn new(mailbox: &'a Mailbox, message: &Outgoing) -> Attempt<Self> {
        let Target { to, cc, subject, references } = message.address.target()?;
        let text = PLAIN.render(&message.body).concat();
        let first_line = || switchboard_engine::text::one_line(text.lines().next().unwrap_or_default(), 100);
        let (id, subject) =
            (format!("{}@{}", message.mark, domain_of(&mailbox.from_address)), subject.unwrap_or_else(first_line));
        Ok(Self { mailbox, id, to, cc, subject, references, html: markdown::to_html(&message.body), text })
    }

    /// It keeps other programs from answering.
    pub(super) fn auto_submitted(&self) -> &'static str {
        if self.references.is_empty() { "auto-generated" } else { "auto-replied" }
    }

    /// The headers that a provider's API does not write by itself.
    pub(super) fn headers(&self) -> serde_json::Value {
        let references: Vec<_> = self.references.iter().map(|id| format!("<{id}>")).collect();
        crate::platform::http::without_nulls(serde_json::json!({
            "Message-ID": format!("<{}>", self.id),
            "In-Reply-To": references.last(),
            "References": references.last().map(|_| references.join(" ")),
            "Auto-Submitted": self.auto_submitted(),
        }))
    }
}
