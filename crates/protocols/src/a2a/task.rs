//! A run, seen as a task: a fold of its ledger.

use jiff::Timestamp;
use serde_json::{Value, json};
use switchboard_engine::{
    Answer, Decider, Question, Status,
    ledger::{Event, Outcome, Record},
    text,
};

use super::wire::{Dialect, META_KEY, State};

/// The id of the artifact that holds the answer.
pub(super) const ANSWER: &str = "answer";

pub(super) struct Task {
    pub(super) id: String,
    pub(super) context: String,
    pub(super) state: State,
    /// The last position in the ledger.
    pub(super) seq: i64,
    updated_at: i64,
    request: String,
    /// The answer, the question, or the cause of a failure.
    pub(super) words: String,
    pub(super) data: Option<Value>,
    /// Some call may or may not have taken effect.
    is_in_doubt: bool,
}

/// How much of a task to show.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    pub(super) history: usize,
    pub(super) artifacts: bool,
}

impl Task {
    /// `console` is where a person can answer its questions.
    pub(super) fn of(id: &str, context: &str, records: &[Record], console: &str) -> Self {
        let (mut request, mut answer, mut cause, mut notices) = ("", String::new(), "It was stopped.", String::new());
        let (mut questions, mut doubts, mut data, mut ending) = (Vec::<&Question>::new(), Vec::new(), None, None);
        for record in records {
            match (&record.event, record.is_root()) {
                (Event::Input(input), true) => request = &input.message,
                (Event::Response(response), true) => (answer, notices) = (response.text(), String::new()),
                (Event::Notice(notice), true) => notices.push_str(notice),
                (Event::Failed(why) | Event::Tripped(why), true) => cause = why,
                (Event::Ended(status), true) => ending = Some(*status),
                (Event::Finished { outcome: Outcome::Succeeded(output), .. }, true) => {
                    data = output.displayable().or(data)
                }
                (Event::Finished { call, outcome: Outcome::Unknown(_) }, _) => doubts.push(call),
                (Event::Asked(question), _) => questions.push(question),
                (Event::Answered { question, doubt, answer, .. }, _) => {
                    questions.retain(|open| open.id != *question);
                    doubts.retain(|call| {
                        Some(*call) != doubt.as_ref() || !matches!(answer, Answer::Happened | Answer::Retry)
                    });
                }
                _ => {}
            }
        }
        let (state, words) = match (ending, questions.first()) {
            (Some(Status::Done), _) => (State::Completed, answer + &notices),
            (Some(Status::Failed), _) => (State::Failed, format!("{cause}{notices}")),
            (Some(_), _) => (State::Canceled, format!("{cause}{notices}")),
            (None, Some(question)) => (State::InputRequired, ask(question, console)),
            (None, None) => (State::Working, String::new()),
        };
        let (seq, updated_at) = records.last().map_or((0, 0), |last| (last.seq, last.at));
        let (id, context, request, words) = (id.into(), context.into(), request.into(), words.trim().into());
        Self {
            id,
            context,
            state,
            seq,
            updated_at,
            request,
            words,
            data: data.cloned(),
            is_in_doubt: !doubts.is_empty(),
        }
    }

    pub(super) fn render(&self, dialect: Dialect, detail: Detail) -> Value {
        let ours = json!({"waitsForPerson": self.state == State::InputRequired, "outcomeUnknown": self.is_in_doubt});
        let mut task = json!({"id": self.id, "contextId": self.context, "status": self.status(dialect), "metadata": {META_KEY: ours}});
        if detail.artifacts && self.state == State::Completed {
            task["artifacts"] = json!([artifact(dialect, &self.words, self.data.as_ref())]);
        }
        let history = [self.message(dialect, "user", "request", &self.request)].into_iter();
        let history = history.chain(self.state.is_terminal().then(|| self.reply(dialect)));
        let history: Vec<_> = history.collect();
        if detail.history > 0 {
            task["history"] = history[history.len().saturating_sub(detail.history)..].into();
        }
        dialect.tagged("task", task)
    }

    pub(super) fn status(&self, dialect: Dialect) -> Value {
        let time = Timestamp::from_millisecond(self.updated_at).unwrap_or_default();
        let mut status = json!({"state": dialect.state(self.state), "timestamp": format!("{time:.3}")});
        if !self.state.is_active() {
            status["message"] = self.reply(dialect);
        }
        status
    }

    fn reply(&self, dialect: Dialect) -> Value {
        self.message(dialect, "agent", &self.seq.to_string(), &self.words)
    }

    fn message(&self, dialect: Dialect, role: &str, name: &str, text: &str) -> Value {
        let mut message = dialect.message(role, &format!("{}-{name}", self.id), text);
        message["taskId"] = self.id.as_str().into();
        message["contextId"] = self.context.as_str().into();
        message
    }
}

impl Detail {
    pub(super) const ALL: Self = Self { history: usize::MAX, artifacts: true };
}

pub(super) fn artifact(dialect: Dialect, text: &str, data: Option<&Value>) -> Value {
    let parts = [dialect.part("text", text)].into_iter().chain(data.map(|data| dialect.part("data", data.clone())));
    json!({"artifactId": ANSWER, "name": ANSWER, "parts": parts.collect::<Value>()})
}

fn ask(question: &Question, console: &str) -> String {
    let Question { id, tool, .. } = question;
    let shown = |input: &Value| text::shorten(&input.to_string().replace('`', "\\u0060"), 6_000).into_owned();
    let who = if question.decider == Decider::Admin { "an admin's" } else { "the requester's" };
    match &question.doubt {
        None => {
            format!("`{tool}` needs {who} approval:\n```\n{}\n```\nDecide `{id}` at {console}", shown(&question.input))
        }
        Some((_, earlier)) => {
            format!(
                "Nobody knows whether this `{tool}` took effect:\n```\n{}\n```\nDecide `{id}` at {console}",
                shown(earlier)
            )
        }
    }
}
