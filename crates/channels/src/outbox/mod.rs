//! Messages are committed with the step that wrote them, and sent afterwards.

mod courier;
mod data;

use std::sync::Arc;

use async_trait::async_trait;
pub(crate) use courier::Courier;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Duty, Letter, Mailbox, Question, Result, new_id, text};
use switchboard_store::{Json, Name, Tx, sql};

use crate::{
    lanes::Lanes,
    notes,
    platform::{Address, Kind, Receipt},
};

/// Parts of one answer that go out at once. The rest follow a second apart, which is what platforms allow a chat.
const BURST: usize = 3;

/// Takes replies for delivery. It is the engine's [`Mailbox`]. Clones share everything.
#[derive(Clone)]
pub struct Outbox {
    threads_url: Arc<str>,
    pub(crate) lanes: Lanes,
}

/// How far a message has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    /// It waits for its turn, or for its next try.
    Pending,
    /// A node is sending it.
    Sending,
    /// It may have arrived, and the platform is to be asked.
    Checking,
    /// The platform took it.
    Sent,
    /// It did not arrive.
    Failed,
    /// It may have arrived, and only a person can tell.
    Unknown,
}

/// A row of the outbox.
#[derive(Clone, Copy, Default)]
struct Part<'a> {
    body: &'a str,
    run_id: Option<&'a str>,
    question: Option<&'a Question>,
    is_draft: bool,
    delay_seconds: usize,
}

#[async_trait]
impl Mailbox for Outbox {
    async fn post(&self, tx: &mut Tx, letter: Letter<'_>) -> Result<()> {
        let postscript = if letter.question.is_some() {
            String::new()
        } else {
            data::postscript(tx, &letter, &self.threads_url).await?
        };
        let body = &format!("{}{postscript}", letter.text);
        let whole = Part { body, run_id: Some(letter.run_id), question: letter.question, ..Part::default() };
        self.split(tx, &serde_json::from_str(letter.to)?, whole).await
    }
}

impl Outbox {
    /// `threads_url` and a thread's id make the address at which people see that thread's tables and charts.
    pub fn new(threads_url: &str, duty: Duty) -> Self {
        Self { threads_url: threads_url.into(), lanes: Lanes::new(duty) }
    }

    /// Queues Markdown that belongs to no run.
    pub(crate) async fn send(&self, tx: &mut Tx, address: &Address, text: &str) -> Result<()> {
        self.split(tx, address, Part { body: text, ..Part::default() }).await
    }

    /// Queues the start of a run's answer and returns its mark, unless the run has ended. The lock on the run puts the
    /// draft ahead of the answer in its lane, so the answer waits to learn whether it has a draft to replace.
    pub(crate) async fn draft(
        &self,
        tx: &mut Tx,
        address: &Address,
        run_id: &str,
        text: &str,
    ) -> Result<Option<String>> {
        let query = "SELECT 1 FROM runs WHERE id = $1 AND status = 'running' {for_update}";
        if sql!(query, run_id).optional::<i64>(&mut *tx).await?.is_none() {
            return Ok(None);
        }
        let part = Part { body: text, run_id: Some(run_id), is_draft: true, ..Part::default() };
        self.insert(tx, address, part).await.map(Some)
    }

    /// Records a platform's own word on a message. It may come before the send has returned, and then overrules that.
    pub(crate) async fn settle(&self, tx: &mut Tx, platform: &str, mark: &str, receipt: Receipt) -> Result<()> {
        let Receipt::Failed { cause, has_fallback } = receipt else {
            let query = "UPDATE outbox SET state = 'sent', due_at = NULL, node = NULL, error = NULL, epoch = epoch + 1
                         WHERE mark = $1 AND platform = $2 AND state IN ('sending', 'checking', 'unknown')";
            sql!(query, mark, platform).execute(tx).await?;
            return Ok(());
        };
        let query = "UPDATE outbox SET state = CASE WHEN $4 AND NOT is_fallback THEN 'pending' ELSE 'failed' END,
                         due_at = CASE WHEN $4 AND NOT is_fallback THEN {now} END,
                         is_fallback = $4, node = NULL, error = $3, epoch = epoch + 1
                     WHERE mark = $1 AND platform = $2 RETURNING lane";
        if let Some(lane) =
            sql!(query, mark, platform, text::one_line(&cause, 1_000), has_fallback).optional(&mut *tx).await?
        {
            notes::report(tx, platform, &format!("a message is not delivered: {cause}")).await?;
            self.wake(tx, lane);
        }
        Ok(())
    }

    /// Queues a message again, if it failed or is unknown.
    pub(crate) async fn resend(&self, tx: &mut Tx, id: i64) -> Result<bool> {
        let query =
            "UPDATE outbox SET state = 'pending', queued_at = {now}, due_at = {now}, attempts = 0, is_fallback = FALSE,
                         epoch = epoch + 1
                     WHERE id = $1 AND state IN ('failed', 'unknown') AND NOT is_draft RETURNING lane";
        Ok(sql!(query, id).optional(&mut *tx).await?.map(|lane| self.wake(tx, lane)).is_some())
    }

    async fn split(&self, tx: &mut Tx, address: &Address, whole: Part<'_>) -> Result<()> {
        let bodies = (Kind::named(&address.platform)?.render)(whole.body);
        for (body, number) in bodies.iter().zip(1_usize..) {
            let question = whole.question.filter(|_| number == bodies.len());
            self.insert(tx, address, Part { body, question, delay_seconds: number.saturating_sub(BURST), ..whole })
                .await?;
        }
        Ok(())
    }

    async fn insert(&self, tx: &mut Tx, address: &Address, part: Part<'_>) -> Result<String> {
        let mark = new_id();
        sql!(
            "INSERT INTO outbox (mark, platform, lane, target, run_id, is_draft, question_id, question_kind, body,
                                 queued_at, due_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, {now}, {now} + $10)",
            mark,
            address.platform,
            address.conversation,
            Json(&address.target),
            part.run_id,
            part.is_draft,
            part.question.map(|question| &question.id),
            part.question.map(Question::kind).map(Name),
            part.body.replace('\0', "\u{fffd}"),
            part.delay_seconds as i64 * 1_000
        )
        .execute(tx)
        .await?;
        self.wake(tx, address.conversation.clone());
        Ok(mark)
    }

    fn wake(&self, tx: &mut Tx, lane: String) {
        let lanes = self.lanes.clone();
        tx.after_commit(move || lanes.wake(lane));
    }
}
