//! Calls that a person or a program makes, with no model.
//!
//! A read just runs, and a transactional write is one commit. Anything that can wait or be interrupted becomes a run of
//! one call, so that it has the same guarantees as a model's.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use switchboard_model::{Block, Call};
use switchboard_store::sql;

use super::{Admitted, admit, audit};
use crate::{
    Audience, Context, Engine, Error, Person, Result,
    action::{Effect, Origin},
    ledger::{self, Event, Input, Outcome, Response, blobs},
    live::Follower,
    new_id,
    queue::{self, NewRun, RunKind, keys::RequestKey},
    telemetry,
};

const ASK_AGAIN: &str = "if it had an idempotency key, send it again with the same key";

/// A call by a person or a program.
#[derive(Debug)]
pub struct Invocation<'a> {
    /// The app's id.
    pub app: &'a str,
    /// The action's name.
    pub action: &'a str,
    /// Its input.
    pub input: Value,
    /// Who is calling.
    pub requester: Person,
    /// From where.
    pub surface: &'a str,
    /// With the same key, the same call again returns the recorded answer and runs nothing.
    pub key: Option<&'a str>,
}

/// How a direct call was answered.
#[derive(Debug, Clone, PartialEq)]
pub enum Called {
    /// The result.
    Done(Value),
    /// The call waits for a person.
    Pending {
        /// The question that it waits on.
        question_id: String,
        /// The run that will make it.
        run_id: String,
    },
}

/// What a key remembers.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Receipt {
    Result(Value),
    Secret,
    Run(String),
}

impl Engine {
    /// Calls an action. Once a write has begun, dropping this future does not stop it halfway.
    pub async fn call(&self, invocation: Invocation<'_>) -> Result<Called> {
        self.call_within(None, invocation).await
    }

    /// The same, for a caller that may [reach](Context::reach) only some apps.
    pub async fn call_within(&self, reach: Option<&[String]>, invocation: Invocation<'_>) -> Result<Called> {
        let Invocation { app, action, input, requester, surface, key } = invocation;
        let origin = Arc::new(Origin {
            engine: self.clone(),
            app: app.into(),
            requester,
            surface: surface.into(),
            audience: Audience::Private,
            is_direct: true,
            run_id: None,
            thread_id: None,
            reach: reach.map(Into::into),
        });
        let call = admit(self.started_app(app).await?.action(action)?, input, Context::new(&origin, new_id()))?;
        let is_free = call.gate().await.is_none();
        if is_free && call.action.is_read() {
            return telemetry::counted(app, action, call.run().await).map(Called::Done);
        }

        // A digest of a password could be guessed from.
        let recorded_input = call.action.recordable(&call.input);
        let key = key.map(|key| RequestKey::new(&origin.requester, "call", key, json!([app, action, recorded_input])));
        let key = key.transpose()?;
        let recall = async || match &key {
            Some(key) => key.recall(self.store()).await,
            None => Ok(None),
        };
        if let Some(receipt) = recall().await? {
            if let Receipt::Run(id) = &receipt
                && sql!("SELECT 1 FROM runs WHERE id = $1", id).optional::<i64>(self.store()).await?.is_none()
            {
                return Err(Error::conflict("this call was already made, and its record has been deleted"));
            }
            return self.redeem(receipt).await;
        }

        // The key is taken last, so that slow work in a handler does not hold SQLite's only writer.
        let (receipt, mut tx) = if is_free && matches!(call.action.0.effect, Effect::Transactional) {
            let (result, mut tx, outcome) = match telemetry::counted(app, action, call.transact().await) {
                Ok((result, tx)) => (Ok(result), tx, audit::SUCCEEDED),
                Err(error) => (Err(error), self.store().begin().await?, audit::FAILED),
            };
            audit::record_write(&mut tx, &origin, action, recorded_input.as_deref(), outcome).await?;
            match result {
                Ok(result) => (Receipt::Result(result), tx),
                Err(error) => {
                    tx.commit().await?;
                    // It may have failed only because its twin got there first.
                    return self.redeem(recall().await?.ok_or(error)?).await;
                }
            }
        } else {
            let mut tx = self.store().begin().await?;
            (Receipt::Run(self.enqueue_call(&mut tx, &call).await?), tx)
        };
        if let Some(key) = &key {
            if let Some(twin) = key.claim(&mut tx).await? {
                drop(tx);
                // On SQLite the twin's commit may still be on its way to disk.
                self.store().begin().await?.commit().await?;
                return self.redeem(twin).await;
            }
            key.remember(&mut tx, if call.action.0.sensitive { &Receipt::Secret } else { &receipt }).await?;
        }
        tx.commit().await.map_err(|error| match error {
            switchboard_store::Error::Full(_) => Error::unavailable(error),
            _ => Error::unknown(format!("the call may not have been saved; {ASK_AGAIN}: {error}")),
        })?;
        self.redeem(receipt).await
    }

