//! Calls with an effect, and layer 3: what follows when nobody knows how one ended.

use std::time::Duration;

use super::{Flow, Halt, Worker};
use crate::{
    Error, ErrorKind, Outage,
    action::Effect,
    executor::Admitted,
    ledger::{Event, Outcome},
    limits,
};

pub(super) const INTERRUPTED: &str = "the run was interrupted while the call was in flight";

/// What a deadline allows for the commit between setting it and starting the call.
const COMMIT_ALLOWANCE: Duration = Duration::from_secs(2);

impl Worker<'_> {
    /// The effect and its result are one commit.
    pub(super) async fn transact(&mut self, call: &Admitted) -> Flow {
        let started = Event::Started { call: call.id().into(), deadline: Some(self.claim.now()) };
        match call.transact().await {
            Ok((result, mut tx)) => {
                self.claim.stage(started);
                self.succeed(call, result, None);
                self.claim.write(&mut tx).await?;
                Ok(self.claim.commit(tx).await?)
            }
            Err(error) if error.kind() == ErrorKind::Unavailable && !error.is_refusal() => {
                Err(self.interrupted(error, None))
            }
            Err(error) => {
                self.claim.stage(started);
                self.claim.stage_outcome(call.id(), Outcome::Failed(error));
                Ok(())
            }
        }
    }

    /// Commit, then act.
    pub(super) async fn write(&mut self, call: &Admitted) -> Flow {
        let earlier_tries = self.claim.journal().entry(call.id()).tries;
        let latest_start = self.claim.now() + COMMIT_ALLOWANCE.as_millis() as i64;
        let deadline = latest_start + call.action.0.timeout.as_millis() as i64;
        self.claim.stage(Event::Started { call: call.id().into(), deadline: Some(deadline) });
        self.claim.flush().await?;
        // That commit may be the first word of a Stop that another node took.
        if self.claim.stop.is_cancelled() && earlier_tries == 0 {
            self.claim
                .stage_outcome(call.id(), Outcome::Failed(Error::conflict("the run was stopped before this call")));
            return Ok(());
        }

        let effect = &call.action.0.effect;
        let in_time = async {
            let is_late = matches!(effect, Effect::Checkable(_)) && self.claim.now() > latest_start;
            if is_late { None } else { Some(call.run().await) }
        };
        let Some(result) = self.claim.act(in_time).await? else {
            return Err(self.interrupted("the call could not start in time to end by its deadline", None));
        };
        // The refusal of a repeat says nothing about the try before it, unless a look-up has.
        let may_have_happened = earlier_tries > 0 && !matches!(effect, Effect::Checkable(_));
        let can_recover = match effect {
            Effect::Idempotent => earlier_tries + 1 < limits::ATTEMPTS,
            other => matches!(other, Effect::Checkable(_)),
        };
        match result {
            Ok(result) => self.succeed(call, result, None),
            Err(error) if error.is_refusal() && !may_have_happened => {
                self.claim.stage_outcome(call.id(), Outcome::Failed(error));
            }
            Err(error) if can_recover => return Err(self.interrupted_call(error, earlier_tries)),
            Err(error) => self.claim.stage_outcome(call.id(), Outcome::Unknown(error.to_string())),
        }
        self.save_outcome().await
    }

    /// Takes up a write that was started and has no outcome.
    pub(super) async fn recover(&mut self, call: &Admitted) -> Flow {
        let journal = self.claim.journal();
        let entry = journal.entry(call.id());
        let (has_tries_left, deadline) = (entry.tries < limits::ATTEMPTS, entry.deadline.unwrap_or_default());
        let outcome = match &call.action.0.effect {
            Effect::Delegation => return self.delegate(call).await,
            Effect::Idempotent if has_tries_left => return self.write(call).await,
            Effect::Checkable(_) if self.claim.now() < deadline => return Err(Halt::Wait(deadline)),
            Effect::Checkable(look_up) => match Self::unless_signalled(self.signalled(), call.look(look_up)).await? {
                Ok(Some(result)) => {
                    self.succeed(call, result, None);
                    return Ok(());
                }
                Ok(None) if has_tries_left => return self.write(call).await,
                Ok(None) => Outcome::Failed(Error::other(format!("it did not happen in {} tries", limits::ATTEMPTS))),
                Err(error) => Outcome::Unknown(format!("the look-up failed: {error}")),
            },
            _ => Outcome::Unknown(INTERRUPTED.into()),
        };
        self.claim.stage_outcome(call.id(), outcome);
        Ok(())
    }

    /// A call has its own count of tries, so this uses none of the run's attempts.
    fn interrupted_call(&self, error: Error, earlier_tries: u32) -> Halt {
        let delay = limits::backoff(earlier_tries);
        Halt::HandBack(crate::queue::HandBack { cause: Some(error.to_string()), counts: false, delay })
    }

    /// Rides out a short outage of the database, which would otherwise turn a known outcome into an unknown one.
    async fn save_outcome(&mut self) -> Flow {
        let mut outage = Outage::default();
        loop {
            match self.claim.flush().await {
                Err(error) if outage.wait_out(&error).await => {}
                settled => return Ok(settled?),
            }
        }
    }
}
