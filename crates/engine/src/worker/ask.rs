//! Waiting for a person. No wait is endless: a question is repeated once, and then expires.

use super::{
    Flow, Halt, Worker,
    calls::Plan,
    claim::{Claim, Extra},
};
use crate::{Answer, Decider, Preview, Question, ledger::Event, question, queue::RunKind, review::Gate};

impl Worker<'_> {
    /// Brings the answers that came while the run slept into the ledger.
    pub(super) async fn hear_answers(&mut self) -> Flow {
        if self.claim.run.kind == RunKind::Turn && self.claim.run.turn_id.is_some() {
            self.hear_standing_answers().await?;
        }
        let open = self.claim.open_questions();
        if open.is_empty() {
            return Ok(());
        }
        let mut tx = self.claim.begin().await?;
        let answers = question::expire(&mut tx, &self.claim.run.id, self.claim.now()).await?;
        self.claim.commit(tx).await?;
        for (question, _) in open {
            if let Some((_, answer)) = answers.iter().find(|(id, _)| *id == question.id) {
                self.claim.stage_answer(&question, *answer);
            }
        }
        Ok(())
    }

    /// A Retry begins with what the person has said, since the last try ended, about its unknown outcomes.
    async fn hear_standing_answers(&mut self) -> Flow {
        let journal = self.claim.journal();
        let unanswered = journal.entries.iter().filter(|entry| entry.is_in_doubt() && entry.resolution.is_none());
        for doubt in unanswered.map(|entry| entry.id.clone()).collect::<Vec<_>>() {
            if let Some((question, answer)) = question::standing_answer(self.claim.engine().store(), &doubt).await? {
                self.claim.stage(Event::Answered { question, call: doubt.clone(), doubt: Some(doubt), answer });
            }
        }
        Ok(())
    }

    /// Asks about every gated call that is left in the response, so that a person sees them together.
    pub(super) async fn ask_for_approvals(&mut self, ids: &[String], first: Gate) -> Halt {
        // A predicate need not say the same twice, and a run must never wait with no question open.
        self.ask(self.question(&ids[0], None, first));
        for id in &ids[1..] {
            if let Plan::Approve(gate) = self.plan(id).await {
                self.ask(self.question(id, None, gate));
            }
        }
        self.wait()
    }

    pub(super) fn ask_about_outcome(&mut self, call_id: &str, doubt: &str) -> Halt {
        self.ask(self.question(call_id, Some(doubt), Decider::Requester.into()));
        self.wait()
    }

    fn question(&self, call_id: &str, doubt: Option<&str>, gate: Gate) -> Question {
        let journal = self.claim.journal();
        let entry = journal.entry(call_id);
        let expiry = self.claim.engine().0.limits.question_expiry.as_millis() as i64;
        Question {
            id: if doubt.is_some() { format!("{call_id}-outcome") } else { call_id.into() },
            call: call_id.into(),
            app: entry.app.into(),
            tool: entry.call.name.clone(),
            input: entry.call.input.clone(),
            doubt: doubt.map(|id| (id.into(), journal.entry(id).call.input.clone())),
            decider: gate.decider,
            preview: gate.preview,
            excludes_requester: gate.excludes_requester,
            remind_at: self.claim.now() + expiry / 2,
            expires_at: self.claim.now() + expiry,
        }
    }

    fn ask(&mut self, question: Question) {
        if self.claim.open_questions().iter().all(|(open, _)| open.id != question.id) {
            self.claim.stage_question(question, false);
        }
    }

    /// Repeats what is due to be repeated, and sleeps until the next reminder or expiry.
    fn wait(&mut self) -> Halt {
        let mut wake_at = i64::MAX;
        for (question, was_repeated) in self.claim.open_questions() {
            let is_due = question.remind_at <= self.claim.now();
            wake_at = wake_at.min(if was_repeated || is_due { question.expires_at } else { question.remind_at });
            if is_due && !was_repeated {
                self.claim.stage_question(question, true);
            }
        }
        Halt::Wait(wake_at)
    }
}

impl Claim {
    /// This run's unanswered questions, each with whether it was repeated.
    pub(super) fn open_questions(&self) -> Vec<(Question, bool)> {
        let journal = self.journal();
        let own =
            journal.open_questions.iter().filter(|(question, _)| journal.entry(&question.call).run_id == self.run.id);
        own.map(|&(question, was_repeated)| (question.clone(), was_repeated)).collect()
    }

    /// What was shown when this call's approval was asked for.
    pub(super) fn preview_of(&self, call_id: &str) -> Option<&Preview> {
        self.own_events().find_map(|event| match event {
            Event::Asked(question) if question.id == call_id => question.preview.as_ref(),
            _ => None,
        })
    }

    pub(super) fn stage_answer(&mut self, question: &Question, answer: Answer) {
        let doubt = question.doubt.as_ref().map(|(id, _)| id.clone());
        self.stage(Event::Answered { question: question.id.clone(), call: question.call.clone(), doubt, answer });
    }

    fn stage_question(&mut self, question: Question, is_reminder: bool) {
        self.stage(Event::Asked(Box::new(question.clone())));
        self.stage_extra(Extra::Question { question: question.into(), seq: self.last_seq(), is_reminder });
    }
}
