//! The calls of one response. Reads that follow one another run together; everything else runs in order.

use futures::{FutureExt, StreamExt, stream};
use serde_json::Value;

use super::{Flow, Worker, claim::Extra};
use crate::{
    Action, Answer, Context, Error, Result,
    action::Effect,
    app::Toolset,
    executor::{self, Admitted},
    fold::journal::Verdict,
    ledger::{
        Event, Outcome, Output,
        blobs::{self, Blob, READ_RESULT},
    },
    limits, prompt,
    queue::RunKind,
    review::Gate,
    text,
    tool_search::{self, TOOL_SEARCH},
};

/// Reads that one run makes at once.
const PARALLEL_READS: usize = 16;

/// What is to be done about a call that has not ended.
pub(super) enum Plan {
    /// It ends without running.
    Settle(Outcome),
    /// It waits until this person approves.
    Approve(Gate),
    /// It waits until a person says what became of this earlier call.
    Resolve(String),
    /// It was tried as a write, and nobody knows how that ended.
    Recover(Admitted),
    Run(Admitted),
}

impl Worker<'_> {
    pub(super) async fn make_calls(&mut self, ids: &[String]) -> Flow {
        if self.context_window.is_none() && self.claim.run.kind != RunKind::Call {
            self.context_window = self.model().await.ok().map(|model| model.context_window());
        }
        let mut reads = Vec::new();
        for (index, id) in ids.iter().enumerate() {
            let plan = match self.plan(id).await {
                Plan::Run(call) if call.action.is_read() => {
                    reads.push(call);
                    continue;
                }
                plan => plan,
            };
            self.read_together(std::mem::take(&mut reads)).await?;
            self.check_signals()?;
            match plan {
                Plan::Settle(outcome) => self.claim.stage_outcome(id, outcome),
                Plan::Approve(gate) => return Err(self.ask_for_approvals(&ids[index..], gate).await),
                Plan::Resolve(doubt) => return Err(self.ask_about_outcome(id, &doubt)),
                Plan::Recover(call) => self.recover(&call).await?,
                Plan::Run(call) => match call.action.0.effect {
                    Effect::Delegation => self.delegate(&call).await?,
                    Effect::Transactional => self.transact(&call).await?,
                    _ => self.write(&call).await?,
                },
            }
        }
        self.read_together(reads).await
    }

    /// Admission, then the journal, then approval: nobody is asked about a call that would not run.
    pub(super) async fn plan(&self, id: &str) -> Plan {
        let journal = self.claim.journal();
        let entry = journal.entry(id);
        let mut cx = Context::new(&self.claim.origin, id);
        cx.agent = Some(self.app.clone());
        let admitted =
            self.find(&entry.call.name).and_then(|action| executor::admit(action, entry.call.input.clone(), cx));
        let mut call = match (admitted, entry.deadline) {
            (Ok(call), None) => call,
            (Ok(call), Some(_)) => return Plan::Recover(call),
            (Err(error), None) => return Plan::Settle(Outcome::Failed(error)),
            (Err(_), Some(_)) => return Plan::Settle(Outcome::Unknown(super::write::INTERRUPTED.into())),
        };

        // A child's own calls are in the journal; all that is known of a remote agent's is how its task ended.
        let is_journalled = match call.action.0.effect {
            Effect::Delegation => self.callee(&call).is_ok_and(|app| app.remote().is_some()),
            _ => !call.action.is_read(),
        };
        if is_journalled {
            match journal.judge(entry) {
                Verdict::Run => {}
                Verdict::Done { by, result } => {
                    return Plan::Settle(Outcome::Blocked { by: by.into(), result: result.clone() });
                }
                Verdict::Happened(by) => {
                    return Plan::Settle(Outcome::Blocked { by: by.into(), result: prompt::HAPPENED.into() });
                }
                Verdict::Skip => return Plan::Settle(Outcome::Failed(Error::conflict(prompt::SKIPPED))),
                Verdict::Ask(doubt) => return Plan::Resolve(doubt.into()),
            }
        }

        let asked = journal.open_questions.iter().find(|(question, _)| question.id == id);
        match (entry.approval, asked) {
            (Some(Answer::Approved), _) => {
                call.cx.approved = self.claim.preview_of(id).cloned().map(Into::into);
                Plan::Run(call)
            }
            (Some(answer), _) => Plan::Settle(Outcome::Failed(Error::forbidden(prompt::not_approved(answer)))),
            (None, Some((question, _))) => Plan::Approve(question.decider.into()),
            (None, None) if entry.tries > 0 => Plan::Run(call),
            (None, None) => call.gate().await.map_or(Plan::Run(call), Plan::Approve),
        }
    }

    /// To a model, a hidden action does not exist.
    fn find(&self, name: &str) -> Result<&Action> {
        match self.app.action(name) {
            Ok(action) if action.is_tool() || self.claim.run.kind == RunKind::Call => Ok(action),
            _ if name == READ_RESULT.name() => Ok(&READ_RESULT),
            _ if name == TOOL_SEARCH.name() => Ok(&TOOL_SEARCH),
            _ => {
                let Toolset { tools, bytes, .. } = self.app.toolset(&self.claim.origin);
                if tool_search::are_many(tools.len(), *bytes) {
                    return Err(Error::not_found(format!("there is no tool {name:?}; find one with tool-search")));
                }
                let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
                Err(Error::not_found(format!("there is no tool {name:?}; the tools are: {}", names.join(", "))))
            }
        }
    }

    async fn read_together(&mut self, reads: Vec<Admitted>) -> Flow {
        if reads.is_empty() {
            return Ok(());
        }
        for read in &reads {
            self.claim.stage(Event::Started { call: read.id().into(), deadline: None });
        }
        self.claim.flush().await?;
        let reads =
            reads.into_iter().map(|read| async move { (read.look(&read.action.0.handler).await, read) }.boxed());
        let mut results = stream::iter(reads.collect::<Vec<_>>()).buffer_unordered(PARALLEL_READS);
        while let Some((result, read)) = Self::unless_signalled(self.signalled(), results.next()).await? {
            match result {
                Ok(result) => self.succeed(&read, result, None),
                Err(error) => self.claim.stage_outcome(read.id(), Outcome::Failed(error)),
            }
        }
        Ok(())
    }

    /// Ends a call with its result. One that is too large for the model is stored, and it is shown the first page.
    pub(super) fn succeed(&mut self, call: &Admitted, result: Value, data: Option<Value>) {
        let content = text::plain(&result);
        let page_bytes = limits::page_bytes(self.context_window.unwrap_or_default());
        let output = if content.len() > page_bytes || limits::is_too_deep(&result) {
            let blob = Blob::of_result(call.action.name(), &result, &content);
            self.claim.stage_extra(Extra::Blob { call_id: call.id().into(), blob });
            Output { result: blobs::page(call.id(), &content, 0, page_bytes).into(), stored: true, data }
        } else {
            Output { result, stored: false, data }
        };
        self.claim.stage_outcome(call.id(), Outcome::Succeeded(output));
    }
}
