//! How a known person's message becomes a turn.

use switchboard_engine::{Audience, Person, Result, Turn, text};
use switchboard_store::{Json, sql};

use super::Reading;
use crate::{
    notes, notice,
    platform::{Address, Incoming, Message},
    progress, recall,
};

/// Bytes that a model is given of the digest, or other message from no conversation, that someone replies to.
const PARENT_BYTES: usize = 8_000;

impl Reading<'_> {
    pub(super) async fn converse(&self, incoming: &Incoming, person: &Person, message: &Message) -> Result<()> {
        if let Some((question, answer)) = self.quoted_question(message).await? {
            return self.answer(incoming, person, &question, answer).await;
        }
        let thread_id = thread_id(incoming, person);
        let is_answer = Message::is_answer(&message.text)
            && self.channels.0.engine.would_answer(&thread_id, person, &message.text).await?;
        if message.is_overheard && !is_answer {
            return self.ignore().await;
        }
        let budget = self.budget(incoming)?;
        if !is_answer && self.is_spent(&budget).await? {
            return self.turn_away(incoming, person, &budget).await;
        }
        let mut files = self.fetch(&message.files).await?;
        let mut context =
            if is_answer { Vec::new() } else { self.context(incoming, person, message, &thread_id).await? };

        let Some(mut tx) = self.close().await? else { return Ok(()) };
        self.spend(&mut tx, &budget).await?;
        if let Some(id) = &message.chain_id {
            notes::put(&mut tx, &self.chain_key(id), &incoming.address.conversation, notes::YEAR).await?;
        }
        let attachments = files.upload(&mut tx, person).await?;
        let (text, problems) =
            (format!("{}\n{}", message.text, files.spoken).trim().replace('\0', ""), files.problems.join("\n"));
        if !problems.is_empty() {
            self.say(&mut tx, incoming.aside(), &problems).await?;
            context.push(format!("The sender has been told:\n{problems}"));
        }
        if text.is_empty() && attachments.is_empty() {
            if problems.is_empty() {
                self.say(&mut tx, incoming.aside(), notice::EMPTY).await?;
            }
            return Ok(tx.commit().await?);
        }
        let (context, reply_to) = (context.join("\n\n"), serde_json::to_string(&incoming.address)?);
        let turn = Turn {
            context: Some(&context),
            attachments: &attachments,
            thread_id: Some(&thread_id),
            audience: incoming.audience,
            reply_to: Some(&reply_to),
            ..Turn::new(&self.channels.0.app, person, &self.row.platform, &text)
        };
        let submitted = self.channels.0.engine.submit(&mut tx, turn).await?;
        tx.commit().await?;
        self.channels.spawn(progress::show(self.channels.clone(), incoming.address.clone(), submitted));
        Ok(())
    }

    /// What the model should know beside the message.
    async fn context(
        &self,
        incoming: &Incoming,
        person: &Person,
        message: &Message,
        thread_id: &str,
    ) -> Result<Vec<String>> {
        let (store, platform) = (self.channels.store(), &self.row.platform);
        let last_turn_at = recall::last_turn_at(store, thread_id).await?;
        let mut context = Vec::new();
        if incoming.audience == Audience::Private {
            context.extend(
                recall::elsewhere(store, person, &self.channels.0.app, platform, thread_id, last_turn_at).await?,
            );
        }
        match self.platform.earlier_messages(incoming, last_turn_at).await {
            Ok(messages) => context.extend(messages),
            Err(failure) => {
                notes::report_now(
                    store,
                    platform,
                    &format!("a thread's earlier messages could not be read: {failure}"),
                )
                .await?;
                context.push("The earlier messages of this thread could not be read.".into());
            }
        }
        let mut needs_backstory = incoming.audience == Audience::Shared;
        let query = "SELECT body, target FROM outbox WHERE remote_id = $1 AND platform = $2 AND run_id IS NULL";
        if let Some(parent) = message.parents.first()
            && let Some((body, Json(target))) = sql!(query, parent, platform).optional::<(String, _)>(store).await?
        {
            // Someone who got it through a list has only what they quote.
            if self.platform.reaches(&Address { target, ..incoming.address.clone() }, &incoming.address) {
                context.push(format!("In reply to your message:\n{}", text::shorten(&body, PARENT_BYTES)));
            } else {
                needs_backstory = true;
            }
        }
        let backstory = message.backstory.iter().filter(|_| needs_backstory && last_turn_at.is_none());
        context.extend(backstory.chain(&message.context).cloned());
        Ok(context)
    }
}

/// What one person writes in private is a thread of its own, even inside a mail thread that others write in, or in a chat
/// that was once linked to someone else.
fn thread_id(incoming: &Incoming, person: &Person) -> String {
    match incoming.audience {
        Audience::Private => format!("{}:{}", incoming.address.conversation, person.id),
        Audience::Shared => incoming.address.conversation.clone(),
    }
}
