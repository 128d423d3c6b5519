//! `call-agent` to an agent that runs elsewhere.
//!
//! Sending is a write: its start is committed before it, and the task's id after it. The run then follows the task for a
//! short while, and from there on sleeps between looks, so either side can crash at any point.

use std::time::Duration;

use serde_json::json;
use switchboard_model::{Block, Call};

use super::{
    Flow, Halt, Worker,
    claim::{Claim, Extra},
    finish::Ending,
};
use crate::{
    Action, Errand, Error, Progress, RemoteAgent,
    executor::Admitted,
    ledger::{Event, Outcome, Response},
    notice,
};

/// How long a task is followed before the run lets go of its worker.
const ATTENTION_MS: i64 = 20_000;
/// The shortest and the longest sleep between looks. In between it is a tenth of the wait so far.
const PAUSE_MS: (i64, i64) = (500, 15_000);
const CANCEL_PATIENCE: Duration = Duration::from_secs(5);

impl Worker<'_> {
    pub(super) async fn delegate_remotely(&mut self, call: &Admitted, app: &str, remote: &dyn RemoteAgent) -> Flow {
        let (errand, patience) = (self.claim.errand(call.id()), remote.patience().as_millis() as i64);
        let journal = self.claim.journal();
        let entry = journal.entry(call.id());
        let (earlier_deadline, mut task) = (entry.deadline, entry.remote_task.map(String::from));
        let deadline = earlier_deadline.unwrap_or(self.claim.now() + patience);
        let waited = |claim: &Claim| claim.now() - (deadline - patience);

        let hindrance = loop {
            let progress = match (&task, earlier_deadline) {
                (Some(task), _) => {
                    let wait = Duration::from_millis((ATTENTION_MS.min(patience) - waited(self.claim)).max(0) as u64);
                    Self::unless_signalled(self.signalled(), remote.follow(&errand, task, wait)).await?
                }
                (None, Some(_)) => self.send_again(remote, &errand).await?,
                (None, None) => {
                    self.claim.stage(Event::Started { call: call.id().into(), deadline: Some(deadline) });
                    self.claim.flush().await?;
                    match self.claim.act(remote.send(&errand)).await? {
                        Err(error) if error.is_refusal() => return self.end(call, Outcome::Failed(error.context(app))),
                        sent => sent,
                    }
                }
            };
            match progress {
                Ok(Progress::Working { task: id, .. }) if task.is_none() => {
                    self.claim.stage(Event::Delegated { call: call.id().into(), task: id.clone() });
                    self.claim.flush().await?;
                    task = Some(id);
                }
                Ok(Progress::Working { question, .. }) => {
                    question.into_iter().for_each(|question| self.tell_once(notice::remote_question(app, &question)));
                    break "it was still working".into();
                }
                Ok(Progress::Done { answer, data }) => {
                    self.succeed(call, json!({"answer": answer}), data);
                    return self.pass_on(Ok(answer));
                }
                Ok(Progress::Rejected(why)) => {
                    return self.end(call, Outcome::Failed(Error::invalid(why).context(app)));
                }
                Ok(Progress::InDoubt(known)) => return self.end(call, Outcome::Unknown(format!("{app}: {known}"))),
                Err(error) => break error.to_string(),
            }
        };

        let was_asked = self.claim.since_last_response().any(|event| matches!(event, Event::Notice(_)));
        let allowance = if was_asked { self.claim.engine().0.limits.question_expiry.as_millis() as i64 } else { 0 };
        if self.claim.now() < deadline + allowance {
            return Err(Halt::Wait(self.claim.now() + (waited(self.claim) / 10).clamp(PAUSE_MS.0, PAUSE_MS.1)));
        }
        self.claim.cancel_remote_tasks().await;
        self.end(call, Outcome::Unknown(format!("{app} gave no answer within {:?}: {hindrance}", remote.patience())))
    }

    /// The first try may have arrived, and its answer was lost.
    async fn send_again(&self, remote: &dyn RemoteAgent, errand: &Errand) -> Flow<crate::Result<Progress>> {
        Ok(match Self::unless_signalled(self.signalled(), remote.deduplicates()).await? {
            Ok(true) => {
                // Turning this try down says nothing of the first.
                self.claim.act(remote.send(errand)).await?.map(|progress| match progress {
                    Progress::Rejected(why) => {
                        Progress::InDoubt(format!("the request may have arrived, and a second try was refused: {why}"))
                    }
                    other => other,
                })
            }
            Ok(false) => Ok(Progress::InDoubt("the request was sent, and it never said whether it arrived".into())),
            Err(error) => Err(error),
        })
    }

    fn tell_once(&mut self, text: String) {
        let notice = Event::Notice(format!("\n\n{text}\n\n"));
        if self.claim.since_last_response().all(|event| *event != notice) {
            self.claim.stage(notice);
            self.claim.stage_extra(Extra::Letter(text));
        }
    }

    fn end(&mut self, call: &Admitted, outcome: Outcome) -> Flow {
        let cause = match &outcome {
            Outcome::Failed(error) => error.to_string(),
            Outcome::Unknown(cause) => cause.clone(),
            Outcome::Succeeded(_) | Outcome::Blocked { .. } => unreachable!("these end with an answer"),
        };
        self.claim.stage_outcome(call.id(), outcome);
        self.pass_on(Err(cause))
    }

    /// A remote app has no model here. Its run hands the message over, and ends with what comes back.
    pub(super) fn relay(&mut self) -> Flow {
        if self.claim.last_response().is_some() {
            return Err(Halt::fail("the message was not sent again"));
        }
        let input = self.claim.input();
        let message = [input.context.as_deref(), Some(&input.message)].into_iter().flatten().collect::<Vec<_>>();
        let input = json!({"agent": self.app.id(), "message": message.join("\n\n")});
        let call = Call { id: "relay".into(), name: Action::CALL_AGENT.into(), input, replay: None };
        self.claim.stage(Event::Response(Response { blocks: vec![Block::Call(call)], ..Response::default() }));
        Ok(())
    }

    fn pass_on(&mut self, answer: Result<String, String>) -> Flow {
        if self.app.remote().is_none() {
            return Ok(());
        }
        let blocks = vec![Block::text(answer.map_err(Halt::fail)?)];
        self.claim.stage(Event::Response(Response { blocks, earlier_calls: 1, ..Response::default() }));
        Err(Halt::End(Ending::Answered(None)))
    }
}