    async fn enqueue_call(&self, tx: &mut switchboard_store::Tx, call: &Admitted) -> Result<String> {
        let (id, name, origin) = (new_id(), call.action.name(), &call.cx.origin);
        queue::check_room(self, tx, &origin.requester).await?;
        let run = NewRun {
            id: &id,
            kind: RunKind::Call,
            turn_id: None,
            thread: None,
            request: name,
            app: &origin.app,
            requester: &origin.requester.id,
            surface: &origin.surface,
            audience: origin.audience,
            reply_to: None,
            is_due: true,
        };
        run.insert(self, tx).await?;
        let call = Call { id: "direct".into(), name: name.into(), input: call.input.clone(), replay: None };
        let response = Response { blocks: vec![Block::Call(call)], ..Response::default() };
        let input = Input { reach: origin.reach.clone(), ..Input::new(&origin.app, "") };
        ledger::open(tx, &id, [Event::Input(input), Event::Response(response)]).await?;
        Ok(id)
    }

    async fn redeem(&self, receipt: Receipt) -> Result<Called> {
        match receipt {
            Receipt::Result(result) => Ok(Called::Done(result)),
            Receipt::Secret => {
                Err(Error::conflict("this call was already made; its result was secret and was not kept"))
            }
            Receipt::Run(id) => self.await_call(&id).await.unwrap_or_else(|cause| {
                Err(Error::unknown(format!(
                    "the call goes on as run {id}, and its outcome is not known yet; {ASK_AGAIN}: {cause}"
                )))
            }),
        }
    }

    /// The outer error is ours, in following the run; the inner one is the call's.
    async fn await_call(&self, run_id: &str) -> Result<Result<Called>> {
        let mut follower = Follower::new(self, run_id);
        let (mut open_questions, mut has_delegated, mut answered) = (Vec::new(), false, None);
        loop {
            for record in follower.read().await? {
                has_delegated |= record.run_id != run_id;
                match record.event {
                    Event::Finished { call, outcome } if record.run_id == run_id => {
                        match (self.result_of(&call, outcome).await?, has_delegated) {
                            (result, true) => answered = Some(result),
                            (result, false) => return Ok(result.map(Called::Done)),
                        }
                    }
                    // What an agent says is not enough when one of its calls is in doubt.
                    Event::Notice(notice) if record.run_id == run_id => {
                        answered = answered.map(|result| with_notice(result, &notice));
                    }
                    Event::Failed(error) if record.run_id == run_id => {
                        answered = answered.or(Some(Err(Error::other(error))))
                    }
                    Event::Ended(_) if record.run_id == run_id => {
                        return Ok(answered
                            .unwrap_or_else(|| Err(Error::conflict("the call was stopped")))
                            .map(Called::Done));
                    }
                    Event::Asked(question) => open_questions.push(question.id),
                    Event::Answered { question, .. } => open_questions.retain(|open| *open != question),
                    _ => {}
                }
            }
            if let Some(question_id) = open_questions.first().cloned() {
                return Ok(Ok(Called::Pending { question_id, run_id: run_id.into() }));
            }
            if !follower.changed().await {
                return Err(Error::other("the server is stopping"));
            }
        }
    }

    async fn result_of(&self, call_id: &str, outcome: Outcome) -> Result<Result<Value>> {
        Ok(match outcome {
            Outcome::Succeeded(output) if output.stored => {
                Ok(output.with_data(blobs::result(self.store(), call_id).await?))
            }
            Outcome::Succeeded(output) => Ok(output.with_data(output.result.clone())),
            Outcome::Blocked { result, .. } => Ok(result),
            Outcome::Failed(error) => Err(error),
            Outcome::Unknown(cause) => {
                Err(Error::unknown(format!("the outcome is unknown; it may have happened: {cause}")))
            }
        })
    }
}

fn with_notice(result: Result<Value>, notice: &str) -> Result<Value> {
    let mut result = result.map_err(|error| Error::unknown(format!("{error}{notice}")))?;
    if let Some(Value::String(answer)) = result.get_mut("answer") {
        answer.push_str(notice);
    }
    Ok(result)
}
