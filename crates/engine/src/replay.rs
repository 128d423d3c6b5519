//! A finished turn, played again to an agent with other instructions. Results come from the ledger: no handler runs.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_model::{Block, Call, Message, ModelError, Part, Request, Stop};
use switchboard_store::sql;

use crate::{
    Action, App, Audience, Result, Setback, Shift,
    action::Origin,
    fold::{
        history::History,
        journal::{Entry, Journal},
    },
    ledger::{self, Event, blobs},
    limits, prompt, text, tool_search,
};

/// Turns before the replayed one that its model is sent.
const EARLIER_TURNS: i64 = 4;
/// Responses in one replay.
const RESPONSES: usize = 8;

/// What to play again, and to whom.
pub struct Rehearsal<'a> {
    /// The turn's run. The caller checks that the requester may read it.
    pub run_id: &'a str,
    /// The agent, as it would be briefed.
    pub agent: &'a App,
    /// The result of a call that the change itself would answer.
    pub overlay: &'a (dyn Fn(&Call) -> Option<String> + Sync),
    /// No request is sent that would take the routine's run past this many tokens.
    pub token_budget: u64,
}

/// What came of a replay.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Replayed {
    /// The new answer, unless the replay ended before there was one.
    pub answer: Option<String>,
    /// Each place where it left the recording.
    pub departures: Vec<String>,
    /// Why it has no answer, or not a whole one.
    pub stopped: Option<String>,
}

impl Replayed {
    /// The same, ended for this cause.
    pub fn stop(self, cause: impl Into<String>) -> Self {
        Self { stopped: Some(cause.into()), ..self }
    }
}

impl Shift {
    /// Plays a turn again.
    pub async fn replay(&mut self, rehearsal: Rehearsal<'_>) -> Result<Replayed, Setback> {
        let Rehearsal { run_id, agent, overlay, token_budget } = rehearsal;
        let (model, recording) = (self.model().await?, ledger::read(self.engine.store(), run_id, 0).await?);
        let (system, mut messages) = self.opening(run_id, agent, model.context_window()).await?;
        let origin = self.origin_of(run_id).await?;
        let toolset = agent.toolset(&origin);
        let journal = Journal::of(&recording);
        let (mut unused, mut replayed) = (journal.calls_of(run_id).collect(), Replayed::default());

        for _ in 0..RESPONSES {
            let narrowed = tool_search::are_many(toolset.tools.len(), toolset.bytes)
                .then(|| tool_search::narrow(toolset, &messages));
            let request =
                Request { system: &system, tools: narrowed.as_ref().unwrap_or(&toolset.tools), messages: &messages };
            let Some(room) = token_budget.checked_sub(self.tokens_used() + Self::estimate(request)) else {
                return Ok(replayed.stop("The token budget ran out."));
            };
            let mut response = match self.ask(&*model, request, room).await {
                Err(Setback::Model(ModelError::Refused(cause) | ModelError::Overflow(cause))) => {
                    return Ok(replayed.stop(format!("The model refused the request: {cause}")));
                }
                response => response?,
            };
            let mut results = Vec::new();
            for call in response.blocks.iter().filter_map(Block::as_call) {
                let overlaid = overlay(call).map(|content| (content, false));
                let Some((content, is_error)) = overlaid.or_else(|| recall(call, &mut unused, &mut replayed)) else {
                    return Ok(replayed.stop("It left the recording, so there was no result to go on with."));
                };
                results.push(Part::Result { call_id: call.id.clone(), name: call.name.clone(), content, is_error });
            }
            if results.is_empty() {
                let skipped = unused.iter().map(|entry| format!("It no longer called {}.", describe(entry.call)));
                replayed.departures.extend(skipped.take(RESPONSES));
                replayed.answer = Some(response.text());
                replayed.stopped = (response.stop == Stop::Length).then(|| "The answer was cut off.".into());
                return Ok(replayed);
            }
            response.blocks.retain(|block| block.as_text().is_none_or(|text| !text.trim().is_empty()));
            messages.extend([Message::Assistant(response.blocks), Message::User(results)]);
        }
        Ok(replayed.stop(format!("It had no answer after {RESPONSES} responses.")))
    }

    /// The instructions, and the conversation up to the turn's own message.
    async fn opening(&self, run_id: &str, agent: &App, window: u64) -> Result<(String, Vec<Message>)> {
        let store = self.engine.store();
        let records = ledger::read_up_to(store, run_id, EARLIER_TURNS).await?;
        let mut files = HashMap::new();
        for record in &records {
            let Event::Input(input) = &record.event else { continue };
            for file in &input.attachments {
                files.insert(file.id.clone(), blobs::as_part(store, &file.id, limits::page_bytes(window)).await?.0);
            }
        }
        let mut history = History::of(records.iter(), &files);
        history.messages.iter_mut().for_each(Message::forget_reasoning);
        Ok((prompt::system(agent, history.first_date()), history.messages))
    }

    async fn origin_of(&self, run_id: &str) -> Result<Origin> {
        let query = "SELECT app, surface, audience FROM runs WHERE id = $1";
        let (app, surface, audience): (String, String, Audience) = sql!(query, run_id).one(self.engine.store()).await?;
        let (engine, requester) = (self.engine.clone(), self.requester.clone());
        Ok(Origin {
            engine,
            app,
            requester,
            surface,
            audience,
            is_direct: false,
            run_id: None,
            thread_id: None,
            reach: None,
        })
    }
}

/// The recorded result of the same call or else, as a departure, of the same tool. Each is used once.
fn recall(call: &Call, unused: &mut Vec<&Entry<'_>>, replayed: &mut Replayed) -> Option<(String, bool)> {
    let is_same_tool = |entry: &&Entry<'_>| {
        entry.call.name == call.name
            && (call.name != Action::CALL_AGENT || entry.call.input["agent"] == call.input["agent"])
    };
    let same = unused.iter().position(|entry| is_same_tool(entry) && entry.call.input == call.input);
    let Some(entry) = same.or_else(|| unused.iter().position(is_same_tool)).map(|index| unused.remove(index)) else {
        replayed.departures.push(format!("It called {}, which is not in the recording.", describe(call)));
        return None;
    };
    if same.is_none() {
        let (new, recorded) = (describe(call), describe(entry.call));
        replayed.departures.push(format!("It called {new}, and was given the recorded result of {recorded}."));
    }
    Some(prompt::result(entry.outcome))
}

fn describe(call: &Call) -> String {
    text::one_line(&format!("{} {}", call.name, call.input), 300)
}
