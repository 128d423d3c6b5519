//! A worker's hold on a run, and its only way to write to the ledger.
//!
//! Events are staged, and several share a commit. Nothing may act on one until it is committed.

use std::sync::Arc;

use serde_json::Value;
use switchboard_store::{Tx, sql};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    Engine, Error, Letter, MCP_SURFACE, Person, Question, Result,
    action::Origin,
    executor::audit,
    fold::journal::Journal,
    ledger::{self, Event, Input, Outcome, Record, Response, blobs::Blob},
    live::Feed,
    notice, question,
    queue::{Run, RunKind},
    telemetry::{self, Trace},
};

/// Bytes kept of an error that a handler gave.
const ERROR_BYTES: usize = 4_000;

pub(super) struct Claim {
    pub(super) run: Run,
    pub(super) origin: Arc<Origin>,
    pub(super) is_requester_active: bool,
    pub(super) stop: CancellationToken,
    pub(super) feed: Arc<Feed>,
    /// The whole turn. Those from `committed` on are staged.
    pub(super) records: Vec<Record>,
    committed: usize,
    /// What commits with the staged events.
    extras: Vec<Extra>,
    claimed: Instant,
}

pub(super) enum Extra {
    Blob { call_id: String, blob: Blob },
    Audit { action: String, input: Value, outcome: &'static str },
    Question { question: Box<Question>, seq: i64, is_reminder: bool },
    Letter(String),
}

impl Claim {
    pub(super) async fn load(engine: &Engine, run: Run, stop: CancellationToken) -> Result<Self> {
        let claimed = Instant::now();
        let records = ledger::read_turn(engine.store(), &run).await?;
        // A process that was frozen since its claim has just read another worker's steps.
        let query = "SELECT p.id, p.email, p.role, p.active FROM runs r JOIN people p ON p.id = r.requester
                     WHERE r.id = $1 AND r.epoch = $2";
        let held = sql!(query, run.id, run.epoch).optional::<(Person, bool)>(engine.store()).await?;
        let (requester, is_requester_active) = held.ok_or_else(lost)?;
        if !records.iter().any(|record| record.run_id == run.id && matches!(record.event, Event::Input(_))) {
            return Err(Error::other("the run's first event is missing"));
        }
        if run.stop {
            stop.cancel();
        }
        let origin = Arc::new(Origin {
            engine: engine.clone(),
            app: run.app.clone(),
            requester,
            surface: run.surface.clone(),
            audience: run.audience,
            is_direct: run.kind == RunKind::Call,
            run_id: Some(run.root_id.clone()),
            thread_id: run.thread_id.clone(),
            reach: if let Event::Input(first) = &records[0].event { first.reach.clone() } else { None },
        });
        let (feed, committed) = (engine.0.live.feed(&run.root_id), records.len());
        Ok(Self { run, origin, is_requester_active, stop, feed, records, committed, extras: Vec::new(), claimed })
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.origin.engine
    }

    /// The time by the database's clock, which every node shares.
    pub(super) fn now(&self) -> i64 {
        self.run.claimed_at + self.claimed.elapsed().as_millis() as i64
    }

    pub(super) fn journal(&self) -> Journal<'_> {
        Journal::of(&self.records)
    }

    pub(super) fn trace(&self) -> Option<Trace> {
        Trace::of(&self.run.root_id, &self.records)
    }

