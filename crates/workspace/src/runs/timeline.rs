//! A ledger as an operator reads it: a step for each thing that happened, and each call beside its result.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use switchboard_engine::{
    Answer, QuestionKind, Status,
    ledger::{Attachment, Event, Outcome, Record},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct Step {
    seq: i64,
    at: i64,
    /// How many delegations down it is.
    depth: usize,
    #[serde(flatten)]
    what: What,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum What {
    Input {
        app: String,
        message: String,
        context: Option<String>,
        attachments: Vec<Attachment>,
        retry_of: Option<String>,
    },
    Response {
        text: String,
        tools: Vec<String>,
        input_tokens: u64,
        cached_tokens: u64,
        output_tokens: u64,
    },
    Call {
        id: String,
        tool: String,
        input: Value,
        tries: u32,
        end: Option<CallEnd>,
    },
    Question {
        kind: QuestionKind,
        tool: String,
        input: Value,
        answer: Option<Answer>,
    },
    Remark {
        kind: Remark,
        text: String,
    },
    Ended {
        status: Status,
    },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CallEnd {
    at: i64,
    outcome: CallOutcome,
    /// The result, or a message.
    result: Value,
    /// Whether `result` is only the start of what was stored.
    is_preview: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CallOutcome {
    Succeeded,
    Failed,
    Unknown,
    Blocked,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Remark {
    Interrupted,
    Deferred,
    Note,
    Notice,
    Compacted,
    Tripped,
    Failed,
}

/// A direct call's ledger opens with a message and a response that nobody wrote, and those are left out.
pub(super) fn fold(records: &[Record], is_direct_call: bool) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    // What each call was asked to do, and which step shows each call and question.
    let (mut calls, mut places) = (HashMap::new(), HashMap::<&str, usize>::new());
    for record in records {
        let remark = |kind, text: &str| What::Remark { kind, text: text.trim().into() };
        let id = match &record.event {
            Event::Started { call, .. } | Event::Finished { call, .. } => Some(call.as_str()),
            Event::Asked(question) => Some(question.id.as_str()),
            Event::Answered { question, .. } => Some(question.as_str()),
            _ => None,
        };
        if let Some(&place) = id.and_then(|id| places.get(id)) {
            update(&mut steps[place].what, record);
            continue;
        }
        let what = match &record.event {
            Event::Input(input) => What::Input {
                app: input.app.clone(),
                message: input.message.clone(),
                context: input.context.clone(),
                attachments: input.attachments.clone(),
                retry_of: input.retry_of.clone(),
            },
            Event::Response(response) => {
                calls.extend(response.calls(&record.run_id));
                What::Response {
                    text: response.text(),
                    tools: response.calls(&record.run_id).map(|(_, call)| call.name.clone()).collect(),
                    input_tokens: response.usage.input,
                    cached_tokens: response.usage.cached,
                    output_tokens: response.usage.output,
                }
            }
            Event::Started { call: id, .. } => {
                let Some(call) = calls.get(id) else { continue };
                What::Call { id: id.clone(), tool: call.name.clone(), input: call.input.clone(), tries: 1, end: None }
            }
            Event::Asked(question) => What::Question {
                kind: question.kind(),
                tool: question.tool.clone(),
                input: question.input.clone(),
                answer: None,
            },
            Event::Interrupted(cause) => remark(Remark::Interrupted, cause),
            Event::Deferred(cause) => remark(Remark::Deferred, cause),
            Event::Note(note) => remark(Remark::Note, note),
            Event::Notice(notice) => remark(Remark::Notice, notice),
            Event::Compacted { summary, .. } => remark(Remark::Compacted, summary),
            Event::Tripped(reason) => remark(Remark::Tripped, reason),
            Event::Failed(error) => remark(Remark::Failed, error),
            Event::Ended(status) => What::Ended { status: *status },
            _ => continue,
        };
        let depth = record.run_id.matches('.').count();
        if !(is_direct_call && depth == 0 && matches!(what, What::Input { .. } | What::Response { .. })) {
            places.extend(id.map(|id| (id, steps.len())));
            steps.push(Step { seq: record.seq, at: record.at, depth, what });
        }
    }
    steps
}

fn update(what: &mut What, record: &Record) {
    match (what, &record.event) {
        (What::Call { tries, end, .. }, Event::Started { .. }) => (*tries, *end) = (*tries + 1, None),
        (What::Call { end, .. }, Event::Finished { outcome, .. }) => {
            let is_preview = matches!(outcome, Outcome::Succeeded(output) if output.stored);
            let (outcome, result) = match outcome {
                Outcome::Succeeded(output) => (CallOutcome::Succeeded, output.result.clone()),
                Outcome::Failed(error) => (CallOutcome::Failed, error.to_string().into()),
                Outcome::Unknown(cause) => (CallOutcome::Unknown, cause.as_str().into()),
                Outcome::Blocked { result, .. } => (CallOutcome::Blocked, result.clone()),
            };
            *end = Some(CallEnd { at: record.at, outcome, result, is_preview });
        }
        (What::Question { answer, .. }, Event::Answered { answer: given, .. }) => *answer = Some(*given),
        _ => {}
    }
}
