//! What has become of each call in a person's turn, and what that means for the next one.

use std::collections::HashMap;

use serde_json::Value;
use switchboard_model::Call;

use crate::{
    Action, Answer, Question, Status,
    ledger::{Event, Outcome, Record, parent_of},
};

/// A turn's calls, across child runs, attempts and retries.
#[derive(Default)]
pub(crate) struct Journal<'a> {
    pub(crate) entries: Vec<Entry<'a>>,
    by_id: HashMap<String, usize>,
    /// The app of each run.
    apps: HashMap<&'a str, &'a str>,
    /// Where in the records the turn broke off.
    interruptions: Vec<usize>,
    /// The questions that have no answer, each with whether it was repeated.
    pub(crate) open_questions: Vec<(&'a Question, bool)>,
}

/// One call.
pub(crate) struct Entry<'a> {
    pub(crate) id: String,
    pub(crate) run_id: &'a str,
    pub(crate) app: &'a str,
    pub(crate) call: &'a Call,
    /// Where in the records its response is.
    made_at: usize,
    pub(crate) tries: u32,
    /// Set once it has been tried as a write.
    pub(crate) deadline: Option<i64>,
    /// Set once a remote agent has taken it on.
    pub(crate) remote_task: Option<&'a str>,
    pub(crate) outcome: Option<&'a Outcome>,
    pub(crate) approval: Option<Answer>,
    /// What a person said about an earlier call's outcome while this one waited, and that call's id.
    held_for: Option<(&'a str, Answer)>,
    /// What a person said about this call's own unknown outcome.
    pub(crate) resolution: Option<Answer>,
}

