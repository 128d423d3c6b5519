//! How a person's message becomes a run, or the answer to one that waits.

use serde::{Deserialize, Serialize};
use serde_json::json;
use switchboard_store::{Json, Name, Tx, sql};

use super::{NewRun, RunKind, keys::RequestKey, title_of};
use crate::{
    Audience, AuditEntry, Engine, Error, Letter, Person, Result,
    executor::audit,
    ledger::{self, Event, Input, blobs},
    limits, new_id, notice,
    question::Asked,
    scrub, takes_part_in, telemetry,
};

/// A person's message to an agent.
#[derive(Debug, Clone, Copy)]
pub struct Turn<'a> {
    /// The app whose agent is asked.
    pub app: &'a str,
    /// Who wrote it.
    pub requester: &'a Person,
    /// Where: `chat`, `cli`, or a platform.
    pub surface: &'a str,
    /// What they wrote.
    pub message: &'a str,
    /// Text for the model that is not shown.
    pub context: Option<&'a str>,
    /// The ids of their uploads.
    pub attachments: &'a [String],
    /// The thread to add to or to begin. By default, a new one.
    pub thread_id: Option<&'a str>,
    /// With the same key, the same message again leads to the same run.
    pub key: Option<&'a str>,
    /// Who can read the answer. Anyone may write in a shared thread by a shared message, so only a platform sets this.
    pub audience: Audience,
    /// Where the [`Mailbox`](crate::Mailbox) is to send replies and questions.
    pub reply_to: Option<&'a str>,
    /// Set when an agent wrote the message, to the agents that it came through. Its words then answer no question.
    pub callers: Option<&'a [String]>,
    /// The only apps that the run may delegate to. By default, any.
    pub reach: Option<&'a [String]>,
    /// The request's `traceparent` header.
    pub traceparent: Option<&'a str>,
}

/// What a message led to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Submitted {
    /// Its own run, or the run whose question it answered.
    pub run_id: String,
    /// That run's thread.
    pub thread_id: String,
    /// The position in that run from which the events are news.
    pub after: i64,
}

impl<'a> Turn<'a> {
    /// A private message in a new thread.
    pub fn new(app: &'a str, requester: &'a Person, surface: &'a str, message: &'a str) -> Self {
        Self {
            app,
            requester,
            surface,
            message,
            context: None,
            attachments: &[],
            thread_id: None,
            key: None,
            audience: Audience::Private,
            reply_to: None,
            callers: None,
            reach: None,
            traceparent: None,
        }
    }

    fn check(&self) -> Result<()> {
        if self.message.trim().is_empty() && self.attachments.is_empty() {
            return Err(Error::invalid("the message is empty"));
        }
        if self.message.len().max(self.context.map_or(0, str::len)) > limits::MESSAGE_BYTES {
            let limit = limits::MESSAGE_BYTES >> 20;
            return Err(Error::too_large(format!(
                "a message, and its context, can have {limit} MB; attach a file instead"
            )));
        }
        if self.attachments.len() > limits::ATTACHMENTS {
            return Err(Error::too_large(format!("a message can have {} attachments", limits::ATTACHMENTS)));
        }
        Ok(())
    }
}

/// A new run's place in its thread, which stays locked until the commit.
struct Place {
    thread_id: String,
    position: i64,
    audience: Audience,
    unfinished: usize,
}

impl Engine {
    /// Queues a message in `tx`; it is safe once that commits. A thread has one turn at a time, in the order they came.
    pub async fn submit(&self, tx: &mut Tx, turn: Turn<'_>) -> Result<Submitted> {
        let (message, context) = (scrub::text(turn.message), turn.context.map(scrub::text));
        self.submit_once(tx, Turn { message: &message, context: context.as_deref(), ..turn }, None).await
    }