    pub(super) fn own_events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.records.iter().filter(|record| record.run_id == self.run.id).map(|record| &record.event)
    }

    pub(super) fn input(&self) -> &Input {
        let input =
            self.own_events().find_map(|event| if let Event::Input(input) = event { Some(input) } else { None });
        input.expect("loading checks for it")
    }

    /// The agents elsewhere that the turn came through.
    pub(super) fn callers(&self) -> &[String] {
        if let Event::Input(first) = &self.records[0].event { &first.callers } else { &[] }
    }

    /// Whether the request that began the tree allows a delegation to this app.
    pub(super) fn reaches(&self, app: &str) -> bool {
        self.origin.reach.as_ref().is_none_or(|apps| apps.iter().any(|it| it == app))
    }

    pub(super) fn last_response(&self) -> Option<&Response> {
        self.own_events()
            .rev()
            .find_map(|event| if let Event::Response(response) = event { Some(response) } else { None })
    }

    pub(super) fn since_last_response(&self) -> impl Iterator<Item = &Event> {
        self.own_events().rev().take_while(|event| !matches!(event, Event::Response(_)))
    }

    pub(super) fn last_seq(&self) -> i64 {
        self.records.last().map_or(0, |record| record.seq)
    }

    pub(super) fn stage(&mut self, event: Event) {
        self.records.push(Record::after(self.last_seq(), &self.run.id, self.now(), event));
    }

    pub(super) fn stage_for_child(&mut self, child_id: &str, event: Event) {
        self.records.push(Record::after(self.last_seq(), child_id, self.now(), event));
    }

    pub(super) fn stage_extra(&mut self, extra: Extra) {
        self.extras.push(extra);
    }

    /// Ends a call, and audits it if it was tried as a write.
    pub(super) fn stage_outcome(&mut self, call_id: &str, outcome: Outcome) {
        let outcome = match outcome {
            Outcome::Failed(error) => Outcome::Failed(error.shortened(ERROR_BYTES)),
            Outcome::Unknown(cause) => Outcome::Unknown(crate::text::shorten(&cause, ERROR_BYTES).into_owned()),
            other => other,
        };
        let journal = self.journal();
        let entry = journal.entry(call_id);
        let audit = entry.deadline.map(|_| Extra::Audit {
            action: entry.call.name.clone(),
            input: entry.call.input.clone(),
            outcome: audit::label(&outcome),
        });
        if entry.tries == 0 {
            self.stage(Event::Started { call: call_id.into(), deadline: None });
        }
        self.extras.extend(audit);
        self.stage(Event::Finished { call: call_id.into(), outcome });
    }

    /// Commits whatever is staged.
    pub(super) async fn flush(&mut self) -> Result<()> {
        if self.committed == self.records.len() {
            return Ok(());
        }
        let tx = self.begin().await?;
        self.commit(tx).await
    }

    /// Opens a transaction that holds what is staged.
    pub(super) async fn begin(&self) -> Result<Tx> {
        let mut tx = self.engine().store().begin().await?;
        self.write(&mut tx).await?;
        Ok(tx)
    }

    /// Adds what is staged to `tx`, if this is still the run's latest claim.
    pub(super) async fn write(&self, tx: &mut Tx) -> Result<()> {
        let staged = &self.records[self.committed..];
        let usage = staged.iter().filter_map(|record| record.event.usage());
        let (input, output) = usage.fold((0, 0), |(input, output), it| (input + it.input, output + it.output));
        let stop = sql!(
            "UPDATE runs SET interruption = NULL, attempts = CASE WHEN $3 THEN 0 ELSE attempts END,
                 input_tokens = input_tokens + $4, output_tokens = output_tokens + $5
             WHERE id = $1 AND epoch = $2
             RETURNING (SELECT root.stop FROM runs root WHERE root.id = runs.root_id)",
            self.run.id,
            self.run.epoch,
            self.has_staged_progress(),
            input as i64,
            output as i64
        )
        .optional(&mut *tx)
        .await?;
        if stop.ok_or_else(lost)? {
            self.stop.cancel();
        }
        for record in staged {
            ledger::append(tx, &self.run.root_id, record).await?;
        }
        if staged.iter().any(|it| matches!(it.event, Event::Asked(_) | Event::Answered { .. } | Event::Ended(_))) {
            self.engine().report_activity(tx, &self.run.requester);
        }
        for extra in &self.extras {
            self.write_extra(tx, extra).await?;
        }
        Ok(())
    }

    async fn write_extra(&self, tx: &mut Tx, extra: &Extra) -> Result<()> {
        match extra {
            Extra::Blob { call_id, blob } => {
                blob.insert(tx, call_id, Some(&self.run.root_id), &self.run.requester).await
            }
            Extra::Audit { action, input, outcome } => {
                audit::record_write(tx, &self.origin, action, Some(input), outcome).await
            }
            Extra::Letter(text) => self.post(tx, text, None).await,
            Extra::Question { question, seq, is_reminder } => {
                question::Row::waiting(question).insert(tx, &self.run, *seq).await?;
                let text = notice::question(question, *is_reminder);
                if self.run.surface == MCP_SURFACE
                    && let Some(to) = question::last_private_address(tx, &self.run.requester).await?
                {
                    let (run_id, text) = (&self.run.root_id, &notice::from_mcp_client(&text));
                    return self.engine().post(tx, Letter { to: &to, run_id, text, question: Some(question) }).await;
                }
                self.post(tx, &text, Some(question)).await
            }
        }
    }

    /// Writes to where the requester wrote, if that was not a stream.
    pub(super) async fn post(&self, tx: &mut Tx, text: &str, question: Option<&Question>) -> Result<()> {
        let Some(to) = &self.run.reply_to else { return Ok(()) };
        self.engine().post(tx, Letter { to, run_id: &self.run.root_id, text, question }).await
    }

    /// Commits a transaction that [`Self::write`] has filled.
    pub(super) async fn commit(&mut self, mut tx: Tx) -> Result<()> {
        let (feed, last) = (Arc::clone(&self.feed), self.last_seq());
        tx.after_commit(move || feed.committed(last));
        tx.commit().await?;
        telemetry::committed(self.engine(), &self.run, &self.records, self.committed);
        if self.has_staged_progress() {
            self.run.attempts = 0;
        }
        self.committed = self.records.len();
        self.extras.clear();
        Ok(())
    }

    /// Runs an effect after a last look at the lease, and looks again whenever the process has been frozen.
    pub(super) async fn act<T>(&self, effect: impl Future<Output = T>) -> Result<T> {
        let fence = self.engine().fence();
        self.confirm().await?;
        fence.guard(|| self.confirm(), effect).await
    }

    async fn confirm(&self) -> Result<()> {
        let held = sql!("SELECT 1 FROM runs WHERE id = $1 AND epoch = $2", self.run.id, self.run.epoch);
        held.optional::<i64>(self.engine().store()).await?.map(drop).ok_or_else(lost)
    }

    fn has_staged_progress(&self) -> bool {
        let mut staged = self.records[self.committed..].iter();
        staged.any(|record| matches!(record.event, Event::Response(_) | Event::Finished { .. }))
    }
}

fn lost() -> Error {
    Error::conflict("another worker has taken over the run")
}
