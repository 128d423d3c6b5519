//! The only way to a handler. A call is admitted, gated, run and audited here, whether a model or a person made it.

pub(crate) mod audit;
mod direct;

use std::{panic::AssertUnwindSafe, sync::Arc};

pub use direct::{Called, Invocation};
use futures::FutureExt;
use serde_json::Value;
use switchboard_store::Tx;
use tokio::sync::Mutex;

use crate::{Action, Context, Decider, Error, Person, Result, action::Handler, limits};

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

    /// Who must approve this call, if anyone. A predicate that fails means yes.
    pub(crate) async fn gate(&self) -> Option<Decider> {
        let (decider, predicate) = self.action.0.gate.as_ref()?;
        self.contain(predicate, self.cx.clone()).await.unwrap_or(true).then_some(*decider)
    }

    /// Runs the handler once.
    pub(crate) async fn run(&self) -> Result<Value> {
        self.contain(&self.action.0.handler, self.cx.clone()).await
    }

    /// Runs something that has no effect, and again if it breaks off.
    pub(crate) async fn look<T>(&self, handler: &Handler<T>) -> Result<T> {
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

    /// Runs a transactional handler, in `tx` if one is open, and returns its result with the uncommitted transaction.
    pub(crate) async fn transact(&self, tx: Option<Tx>) -> Result<(Value, Tx)> {
        let slot = Arc::new(Mutex::new(tx));
        let mut cx = self.cx.clone();
        cx.tx = Some(Arc::clone(&slot));
        let result = self.contain(&self.action.0.handler, cx).await;
        let tx = slot.try_lock().map_err(|_| Error::other("the action kept its transaction after it ended"))?.take();
        let result = result?;
        match tx {
            Some(tx) => Ok((result, tx.checked()?)),
            None => Ok((result, self.cx.store().begin().await?)),
        }
    }

    /// Turns a timeout or a panic into an error that promises nothing.
    async fn contain<T>(&self, handler: &Handler<T>, cx: Context) -> Result<T> {
        let (name, timeout) = (self.action.name(), self.action.0.timeout);
        let call = AssertUnwindSafe(async { handler(cx, self.input.clone()).await }).catch_unwind();
        match tokio::time::timeout(timeout, call).await {
            Ok(Ok(result)) => result,
            Ok(Err(_panic)) => Err(Error::other(format!("{name} crashed; the server's log has the details"))),
            Err(_elapsed) => Err(Error::other(format!("{name} did not finish within {timeout:?}"))),
        }
    }
}
