//! How a known person's message becomes a turn.

use switchboard_engine::{Audience, Person, Result, Turn};
use switchboard_store::sql;

use super::Reading;
use crate::{
    notes, notice,
    platform::{Incoming, Message},
    progress,
};

/// The thread that a message belongs in.
struct Thread {
    id: String,
    /// When it last had a message, unless it is new.
    last_turn_at: Option<i64>,
}

impl Reading<'_> {
    pub(super) async fn converse(&self, incoming: &Incoming, person: &Person, message: &Message) -> Result<()> {
        if let Some((question, answer)) = self.quoted_question(message).await? {
            return self.answer(incoming, person, &question, answer).await;
        }
        let thread = self.thread(incoming, person).await?;
        let is_answer =
            Message::is_answer(&message.text) && self.answers_in_thread(&thread.id, person, message).await?;
        if message.is_overheard && !is_answer {
            return self.ignore().await;
        }
        let budget = self.budget(incoming);
        if !is_answer && self.is_spent(&budget).await? {
            return self.turn_away(incoming, person, &budget).await;
        }
        let mut files = self.fetch(&message.files).await?;
        let mut context = if is_answer { Vec::new() } else { self.context(incoming, &thread).await? };

        let Some(mut tx) = self.close().await? else { return Ok(()) };
        self.spend(&mut tx, &budget).await?;
        let attachments = files.upload(&mut tx, person).await?;
        let (text, problems) = (message.text.trim().replace('\0', ""), files.problems.join("\n"));
        if !problems.is_empty() {
            self.say(&mut tx, &incoming.address, &problems).await?;
            context.push(format!("The sender has been told:\n{problems}"));
        }
        if text.is_empty() && attachments.is_empty() {
            if problems.is_empty() {
                self.say(&mut tx, &incoming.address, notice::EMPTY).await?;
            }
            return Ok(tx.commit().await?);
        }
        let (context, reply_to) = (context.join("\n\n"), serde_json::to_string(&incoming.address)?);
        let turn = Turn {
            context: Some(&context),
            attachments: &attachments,
            thread_id: Some(&thread.id),
            audience: incoming.audience,
            reply_to: Some(&reply_to),
            ..Turn::new(&self.channels.0.app, person, &self.row.platform, &text)
        };
        let submitted = self.channels.0.engine.submit(&mut tx, turn).await?;
        tx.commit().await?;
        self.channels.spawn(progress::show(self.channels.clone(), incoming.address.clone(), submitted));
        Ok(())
    }

    /// A private message never joins a thread that others can read: it gets one of its own beside it.
    async fn thread(&self, incoming: &Incoming, person: &Person) -> Result<Thread> {
        let query = "SELECT t.owner, t.audience, r.created_at FROM threads t
                     LEFT JOIN runs r ON r.thread_id = t.id AND r.parent_id IS NULL
                     WHERE t.id = $1 ORDER BY r.position DESC LIMIT 1";
        let look_up =
            async |id: &str| sql!(query, id).optional::<(String, Audience, Option<i64>)>(self.channels.store()).await;
        let mut id = incoming.address.conversation.clone();
        let mut found = look_up(&id).await?;
        let is_foreign =
            found.as_ref().is_some_and(|(owner, audience, _)| *owner != person.id || *audience == Audience::Shared);
        if is_foreign && incoming.audience == Audience::Private {
            id = format!("{id}:{}", person.id);
            found = look_up(&id).await?;
        }
        Ok(Thread { id, last_turn_at: found.and_then(|(.., at)| at) })
    }

    /// What the model should know beside the message.
    async fn context(&self, incoming: &Incoming, thread: &Thread) -> Result<Vec<String>> {
        let mut context = Vec::new();
        match self.platform.earlier_messages(incoming, thread.last_turn_at).await {
            Ok(messages) => context.extend(messages),
            Err(failure) => {
                let error = format!("a thread's earlier messages could not be read: {failure}");
                notes::report_now(self.channels.store(), &self.row.platform, &error).await?;
                context.push("The earlier messages of this thread could not be read.".into());
            }
        }
        Ok(context)
    }
}
