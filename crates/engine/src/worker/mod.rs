//! The run loop: model, commit, calls, commit, and again.
//!
//! A worker keeps no state of its own that matters. Each step is chosen by folding the ledger, so the first attempt and
//! the one after a crash run the same code.

mod ask;
mod calls;
mod claim;
mod compact;
mod delegate;
mod finish;
mod remote;
mod respond;
mod routine;
mod write;

use std::{convert::Infallible, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use claim::Claim;
use finish::Ending;
use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    App, Assignment, Briefing, Engine, Error, ErrorKind,
    ledger::Event,
    limits,
    queue::{self, HandBack, Run, RunKind},
};

/// How long a run waits before its ledger is read again.
const UNREADABLE_DELAY: Duration = Duration::from_secs(2);

/// Why a worker lets go of its run.
enum Halt {
    /// It is over.
    End(Ending),
    /// It sleeps until this time, or until it is woken.
    Wait(i64),
    /// It waits for the child that this call begins.
    Delegate { call_id: String, app: String, message: String },
    /// It is to be tried again.
    HandBack(HandBack),
    /// The ledger may not be what this worker thinks, so it writes no more.
    Abandon(Error),
}

type Flow<T = ()> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Abandon(error)
    }
}

impl Halt {
    fn fail(error: impl ToString) -> Self {
        Self::End(Ending::Failed(error.to_string()))
    }
}

/// One attempt at one run.
struct Worker<'a> {
    claim: &'a mut Claim,
    app: Arc<App>,
    /// Of the briefing that made `app`.
    edition: i64,
    shutdown: CancellationToken,
    conversation: Option<respond::Conversation>,
    /// The model's, which decides how much of a result it is shown.
    context_window: Option<u64>,
}

/// Works on a claimed run until it ends, waits or is interrupted.
pub(crate) async fn work(engine: &Engine, run: Run, stop: CancellationToken, shutdown: CancellationToken) {
    // At this level, the id is on every line that is logged.
    let span = tracing::error_span!("run", run_id = run.id);
    let (run_id, epoch, attempts) = (run.id.clone(), run.epoch, run.attempts);
    let attempt = async {
        let hand_back = match Claim::load(engine, run, stop).await {
            Ok(mut claim) => match AssertUnwindSafe(attempt(&mut claim, shutdown)).catch_unwind().await {
                Ok(Ok(())) => return,
                Ok(Err(error)) => abandoned(&error, attempts),
                Err(_panic) => abandoned(&Error::other("the server hit a bug; its log has the details"), attempts),
            },
            Err(lost) if lost.kind() == ErrorKind::Conflict => abandoned(&lost, attempts),
            Err(error) => {
                tracing::error!(%error, "cannot read the ledger; the run will wait until it can be read");
                HandBack { delay: UNREADABLE_DELAY, ..HandBack::default() }
            }
        };
        // If this fails too, the node's next heartbeat frees the run.
        if let Ok(mut tx) = engine.store().begin().await
            && hand_back.apply(engine, &mut tx, &run_id, epoch).await.is_ok()
        {
            let _ = tx.commit().await;
        }
    };
    Box::pin(attempt.instrument(span)).await;
}

/// This uses an attempt only if it can be committed, so a database that is down costs a run none.
fn abandoned(error: &Error, attempts: u32) -> HandBack {
    tracing::warn!(%error, "the run was interrupted");
    HandBack { cause: Some(error.to_string()), counts: true, delay: limits::backoff(attempts) }
}

async fn attempt(claim: &mut Claim, shutdown: CancellationToken) -> crate::Result<()> {
    let started = tokio::select! {
        biased;
        _ = claim.engine().started_app(&claim.run.app) => Ok(()),
        halt = signalled(&claim.stop, &shutdown) => Err(halt),
    };
    let app = take_up(claim);
    let halt = match started.and(app) {
        Ok(app) => Worker { claim, app, edition: 0, shutdown, conversation: None, context_window: None }
            .run()
            .await
            .unwrap_err(),
        Err(halt) => halt,
    };
    let mut tx = match halt {
        Halt::End(ending) => return finish::finish(claim, ending).await,
        Halt::Abandon(error) => return Err(error),
        _ => claim.begin().await?,
    };
    match halt {
        Halt::Wait(time) => queue::park(claim.engine(), &mut tx, &claim.run.id, time).await?,
        Halt::Delegate { call_id, app, message } => {
            queue::delegate(claim.engine(), &mut tx, &claim.run.id, &call_id, &app, &message).await?
        }
        Halt::HandBack(hand_back) => hand_back.apply(claim.engine(), &mut tx, &claim.run.id, claim.run.epoch).await?,
        Halt::End(_) | Halt::Abandon(_) => unreachable!("both returned above"),
    }
    claim.commit(tx).await
}

