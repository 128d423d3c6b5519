//! What a run waits for a person to decide: an approval, or an unknown outcome. Only a person can answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_store::{Json, Name, Store, Target, Tx, sql};

use crate::{
    Audience, Context, Engine, Error, Person, Preview, Result, action::Origin, fold::journal::Entry, queue, queue::Run,
    review,
};

/// The surface of an MCP client. A model is at the other end, so a run's questions go to its requester another way.
pub const MCP_SURFACE: &str = "mcp";

/// How long after someone's last private message on a platform they are still asked there.
const ADDRESS_LIFETIME: std::time::Duration = std::time::Duration::from_hours(30 * 24);

/// A question about one call, with its exact input. It is good for that call alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// What an answer names.
    pub id: String,
    /// The id of the call that waits.
    pub call: String,
    /// Its app.
    pub app: String,
    /// Its action.
    pub tool: String,
    /// Its input.
    pub input: Value,
    /// The id and input of the earlier call whose outcome is unknown. An approval has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<(String, Value)>,
    /// Who answers.
    pub decider: Decider,
    /// What the call would change, if its action says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// Whether the requester may answer only as the one admin there is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excludes_requester: bool,
    /// When it is asked once more.
    pub remind_at: i64,
    /// When it closes unanswered.
    pub expires_at: i64,
}

/// The two sorts of [`Question`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// May this call run?
    Approval,
    /// Did that call happen?
    Outcome,
}

/// Who approves a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    /// The person that the call is made for, and nobody else.
    Requester,
    /// Any admin.
    Admin,
}

/// How a question was closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// The call may run.
    Approved,
    /// It may not.
    Rejected,
    /// The earlier call took effect, so this one is not run.
    Happened,
    /// Run this one.
    Retry,
    /// Leave it.
    Skip,
    /// Nobody answered.
    Expired,
}

impl Question {
    /// Its sort.
    pub fn kind(&self) -> QuestionKind {
        if self.doubt.is_some() { QuestionKind::Outcome } else { QuestionKind::Approval }
    }
}

impl Answer {
    pub(crate) fn is_refusal(self) -> bool {
        matches!(self, Self::Rejected | Self::Skip | Self::Expired)
    }

    fn kind(self) -> QuestionKind {
        if matches!(self, Self::Approved | Self::Rejected) { QuestionKind::Approval } else { QuestionKind::Outcome }
    }
}

impl QuestionKind {
    /// The answer that a message gives, if it is one of this question's words and nothing more.
    pub fn read_answer(self, message: &str) -> Option<Answer> {
        let words = message.trim_matches(|it: char| it.is_whitespace() || ".!*_`\"'“”".contains(it));
        let answers: &[_] = match self {
            Self::Approval => &[("approve", Answer::Approved), ("deny", Answer::Rejected)],
            Self::Outcome => &[
                ("it happened", Answer::Happened),
                ("happened", Answer::Happened),
                ("run it", Answer::Retry),
                ("retry", Answer::Retry),
                ("skip", Answer::Skip),
            ],
        };
        answers.iter().find(|(word, _)| word.eq_ignore_ascii_case(words)).map(|(_, answer)| *answer)
    }

    /// The answer that ends the wait and runs nothing.
    pub(crate) fn refusal(self) -> Answer {
        match self {
            Self::Approval => Answer::Rejected,
            Self::Outcome => Answer::Skip,
        }
    }
}

/// A stored question, as far as answering it needs.
#[derive(Deserialize)]
pub(crate) struct Asked {
    pub(crate) id: String,
    pub(crate) kind: QuestionKind,
    pub(crate) run_id: String,
    requester: String,
    decider: Decider,
    /// It excludes its requester, and there is another admin.
    needs_another: bool,
}

/// A query for [`Asked`].
macro_rules! asked_where {
    ($condition:literal) => {
        concat!(
            "SELECT id, kind, run_id, requester, decider, excludes_requester AND EXISTS (
                 SELECT 1 FROM people p WHERE p.active AND p.role <> 'member' AND p.id <> questions.requester)
             FROM questions WHERE ",
            $condition
        )
    };
}

impl Asked {
    /// The questions that a thread is held up by, in the order they were asked.
    pub(crate) async fn open_in(from: impl Into<Target<'_>>, thread_id: &str) -> Result<Vec<Self>> {
        let query = asked_where!("thread_id = $1 AND answer IS NULL AND expires_at > {now} ORDER BY seq");
        Ok(sql!(query, thread_id).all(from).await?)
    }

