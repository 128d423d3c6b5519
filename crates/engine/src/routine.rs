//! A run whose steps are chosen by code. It may ask a model, but nothing that the model says is ever executed.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use switchboard_model::{Block, Chunk, Model, ModelError, Request, Response, Stop, Usage};
use switchboard_store::Tx;

use crate::{
    Audience, Engine, Error, Person, Result,
    fold::history::tokens_in,
    ledger::{self, Event, Input},
    new_id,
    queue::{NewRun, RunKind},
    telemetry::{self, Trace},
};

/// Work that keeps its state in tables of its own. Each step commits with the run's claim, so it counts exactly once.
#[async_trait]
pub trait Routine: Send + Sync {
    /// What its runs are called.
    fn title(&self) -> &str;

    /// Sets up the run that is about to be queued, or refuses it.
    async fn open(&self, tx: &mut Tx, run_id: &str, requester: &Person) -> Result<()>;

    /// Does the next step. One that is interrupted is done again, so its only effect must be in [`Step::tx`].
    async fn step(&self, shift: &mut Shift) -> Result<Step, Setback>;
}

/// A step that is ready to commit.
pub struct Step {
    /// Its writes.
    pub tx: Tx,
    /// What it did, for the run's timeline.
    pub summary: String,
    /// Whether the run is over.
    pub is_last: bool,
}

/// Why a step did not finish. It is tried again, or fails its run, as a turn's would.
#[derive(Debug)]
pub enum Setback {
    /// The model gave no answer.
    Model(ModelError),
    /// Anything else. A refusal fails the run.
    Other(Error),
}

/// What a step may use.
pub struct Shift {
    /// The engine.
    pub engine: Engine,
    /// The run's id.
    pub run_id: String,
    /// Who the run acts for.
    pub requester: Person,
    pub(crate) earlier_tokens: u64,
    pub(crate) usage: Usage,
}

impl Shift {
    /// The tokens that the run has used, in and out.
    pub(crate) fn tokens_used(&self) -> u64 {
        self.earlier_tokens + self.usage.input + self.usage.output
    }

    /// The requester's model.
    pub async fn model(&self) -> Result<Arc<dyn Model>> {
        let model = self.engine.model(&self.requester, None).await?;
        Ok(telemetry::observed(model, &self.run_id, Trace::of(&self.run_id, &[])))
    }

    /// About how many tokens a request holds.
    pub(crate) fn estimate(request: Request<'_>) -> u64 {
        let json = serde_json::to_vec(&(request.system, request.tools, request.messages));
        tokens_in(json.expect("a request is JSON").len())
    }

    /// One response, which is cut off once its text is about `most_tokens` long.
    pub async fn ask(
        &mut self,
        model: &dyn Model,
        request: Request<'_>,
        most_tokens: u64,
    ) -> Result<Response, Setback> {
        let (mut chunks, mut text) = (model.respond(request), String::new());
        let response = loop {
            match chunks.next().await.transpose().map_err(Setback::Model)? {
                Some(Chunk::Done(response)) => break response,
                Some(Chunk::Text(piece)) => text.push_str(&piece),
                None => return Err(Error::other("the model's response was not whole").into()),
            }
            if tokens_in(text.len()) > most_tokens {
                let usage = Usage { input: Self::estimate(request), cached: 0, output: tokens_in(text.len()) };
                break Response { blocks: vec![Block::text(text)], stop: Stop::Length, usage };
            }
        };
        self.usage.input += response.usage.input;
        self.usage.cached += response.usage.cached;
        self.usage.output += response.usage.output;
        Ok(response)
    }
}

impl Engine {
    /// Makes `routine` known by this name.
    pub fn define_routine(&self, name: &'static str, routine: Arc<dyn Routine>) {
        self.0.routines.write().insert(name, routine);
    }

    /// The routine of this name.
    pub fn routine(&self, name: &str) -> Result<Arc<dyn Routine>> {
        let routine = self.0.routines.read().get(name).cloned();
        routine.ok_or_else(|| Error::invalid(format!("this server has no routine {name:?}")))
    }

    /// Queues a run of a routine in `tx`, and returns its id.
    pub async fn start_routine(
        &self,
        tx: &mut Tx,
        name: &str,
        app: &str,
        requester: &Person,
        surface: &str,
    ) -> Result<String> {
        let (id, routine) = (new_id(), self.routine(name)?);
        routine.open(tx, &id, requester).await?;
        let run = NewRun {
            id: &id,
            kind: RunKind::Routine,
            turn_id: None,
            thread: None,
            request: routine.title(),
            app,
            requester: &requester.id,
            surface,
            audience: Audience::Private,
            reply_to: None,
            is_due: true,
        };
        run.insert(self, tx).await?;
        let input = Input { routine: Some(name.into()), ..Input::new(app, routine.title()) };
        ledger::open(tx, &id, [Event::Input(input)]).await?;
        Ok(id)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<switchboard_store::Error> for Setback {
    fn from(error: switchboard_store::Error) -> Self {
        Self::Other(error.into())
    }
}