impl Claim {
    fn errand(&self, call_id: &str) -> Errand {
        let journal = self.journal();
        let input = &journal.entry(call_id).call.input;
        Errand {
            id: call_id.into(),
            message: input["message"].as_str().unwrap_or_default().into(),
            conversation: self.run.thread_id.clone().filter(|_| input["agent"] == self.run.app),
            requester: self.origin.requester.clone(),
            audience: self.run.audience,
            callers: self.callers().into(),
            apps: journal.chain(&self.run.id).into_iter().map(Into::into).collect(),
            traceparent: self.trace().map(|trace| trace.below_call(call_id)),
        }
    }

    /// Stop travels downstream. An agent that cannot be reached is not waited for; its call's outcome is unknown.
    pub(super) async fn cancel_remote_tasks(&self) {
        let journal = self.journal();
        for entry in journal.unfinished(&self.run.id) {
            let app = self.engine().app(entry.call.input["agent"].as_str().unwrap_or_default());
            let (Some(task), Some(remote)) = (entry.remote_task, app.as_ref().ok().and_then(|it| it.remote())) else {
                continue;
            };
            let cancelled = tokio::time::timeout(CANCEL_PATIENCE, remote.cancel(&self.errand(&entry.id), task)).await;
            if let Err(error) = cancelled.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                tracing::warn!(%error, "cannot stop a remote task");
            }
        }
    }
}
