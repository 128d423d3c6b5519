//! Platforms whose threads are only chains of replies. A sender can name any message there, so naming one proves nothing.

use switchboard_engine::{Audience, Result, new_id};
use switchboard_store::{Json, sql};

use super::Reading;
use crate::platform::{Address, Content, Incoming, Message};

impl Reading<'_> {
    /// A message joins the conversation of the nearest one that is known. If that has other readers than it should, the
    /// message begins a new one.
    pub(super) async fn follow_chain(&self, incoming: &mut Incoming) -> Result<()> {
        let Content::Message(Message { chain_id: Some(_), parents, .. }) = &incoming.content else { return Ok(()) };
        let mut conversation =
            self.conversation_of(parents).await?.unwrap_or_else(|| incoming.address.conversation.clone());
        if incoming.audience == Audience::Shared && !self.may_join(&incoming.address, &conversation).await? {
            conversation = format!("{}:{}", self.row.platform, new_id());
        }
        incoming.aside.iter_mut().for_each(|aside| aside.conversation.clone_from(&conversation));
        incoming.address.conversation = conversation;
        Ok(())
    }

    async fn conversation_of(&self, parents: &[String]) -> Result<Option<String>> {
        for parent in parents {
            let query = "SELECT lane FROM outbox WHERE remote_id = $1 AND platform = $2
                         UNION ALL SELECT value FROM channel_notes WHERE key = $3";
            let key = self.chain_key(parent);
            if let found @ Some(_) = sql!(query, parent, self.row.platform, key).optional(self.channels.store()).await?
            {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Whoever writes in a shared thread can read all of it, later runs too. So the sender must have been sent its last
    /// message, and everyone who has written in it must be sent this one.
    async fn may_join(&self, address: &Address, thread_id: &str) -> Result<bool> {
        let query = "SELECT reply_to FROM runs WHERE thread_id = $1 AND audience = 'shared' AND parent_id IS NULL
                       AND reply_to IS NOT NULL ORDER BY position";
        let earlier: Vec<Json<Address>> = sql!(query, thread_id).slow().all(self.channels.store()).await?;
        let reaches = |message, sender| self.platform.reaches(message, sender);
        Ok(earlier.last().is_none_or(|Json(last)| reaches(last, address))
            && earlier.iter().all(|Json(written)| reaches(address, written)))
    }

    pub(super) fn chain_key(&self, message_id: &str) -> String {
        format!("chain:{}:{message_id}", self.row.platform)
    }
}