/// What to do with a write that has not started.
#[derive(Debug, PartialEq)]
pub(crate) enum Verdict<'a> {
    Run,
    /// The same write succeeded before the interruption.
    Done {
        by: &'a str,
        result: &'a Value,
    },
    /// A person said that this earlier call happened.
    Happened(&'a str),
    /// A person said to skip it.
    Skip,
    /// This earlier call of the action may have happened, so a person must decide.
    Ask(&'a str),
}

impl<'a> Journal<'a> {
    pub(crate) fn of(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut journal = Self::default();
        for (position, record) in records.into_iter().enumerate() {
            if interrupts(record) {
                journal.interruptions.push(position);
            }
            journal.apply(position, record);
        }
        journal
    }

    fn apply(&mut self, position: usize, Record { run_id, event, .. }: &'a Record) {
        match event {
            Event::Input(input) => {
                self.apps.insert(run_id, &input.app);
                // A person who clicks Retry is asked afresh about what was skipped.
                for entry in self.entries.iter_mut().filter(|_| input.retry_of.is_some()) {
                    entry.resolution.take_if(|answer| answer.is_refusal());
                    entry.held_for.take_if(|(_, answer)| answer.is_refusal());
                }
            }
            Event::Response(response) => {
                for (id, call) in response.calls(run_id) {
                    self.by_id.insert(id.clone(), self.entries.len());
                    self.entries.push(Entry {
                        id,
                        run_id,
                        app: self.apps.get(run_id.as_str()).copied().unwrap_or_default(),
                        call,
                        made_at: position,
                        tries: 0,
                        deadline: None,
                        remote_task: None,
                        outcome: None,
                        approval: None,
                        held_for: None,
                        resolution: None,
                    });
                }
            }
            Event::Started { call, deadline } => self.update(call, |entry| {
                entry.tries += 1;
                entry.deadline = deadline.or(entry.deadline);
            }),
            Event::Delegated { call, task } => self.update(call, |entry| entry.remote_task = Some(task)),
            Event::Finished { call, outcome } => self.update(call, |entry| entry.outcome = Some(outcome)),
            Event::Asked(question) => match self.open_questions.iter_mut().find(|(open, _)| open.id == question.id) {
                Some((_, repeated)) => *repeated = true,
                None => self.open_questions.push((question, false)),
            },
            Event::Answered { question, call, doubt, answer } => {
                self.open_questions.retain(|(open, _)| open.id != *question);
                match doubt {
                    None => self.update(call, |entry| entry.approval = Some(*answer)),
                    Some(doubt) => {
                        self.update(call, |entry| entry.held_for = Some((doubt, *answer)));
                        // Leave to make a different call says nothing about the one in doubt.
                        if *answer != Answer::Retry || self.entry(call).call.input == self.entry(doubt).call.input {
                            self.update(doubt, |entry| entry.resolution = Some(*answer));
                        }
                    }
                }
            }
            _ => {}
        }
    }

    fn update(&mut self, id: &str, change: impl FnOnce(&mut Entry<'a>)) {
        if let Some(&index) = self.by_id.get(id) {
            change(&mut self.entries[index]);
        }
    }

    /// The call with this id, which must be in the records.
    pub(crate) fn entry(&self, id: &str) -> &Entry<'a> {
        &self.entries[self.by_id[id]]
    }

    pub(crate) fn calls_of(&self, run_id: &str) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| entry.run_id == run_id)
    }

    /// The calls of a run that have not ended, in the order they were made.
    pub(crate) fn unfinished(&self, run_id: &str) -> impl Iterator<Item = &Entry<'a>> {
        self.calls_of(run_id).filter(|entry| entry.outcome.is_none())
    }

    /// The apps from the root down to this run.
    pub(crate) fn chain(&self, run_id: &str) -> Vec<&'a str> {
        let runs = std::iter::successors(Some(run_id), |id| parent_of(id));
        let mut chain: Vec<_> = runs.filter_map(|id| self.apps.get(id).copied()).collect();
        chain.reverse();
        chain
    }

    pub(crate) fn last_interruption(&self) -> Option<usize> {
        self.interruptions.last().copied()
    }

    /// Layers 2 and 3. Only calls from earlier responses count, so a recorded batch runs as it was recorded.
    pub(crate) fn judge(&self, next: &Entry<'a>) -> Verdict<'_> {
        match next.held_for {
            Some((_, Answer::Retry)) => return Verdict::Run,
            Some((doubt, Answer::Happened)) => return Verdict::Happened(doubt),
            Some(_) => return Verdict::Skip,
            None => {}
        }
        if let Some((by, result)) = self.done_before_interruption(next) {
            return Verdict::Done { by, result };
        }

        let earlier = || self.entries.iter().filter(|it| it.made_at < next.made_at && it.is_same_action(next));
        for twin in earlier().filter(|it| it.call.input == next.call.input) {
            match twin.resolution.or(twin.held_for.map(|(_, answer)| answer).filter(|it| it.is_refusal())) {
                Some(Answer::Happened) => return Verdict::Happened(&twin.id),
                Some(answer) if answer.is_refusal() => return Verdict::Skip,
                _ => {}
            }
        }
        let doubts = || earlier().filter(|it| it.is_in_doubt());
        let doubt = doubts().find(|it| it.call.input == next.call.input).or_else(|| doubts().next());
        doubt.map_or(Verdict::Run, |doubt| Verdict::Ask(&doubt.id))
    }

    /// After each interruption, each success stands in for one repeat in each run. What another run has done since counts
    /// too, because a child that is delegated to again knows nothing of the one before it.
    fn done_before_interruption(&self, next: &Entry<'a>) -> Option<(&str, &'a Value)> {
        let interruption = *self.interruptions.iter().rfind(|&&position| position < next.made_at)?;
        let is_own_since = |it: &Entry<'_>| it.run_id == next.run_id && it.made_at > interruption;
        let stands_in = |it: &Entry<'_>, id: &str| matches!(it.outcome, Some(Outcome::Blocked { by, .. }) if by == id);
        let is_used = |id: &str| self.entries.iter().any(|it| is_own_since(it) && stands_in(it, id));
        let before = self.entries.iter().filter(|it| it.made_at < next.made_at && !is_own_since(it));
        // Objects are equal whatever the order of their keys, and integers are compared exactly.
        let mut twins = before.filter(|it| it.is_same_action(next) && it.call.input == next.call.input);
        twins.find_map(|twin| match twin.outcome {
            Some(Outcome::Succeeded(output)) if !is_used(&twin.id) => Some((twin.id.as_str(), &output.result)),
            _ => None,
        })
    }
}

impl Entry<'_> {
    fn is_same_action(&self, other: &Entry<'_>) -> bool {
        let is_same_agent =
            self.call.name != Action::CALL_AGENT || self.call.input["agent"] == other.call.input["agent"];
        self.app == other.app && self.call.name == other.call.name && is_same_agent
    }

    /// Whether its outcome is unknown, and nobody has said that it happened or may be repeated.
    pub(crate) fn is_in_doubt(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Unknown(_))) && self.resolution.is_none_or(Answer::is_refusal)
    }
}

/// After any of these, a model may ask again for what has been done.
fn interrupts(record: &Record) -> bool {
    match &record.event {
        Event::Interrupted(_) | Event::Finished { outcome: Outcome::Unknown(_), .. } => true,
        Event::Input(input) => input.retry_of.is_some(),
        Event::Ended(status) => *status != Status::Done,
        _ => false,
    }
}