    /// The first of `open` that this message from this person answers, and how.
    pub(crate) fn answered_by<'a>(open: &'a [Self], person: &Person, message: &str) -> Option<(&'a Self, Answer)> {
        let mut theirs = open.iter().filter(|question| question.may_be_answered_by(person));
        theirs.find_map(|question| Some((question, question.kind.read_answer(message)?)))
    }

    pub(crate) fn waits_for(&self, person: &Person) -> bool {
        self.decider == Decider::Requester && self.requester == person.id
    }

    /// An admin can also say what became of a call, since they may be the one who can look.
    fn may_be_answered_by(&self, person: &Person) -> bool {
        let is_excluded = self.needs_another && self.requester == person.id;
        self.waits_for(person)
            || person.is_admin()
                && !is_excluded
                && (self.decider == Decider::Admin || self.kind == QuestionKind::Outcome)
    }

    /// Tells an approver at once that the preview is out of date. The executor checks again when it makes the call.
    async fn check_preview(&self, engine: &Engine, tx: &mut Tx) -> Result<()> {
        let query =
            "SELECT q.app, q.tool, q.input, q.preview, p.id, p.email, p.role, r.surface, r.audience, r.kind = 'call'
                     FROM questions q JOIN runs r ON r.id = q.run_id JOIN people p ON p.id = q.requester
                     WHERE q.id = $1 AND q.answer IS NULL AND q.preview IS NOT NULL";
        type Row = (String, String, Json<Value>, Json<Preview>, Person, String, Audience, bool);
        let Some(row) = sql!(query, self.id).optional::<Row>(&mut *tx).await? else { return Ok(()) };
        let (app, tool, Json(input), Json(shown), requester, surface, audience, is_direct) = row;
        let Some(reviewer) = engine.app(&app)?.action(&tool)?.0.reviewer.clone() else { return Ok(()) };
        let engine = engine.clone();
        let origin =
            Origin { engine, app, requester, surface, audience, is_direct, run_id: None, thread_id: None, reach: None };
        review::check(reviewer(&Context::new(&origin.into(), &self.id), tx, &input).await, Some(&shown))
    }

    /// Records the first answer and wakes the run. The same answer again changes nothing.
    pub(crate) async fn close(&self, engine: &Engine, tx: &mut Tx, person: &Person, answer: Answer) -> Result<()> {
        queue::wake(engine, tx, &self.run_id).await?;
        sql!(
            "UPDATE questions SET answer = $2, answered_by = $3, answered_at = {now}
             WHERE id = $1 AND answer IS NULL AND (expires_at IS NULL OR expires_at > {now})",
            self.id,
            Name(answer),
            person.id
        )
        .execute(tx)
        .await?;
        match sql!("SELECT answer FROM questions WHERE id = $1", self.id).one::<Option<Answer>>(tx).await? {
            Some(recorded) if recorded == answer => Ok(()),
            None | Some(Answer::Expired) => Err(Error::conflict("this question has expired; ask the agent again")),
            Some(other) => {
                Err(Error::conflict(format!("this question was already answered: {}", serde_json::json!(other))))
            }
        }
    }
}

impl Engine {
    /// Whether this message would answer a question that is open in the thread, and is this person's to answer.
    pub async fn would_answer(&self, thread_id: &str, person: &Person, message: &str) -> Result<bool> {
        Ok(Asked::answered_by(&Asked::open_in(self.store(), thread_id).await?, person, message).is_some())
    }

    /// Answers the question with this id, or the one about the call with this id. Its run goes on after the commit.
    pub async fn answer(&self, tx: &mut Tx, person: &Person, id: &str, answer: Answer) -> Result<()> {
        let query = asked_where!("(id = $1 OR subject = $1) AND kind = $2 ORDER BY created_at DESC LIMIT 1");
        let asked = sql!(query, id, Name(answer.kind())).optional::<Asked>(&mut *tx).await?;
        let asked = asked.ok_or_else(|| Error::not_found(format!("there is no such question: {id:?}")))?;
        if !asked.may_be_answered_by(person) {
            return Err(Error::forbidden(match asked.decider {
                Decider::Admin if person.is_admin() => "you made this request, so another admin must decide it",
                Decider::Admin => "only an admin can decide this",
                Decider::Requester => "only the person who made the request can decide this",
            }));
        }
        if answer == Answer::Approved {
            asked.check_preview(self, tx).await?;
        }
        asked.close(self, tx, person, answer).await
    }
}

