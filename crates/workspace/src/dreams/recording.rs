//! One finished turn, cut down to what a lesson can be drawn from.

use std::collections::HashMap;

use serde::Deserialize;
use switchboard_engine::{
    Action, Answer, Feedback, Result, Status,
    ledger::{self, Event, Outcome},
    scrub, text,
};
use switchboard_store::{Json, Store, sql};

const MESSAGE_BYTES: usize = 2_000;
const DETAIL_BYTES: usize = 300;

#[derive(Clone, Deserialize)]
pub(super) struct Run {
    pub(super) id: String,
    pub(super) thread_id: String,
    pub(super) app: String,
    pub(super) surface: String,
    pub(super) status: Status,
    pub(super) feedback: Option<Json<Feedback>>,
    pub(super) created_at: i64,
}

#[derive(Clone)]
pub(super) struct Recording {
    pub(super) run: Run,
    pub(super) request: String,
    /// Its last response, or else what ended it.
    pub(super) answer: String,
    pub(super) is_retry: bool,
    /// The calls of every agent in it, in the order they ended.
    pub(super) calls: Vec<Made>,
    pub(super) failure: Option<String>,
    /// Why a processor stopped it.
    pub(super) verdict: Option<String>,
}

#[derive(Clone)]
pub(super) struct Made {
    /// The action or, for a delegation, the action and the agent.
    pub(super) tool: String,
    pub(super) input: String,
    pub(super) error: Option<String>,
    pub(super) was_denied: bool,
}

impl Run {
    /// A person's finished turns from the id `first` on, the newest first.
    pub(super) async fn since(store: &Store, person: &str, first: &str, most: u32) -> Result<Vec<Self>> {
        let query = "SELECT id, thread_id, app, surface, status, feedback, created_at FROM runs
                     WHERE id >= $2 AND requester = $1 AND kind = 'turn' AND finished_at IS NOT NULL
                     ORDER BY id DESC LIMIT $3";
        Ok(sql!(query, person, first, most).slow().all(store).await?)
    }

    /// The turn before this one, if this one's requester could read it.
    pub(super) async fn previous(&self, store: &Store) -> Result<Option<Self>> {
        let query = "SELECT r.id, r.thread_id, r.app, r.surface, r.status, r.feedback, r.created_at
                     FROM runs own JOIN runs r ON r.thread_id = own.thread_id AND r.position = own.position - 1
                     WHERE own.id = $1 AND r.kind = 'turn' AND (r.requester = own.requester OR r.audience = 'shared')";
        Ok(sql!(query, self.id).optional(store).await?)
    }

    /// Whether its words came through a platform or from another agent, where anyone may have had a hand in them.
    pub(super) fn is_outside(&self) -> bool {
        !matches!(&*self.surface, "chat" | "cli" | "http" | crate::jobs::SURFACE)
    }
}

impl Recording {
    pub(super) async fn read(store: &Store, run: Run) -> Result<Self> {
        let records = ledger::read(store, &run.id, 0).await?;
        let (request, answer, calls) = Default::default();
        let mut it = Self { run, request, answer, is_retry: false, calls, failure: None, verdict: None };
        let mut open = HashMap::new();
        for record in &records {
            match &record.event {
                Event::Input(input) if record.is_root() => {
                    (it.request, it.is_retry) = (clean(&input.message, MESSAGE_BYTES), input.retry_of.is_some());
                }
                Event::Response(response) => {
                    open.extend(response.calls(&record.run_id).map(|(id, call)| (id, (call, false))));
                    if record.is_root() {
                        it.answer = clean(&response.text(), MESSAGE_BYTES);
                    }
                }
                Event::Answered { call, answer: Answer::Rejected, .. } => {
                    open.entry(call.clone()).and_modify(|(_, was_denied)| *was_denied = true);
                }
                Event::Finished { call, outcome } => {
                    let Some((call, was_denied)) = open.remove(call) else { continue };
                    let error = match outcome {
                        Outcome::Failed(error) if !was_denied => Some(clean(&error.to_string(), DETAIL_BYTES)),
                        Outcome::Unknown(cause) => Some(clean(cause, DETAIL_BYTES)),
                        _ => None,
                    };
                    let agent = call.input["agent"].as_str().filter(|_| call.name == Action::CALL_AGENT);
                    let tool = agent.map_or_else(|| call.name.clone(), |agent| format!("{} {agent}", call.name));
                    let (tool, input) = (clean(&tool, DETAIL_BYTES), clean(&call.input.to_string(), DETAIL_BYTES));
                    it.calls.push(Made { tool, input, error, was_denied });
                }
                Event::Failed(error) if record.is_root() => it.failure = Some(clean(error, DETAIL_BYTES)),
                Event::Tripped(reason) => it.verdict = Some(clean(reason, DETAIL_BYTES)),
                _ => {}
            }
        }
        Ok(it)
    }

    /// Its calls in order, if there were several and all went well.
    pub(super) fn sequence(&self) -> Option<Vec<&str>> {
        let mut tools: Vec<_> = self.calls.iter().map(|call| call.tool.as_str()).collect();
        tools.dedup();
        let went_well = self.calls.iter().all(|call| call.error.is_none() && !call.was_denied);
        (tools.len() > 1 && went_well && self.run.status == Status::Done).then_some(tools)
    }
}

/// A value that became a secret after it was recorded is scrubbed too.
fn clean(recorded: &str, bytes: usize) -> String {
    text::shorten(scrub::text(recorded).trim(), bytes).replace('\0', "")
}