    /// Runs a finished run's message again, for its requester or an admin. The two share one journal, and the new run has
    /// the requester's rights. Retrying the same run twice leads to the same new run.
    pub async fn retry(&self, tx: &mut Tx, person: &Person, run_id: &str) -> Result<Submitted> {
        #[derive(Deserialize)]
        struct Earlier {
            turn_id: String,
            thread_id: String,
            requester: String,
            surface: String,
            audience: Audience,
            reply_to: Option<String>,
            finished_at: Option<i64>,
            first: Json<Event>,
        }
        let query = "SELECT COALESCE(r.turn_id, r.id), r.thread_id, r.requester, r.surface, r.audience, r.reply_to,
                            r.finished_at, e.body
                     FROM runs r JOIN events e ON e.root_id = r.id AND e.seq = 1
                     WHERE r.id = $1 AND r.kind = 'turn' AND (r.requester = $2 OR $3)";
        let earlier = sql!(query, run_id, person.id, person.is_admin()).optional::<Earlier>(&mut *tx).await?;
        let Some(earlier @ Earlier { first: Json(Event::Input(input)), .. }) = &earlier else {
            return Err(Error::not_found(format!("you have no run {run_id:?} that began with a message")));
        };
        if earlier.finished_at.is_none() {
            return Err(Error::conflict("this run has not ended; stop it first"));
        }
        let requester = Person::active(&mut *tx, &earlier.requester).await?;
        let requester = requester.ok_or_else(|| Error::conflict("the person who made this request was deactivated"))?;
        let turn = Turn {
            context: input.context.as_deref(),
            thread_id: Some(&earlier.thread_id),
            key: Some(run_id),
            audience: earlier.audience,
            reply_to: earlier.reply_to.as_deref(),
            ..Turn::new(&input.app, &requester, &earlier.surface, &input.message)
        };
        self.submit_once(tx, turn, Some(Retry { run_id, turn_id: &earlier.turn_id, input })).await
    }

    async fn submit_once(&self, tx: &mut Tx, turn: Turn<'_>, retry: Option<Retry<'_>>) -> Result<Submitted> {
        self.app(turn.app)?;
        let space = if retry.is_some() { "retry" } else { turn.check().map(|()| "turn")? };
        let key = turn.key.map(|key| RequestKey::new(turn.requester, space, key, json!([turn.app, turn.message])));
        let Some(key) = key.transpose()? else { return self.accept(tx, turn, retry).await };
        if let Some(earlier) = key.claim::<Submitted>(tx).await? {
            let is_same_thread = turn.thread_id.is_none_or(|id| id == earlier.thread_id);
            let still_exists = sql!("SELECT 1 FROM runs WHERE id = $1", earlier.run_id).optional::<i64>(tx).await?;
            return match (is_same_thread, still_exists) {
                (true, Some(_)) => Ok(earlier),
                (true, None) => Err(Error::conflict("this message was already answered, and its thread was deleted")),
                (false, _) => Err(RequestKey::reused()),
            };
        }
        let submitted = self.accept(tx, turn, retry).await?;
        key.remember(tx, &submitted).await?;
        Ok(submitted)
    }

    async fn accept(&self, tx: &mut Tx, turn: Turn<'_>, retry: Option<Retry<'_>>) -> Result<Submitted> {
        super::check_room(self, tx, turn.requester).await?;
        let place = take_place(tx, &turn).await?;
        let mut questions = Vec::new();
        if place.unfinished > 0 && retry.is_none() {
            questions = Asked::open_in(&mut *tx, &place.thread_id).await?;
            if turn.callers.is_none()
                && let Some(answered) = self.answer_by_word(tx, &turn, &place, &questions).await?
            {
                return Ok(answered);
            }
        }
        if place.unfinished >= limits::QUEUED_IN_THREAD {
            let limit = limits::QUEUED_IN_THREAD;
            return Err(Error::too_many(format!("this thread has {limit} unanswered messages; wait, or stop some")));
        }
        // Any other message from the person who was asked ends the wait.
        for question in questions.extract_if(.., |question| question.waits_for(turn.requester)).collect::<Vec<_>>() {
            question.close(self, tx, turn.requester, question.kind.refusal()).await?;
        }
        self.enqueue(tx, &turn, place, retry, !questions.is_empty()).await
    }

    async fn answer_by_word(
        &self,
        tx: &mut Tx,
        turn: &Turn<'_>,
        place: &Place,
        open: &[Asked],
    ) -> Result<Option<Submitted>> {
        let Some((question, answer)) = Asked::answered_by(open, turn.requester, turn.message) else { return Ok(None) };
        question.close(self, tx, turn.requester, answer).await?;
        let query = "SELECT root_id, MAX(seq) FROM events WHERE root_id = (SELECT root_id FROM runs WHERE id = $1)
                     GROUP BY root_id";
        let (run_id, after): (String, i64) = sql!(query, question.run_id).one(&mut *tx).await?;
        let entry = AuditEntry {
            person: &turn.requester.id,
            surface: turn.surface,
            app: turn.app,
            action: "answer-question",
            input: Some(&json!({"id": question.id, "answer": answer})),
            outcome: audit::SUCCEEDED,
            run_id: Some(&run_id),
        };
        entry.record(tx).await?;
        Ok(Some(Submitted { run_id, thread_id: place.thread_id.clone(), after }))
    }

