//! Answers that name their question: a button, or a reply to the message that asked. The engine says who may answer.

use std::time::Duration;

use switchboard_engine::{Answer, AuditEntry, Person, QuestionKind, Result};
use switchboard_store::sql;

use super::Reading;
use crate::{
    notice,
    platform::{Button, Incoming, Message},
};

impl Reading<'_> {
    pub(super) async fn click(&self, incoming: &Incoming, person: &Person, value: &str) -> Result<()> {
        let (mark, words) = Button::read(value).unwrap_or_default();
        let query = "SELECT question_id, question_kind FROM outbox WHERE mark = $1 AND question_id IS NOT NULL";
        let asked = sql!(query, mark).optional::<(String, QuestionKind)>(self.channels.store()).await?;
        match asked.and_then(|(id, kind)| Some((id, kind.read_answer(words)?))) {
            Some((id, answer)) => self.answer(incoming, person, &id, answer).await,
            None => self.reply(incoming.aside(), notice::STALE_BUTTON).await,
        }
    }

    /// The question that a message answers by replying to it, and how.
    pub(super) async fn quoted_question(&self, message: &Message) -> Result<Option<(String, Answer)>> {
        let Some(parent) = message.parents.first().filter(|_| Message::is_answer(&message.text)) else {
            return Ok(None);
        };
        let query = "SELECT question_id, question_kind FROM outbox
                     WHERE remote_id = $1 AND platform = $2 AND question_id IS NOT NULL";
        let asked = sql!(query, parent, self.row.platform).optional::<(String, QuestionKind)>(self.channels.store());
        Ok(asked.await?.and_then(|(id, kind)| Some((id, kind.read_answer(&message.text)?))))
    }

    pub(super) async fn answer(&self, incoming: &Incoming, person: &Person, id: &str, answer: Answer) -> Result<()> {
        let Some(mut tx) = self.close().await? else { return Ok(()) };
        self.channels.0.engine.answer(&mut tx, person, id, answer).await?;
        let entry = AuditEntry {
            person: &person.id,
            surface: &self.row.platform,
            app: &self.channels.0.app,
            action: "answer-question",
            input: Some(&serde_json::json!({"id": id, "answer": answer})),
            outcome: "succeeded",
            run_id: None,
        };
        entry.record(&mut tx).await?;
        let confirmation = notice::answered(&person.email, Button::label_of(answer));
        self.say_once(&mut tx, &format!("answered:{id}"), Duration::from_hours(24), &incoming.address, &confirmation)
            .await?;
        Ok(tx.commit().await?)
    }
}