/// A row of `questions`.
pub(crate) struct Row<'a> {
    id: String,
    kind: QuestionKind,
    decider: Decider,
    subject: &'a str,
    app: &'a str,
    tool: &'a str,
    input: &'a Value,
    preview: Option<&'a Preview>,
    excludes_requester: bool,
    expires_at: Option<i64>,
}

impl<'a> Row<'a> {
    pub(crate) fn waiting(question: &'a Question) -> Self {
        let Question { id, app, tool, decider, expires_at, .. } = question;
        let (subject, input) = match &question.doubt {
            Some((earlier, input)) => (earlier, input),
            None => (&question.call, &question.input),
        };
        Self {
            id: id.clone(),
            kind: question.kind(),
            decider: *decider,
            subject,
            app,
            tool,
            input,
            preview: question.preview.as_ref(),
            excludes_requester: question.excludes_requester,
            expires_at: Some(*expires_at),
        }
    }

    /// An outcome that is still unknown when its run ends stays on the requester's list, and a Retry honours their answer.
    pub(crate) fn standing(entry: &'a Entry<'a>) -> Self {
        Self {
            id: standing_id(&entry.id),
            kind: QuestionKind::Outcome,
            decider: Decider::Requester,
            subject: &entry.id,
            app: entry.app,
            tool: &entry.call.name,
            input: &entry.call.input,
            preview: None,
            excludes_requester: false,
            expires_at: None,
        }
    }

    pub(crate) async fn insert(self, tx: &mut Tx, run: &Run, seq: i64) -> Result<()> {
        if self.expires_at.is_some() {
            sql!("DELETE FROM questions WHERE id = $1 AND answer IS NULL", standing_id(self.subject))
                .execute(tx)
                .await?;
        }
        sql!(
            "INSERT INTO questions
                 (id, kind, run_id, thread_id, requester, decider, subject, app, tool, input, seq, created_at, expires_at,
                  preview, excludes_requester)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, {now}, $12, $13, $14) ON CONFLICT DO NOTHING",
            self.id,
            Name(self.kind),
            run.id,
            run.thread_id,
            run.requester,
            Name(self.decider),
            self.subject,
            self.app,
            self.tool,
            Json(self.input),
            seq,
            self.expires_at,
            self.preview.map(Json),
            self.excludes_requester
        )
        .execute(tx)
        .await?;
        Ok(())
    }
}

/// Where the person last wrote to an agent in private, on a platform.
pub(crate) async fn last_private_address(tx: &mut Tx, person_id: &str) -> Result<Option<String>> {
    let query = "SELECT r.reply_to FROM runs r JOIN threads t ON t.id = r.thread_id
                 WHERE r.requester = $1 AND r.reply_to IS NOT NULL AND r.audience = 'private' AND r.position = t.turns
                   AND t.owner = $1 AND t.audience = 'private' AND t.updated_at > {now} - $2
                 ORDER BY r.id DESC LIMIT 1";
    Ok(sql!(query, person_id, ADDRESS_LIFETIME.as_millis() as i64).optional(tx).await?)
}

fn standing_id(call_id: &str) -> String {
    format!("{call_id}-unknown")
}

/// What a person said about a call after its run had ended.
pub(crate) async fn standing_answer(store: &Store, call_id: &str) -> Result<Option<(String, Answer)>> {
    let query = "SELECT id, answer FROM questions WHERE id = $1 AND answer IS NOT NULL";
    Ok(sql!(query, standing_id(call_id)).optional(store).await?)
}

/// Expires a run's questions that are due by `time`, and returns every answer that it has.
pub(crate) async fn expire(tx: &mut Tx, run_id: &str, time: i64) -> Result<Vec<(String, Answer)>> {
    sql!(
        "UPDATE questions SET answer = 'expired', answered_at = {now} WHERE run_id = $1 AND answer IS NULL AND expires_at <= $2",
        run_id,
        time
    )
    .execute(tx)
    .await?;
    Ok(sql!("SELECT id, answer FROM questions WHERE run_id = $1 AND answer IS NOT NULL", run_id).all(tx).await?)
}