    async fn enqueue(
        &self,
        tx: &mut Tx,
        turn: &Turn<'_>,
        place: Place,
        retry: Option<Retry<'_>>,
        waits_for_another: bool,
    ) -> Result<Submitted> {
        let id = new_id();
        let run = NewRun {
            id: &id,
            kind: RunKind::Turn,
            turn_id: retry.map(|retry| retry.turn_id),
            thread: Some((&place.thread_id, place.position)),
            request: turn.message,
            app: turn.app,
            requester: &turn.requester.id,
            surface: turn.surface,
            audience: turn.audience,
            reply_to: turn.reply_to,
            is_due: place.unfinished == 0,
        };
        run.insert(self, tx).await?;
        self.report_activity(tx, &turn.requester.id);

        let mut input = Input {
            context: turn.context.filter(|context| !context.trim().is_empty()).map(Into::into),
            attachments: retry.map(|retry| retry.input.attachments.clone()).unwrap_or_default(),
            sender: (place.audience == Audience::Shared).then(|| turn.requester.email.clone()),
            retry_of: retry.map(|retry| retry.run_id.into()),
            callers: turn.callers.or(retry.map(|retry| &*retry.input.callers)).unwrap_or_default().into(),
            reach: turn.reach.map(Into::into).or_else(|| retry?.input.reach.clone()),
            traceparent: telemetry::adopted(turn.traceparent),
            ..Input::new(turn.app, turn.message)
        };
        for upload in turn.attachments {
            input.attachments.push(blobs::attach(tx, upload, turn.requester, &id).await?);
        }
        let in_line = waits_for_another.then(|| Event::Notice(format!("{}\n\n", notice::IN_LINE)));
        ledger::open(tx, &id, [Event::Input(input)].into_iter().chain(in_line)).await?;
        if let Some(to) = turn.reply_to.filter(|_| waits_for_another) {
            self.post(tx, Letter { to, run_id: &id, text: notice::IN_LINE, question: None }).await?;
        }
        Ok(Submitted { run_id: id, thread_id: place.thread_id, after: 0 })
    }
}

#[derive(Clone, Copy)]
struct Retry<'a> {
    run_id: &'a str,
    turn_id: &'a str,
    input: &'a Input,
}

/// A thread is shared from its first shared message on. Each run keeps its own audience, which decides what it is sent.
async fn take_place(tx: &mut Tx, turn: &Turn<'_>) -> Result<Place> {
    let thread_id = turn.thread_id.map_or_else(new_id, Into::into);
    let taken = sql!(
        concat!(
            "INSERT INTO threads (id, app, owner, title, surface, audience, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, {now})
             ON CONFLICT (id) DO UPDATE
             SET turns = threads.turns + 1, updated_at = {now},
                 audience = CASE WHEN $6 = 'shared' THEN $6 ELSE threads.audience END
             WHERE threads.app = $2 AND ($6 = 'shared' OR ",
            takes_part_in!("threads", "$3"),
            ") RETURNING turns, audience, owner"
        ),
        thread_id,
        turn.app,
        turn.requester.id,
        title_of(turn.message),
        turn.surface,
        Name(turn.audience)
    )
    .optional(&mut *tx)
    .await?;
    let foreign =
        || Error::forbidden(format!("the thread {thread_id:?} belongs to another person or app; choose a new id"));
    let (position, audience, owner): (_, _, String) = taken.ok_or_else(foreign)?;
    if owner != turn.requester.id {
        let query = "INSERT INTO thread_guests (thread_id, person) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        sql!(query, thread_id, turn.requester.id).execute(tx).await?;
    }
    let query = "SELECT COUNT(*) FROM runs WHERE thread_id = $1 AND finished_at IS NULL AND parent_id IS NULL";
    let unfinished = if position == 1 { 0 } else { sql!(query, thread_id).one(tx).await? };
    Ok(Place { thread_id, position, audience, unfinished })
}
