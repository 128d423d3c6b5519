//! The only way to a handler. A call is admitted, gated, run, scrubbed and audited here, whether a model or a person made it.

pub(crate) mod audit;
mod direct;

use std::{panic::AssertUnwindSafe, pin::pin, sync::Arc};

pub use direct::{Called, Invocation};
use futures::FutureExt;
use serde_json::Value;
use switchboard_store::Tx;
use tokio::time::Instant;

use crate::{
    Action, Context, Error, Person, Result,
    action::{Handler, TxSlot},
    limits,
    review::{self, Gate},
    scrub,
};

/// A call that its requester may make, with an input that fits the schema.
pub(crate) struct Admitted {
    pub(crate) action: Action,
    pub(crate) input: Value,
    pub(crate) cx: Context,
}

pub(crate) fn admit(action: &Action, input: Value, cx: Context) -> Result<Admitted> {
    authorize(action, cx.requester())?;
    action.0.input.validate(&input)?;
    Ok(Admitted { action: action.clone(), input, cx })
}

fn authorize(action: &Action, person: &Person) -> Result<()> {
    if person.role >= action.role() {
        return Ok(());
    }
    let (name, needed) = (action.name(), action.role());
    Err(Error::forbidden(format!("{name} needs the {needed} role, and {} is a {}", person.email, person.role)))
}

impl Admitted {
    pub(crate) fn id(&self) -> &str {
        self.cx.idempotency_key()
    }

    /// Who must approve this call, if anyone. A predicate that fails means yes. A review that fails means no, since it is
    /// made again before the handler, and then refuses the call.
    pub(crate) async fn gate(&self) -> Option<Gate> {
        if let Some(reviewer) = &self.action.0.reviewer {
            let review = async { reviewer(&self.cx, &mut self.cx.store().begin().await?, &self.input).await };
            return self.bound(None, review).await.ok()?.into_gate();
        }
        let (decider, predicate) = self.action.0.gate.as_ref()?;
        self.contain(predicate, self.cx.clone()).await.unwrap_or(true).then(|| (*decider).into())
    }

    /// Runs the handler once.
    pub(crate) async fn run(&self) -> Result<Value> {
        self.contain(&self.action.0.handler, self.cx.clone()).await
    }

    /// Runs something that has no effect, and again if it breaks off.
    pub(crate) async fn look<T: Scrub>(&self, handler: &Handler<T>) -> Result<T> {
        let mut failures = 0;
        loop {
            match self.contain(handler, self.cx.clone()).await {
                Err(error) if !error.is_refusal() && failures + 1 < limits::ATTEMPTS => {}
                settled => return settled,
            }
            tokio::time::sleep(limits::backoff(failures)).await;
            failures += 1;
        }
    }

    /// Runs a transactional handler, and returns its result with the uncommitted transaction.
    pub(crate) async fn transact(&self) -> Result<(Value, Tx)> {
        let slot = Arc::new(TxSlot { tx: Arc::default(), deadline: self.deadline().into() });
        let mut cx = self.cx.clone();
        cx.tx = Some(Arc::clone(&slot));
        if let Some(reviewer) = &self.action.0.reviewer {
            let review = async { reviewer(&self.cx, &mut *cx.tx().await?, &self.input).await };
            review::check(self.bound(Some(&slot), review).await, cx.approved.as_deref())?;
        }
        let result = self.contain(&self.action.0.handler, cx).await;
        let tx = slot.tx.try_lock().map_err(|_| Error::other("the action kept its transaction after it ended"))?.take();
        let result = result?;
        match tx {
            Some(tx) => Ok((result, tx.checked()?)),
            None => Ok((result, self.cx.store().begin().await?)),
        }
    }

    /// Nothing leaves a handler with a known secret in it, unless giving one out is the action's job.
    async fn contain<T: Scrub>(&self, handler: &Handler<T>, cx: Context) -> Result<T> {
        let slot = cx.tx.clone();
        let mut result = self.bound(slot.as_deref(), async { handler(cx, self.input.clone()).await }).await?;
        if !self.action.0.sensitive {
            result.scrub();
        }
        Ok(result)
    }

    /// Turns a timeout or a panic into an error that promises nothing.
    async fn bound<T>(&self, slot: Option<&TxSlot>, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (name, timeout) = (self.action.name(), self.action.0.timeout);
        let (mut work, first) = (pin!(AssertUnwindSafe(work).catch_unwind()), self.deadline());
        let deadline = || slot.map_or(first, |slot| *slot.deadline.lock());
        loop {
            // The deadline can also move closer, when the wait for the transaction ends.
            match tokio::time::timeout_at(deadline().min(self.deadline()), &mut work).await {
                Ok(Ok(result)) => return result.map_err(Error::scrubbed),
                Ok(Err(_panic)) => {
                    return Err(Error::other(format!("{name} crashed; the server's log has the details")));
                }
                Err(_elapsed) if Instant::now() < deadline() => {}
                Err(_elapsed) => return Err(Error::other(format!("{name} did not finish within {timeout:?}"))),
            }
        }
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.action.0.timeout
    }
}

/// What a handler can return.
pub(crate) trait Scrub {
    fn scrub(&mut self) {}
}

impl Scrub for bool {}

impl Scrub for Value {
    fn scrub(&mut self) {
        scrub::json(self);
    }
}

impl Scrub for Option<Value> {
    fn scrub(&mut self) {
        self.iter_mut().for_each(scrub::json);
    }
}