/// Records the interruption that ended the last attempt, and checks that there can be another.
fn take_up(claim: &mut Claim) -> Flow<Arc<App>> {
    if let Some(cause) = claim.run.interruption.take() {
        let was_responding = claim.journal().unfinished(&claim.run.id).next().is_none();
        claim.stage(Event::Interrupted(cause.clone()));
        if was_responding && claim.run.kind == RunKind::Turn {
            claim.stage(Event::Cleared);
        }
        if cause == queue::restored::CAUSE {
            return Err(Halt::fail(cause));
        }
        if claim.run.attempts >= limits::ATTEMPTS {
            let attempts = claim.run.attempts;
            return Err(Halt::fail(format!("the run was interrupted {attempts} times without progress: {cause}")));
        }
    }
    if !claim.is_requester_active {
        return Err(Halt::fail("the person who made this request was deactivated"));
    }
    let app = claim.engine().app(&claim.run.app).map_err(Halt::fail)?;
    app.check_ready().map(|()| app).map_err(Halt::fail)
}

/// Resolves on Stop or on shutdown. Anything without an effect gives way to it.
fn signalled(stop: &CancellationToken, shutdown: &CancellationToken) -> impl Future<Output = Halt> + use<> {
    let (stop, shutdown) = (stop.clone(), shutdown.clone());
    async move {
        tokio::select! {
            biased;
            () = stop.cancelled() => Halt::End(Ending::Stopped),
            () = shutdown.cancelled() => {
                Halt::HandBack(HandBack { cause: Some("the server was shut down".into()), ..HandBack::default() })
            }
        }
    }
}

impl Worker<'_> {
    async fn run(mut self) -> Flow<Infallible> {
        if let Some(routine) = self.claim.input().routine.clone() {
            return self.follow_routine(&routine).await;
        }
        self.hear_answers().await?;
        self.brief().await?;
        loop {
            let unfinished: Vec<_> =
                self.claim.journal().unfinished(&self.claim.run.id).map(|it| it.id.clone()).collect();
            if unfinished.is_empty() && self.claim.run.kind == RunKind::Call {
                return Err(Halt::End(Ending::Answered(None)));
            }
            self.check_signals()?;
            match (unfinished.is_empty(), self.app.remote()) {
                (false, _) => self.make_calls(&unfinished).await?,
                (true, None) => self.respond().await?,
                (true, Some(_)) => self.relay()?,
            }
        }
    }

    /// The first response fixes the edition, so that what a model was sent is not rewritten when its run resumes.
    async fn brief(&mut self) -> Flow {
        let Claim { run, origin, .. } = &*self.claim;
        let needs_model = run.kind != RunKind::Call && self.app.remote().is_none();
        let Some(briefer) = origin.engine.0.briefer.get().filter(|_| needs_model) else { return Ok(()) };
        let briefing = briefer.brief(Assignment {
            app: &self.app,
            requester: &origin.requester,
            audience: run.audience,
            is_delegated: run.kind == RunKind::Child,
            profile: self.claim.input().profile.as_deref(),
            edition: self.claim.last_response().map(|response| response.edition),
        });
        let briefed = Self::unless_signalled(self.signalled(), briefing).await?;
        let Briefing { app, edition } =
            briefed.map_err(|error| if error.is_refusal() { Halt::fail(error) } else { error.into() })?;
        (self.app, self.edition) = (app, edition);
        Ok(())
    }

    /// Between two steps. Going off duty interrupts nothing, so the run is handed back without a cause.
    fn check_signals(&self) -> Flow {
        let off_duty = || (!self.claim.engine().duty().is_on()).then(|| Halt::HandBack(HandBack::default()));
        self.signalled().now_or_never().or_else(off_duty).map_or(Ok(()), Err)
    }

    fn signalled(&self) -> impl Future<Output = Halt> + use<> {
        signalled(&self.claim.stop, &self.shutdown)
    }

    async fn unless_signalled<T>(signal: impl Future<Output = Halt>, work: impl Future<Output = T>) -> Flow<T> {
        tokio::select! {
            biased;
            halt = signal => Err(halt),
            done = work => Ok(done),
        }
    }

    /// Uses an attempt, and tries again after `delay` or a backoff.
    fn interrupted(&self, cause: impl ToString, delay: Option<Duration>) -> Halt {
        let (cause, attempts) = (cause.to_string(), self.claim.run.attempts);
        tracing::warn!(cause, "the run was interrupted");
        let is_last = attempts + 1 >= limits::ATTEMPTS;
        let delay = if is_last { Duration::ZERO } else { delay.unwrap_or_else(|| limits::backoff(attempts)) };
        Halt::HandBack(HandBack { cause: Some(cause), counts: true, delay })
    }
}
