//! Properties of the folds, on ledgers from a seeded simulation: calls end in any order, or never, amid interruptions.

use std::collections::{HashMap, HashSet};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::json;
use switchboard_model::{Block, Call, Message, Part};

use super::{
    history::History,
    journal::{Journal, Verdict},
    transcript::{ChatEventKind, Transcript},
};
use crate::{
    Error, Status,
    ledger::{Event, Input, Outcome, Output, Record, Response},
};

#[derive(Debug, Clone)]
enum Step {
    /// A response with this text, and a call to each of these recipients.
    Respond(String, Vec<u8>),
    /// The chosen unfinished call goes as the journal says, and if it runs, ends in this way.
    Settle(prop::sample::Index, End),
    Interrupt,
    Compact(u64),
    NextTurn(Status),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum End {
    Succeeded,
    Failed,
    Unknown,
}

/// `segments` is the weight of the steps that end a turn or compact it.
fn steps(segments: u32) -> impl Strategy<Value = Vec<Step>> {
    let end = prop_oneof![4 => Just(End::Succeeded), 1 => Just(End::Failed), 1 => Just(End::Unknown)];
    let status = prop_oneof![Just(Status::Done), Just(Status::Stopped)];
    let step = prop_oneof![
        4 => ("[aé✓ ]{0,6}", prop::collection::vec(0..3u8, 0..4)).prop_map(|(text, calls)| Step::Respond(text, calls)),
        8 => (any::<prop::sample::Index>(), end).prop_map(|(which, end)| Step::Settle(which, end)),
        2 => Just(Step::Interrupt),
        segments => (0..60u64).prop_map(Step::Compact),
        segments => status.prop_map(Step::NextTurn),
    ];
    prop::collection::vec(step, 0..50)
}

/// A call that was run: its recipient, how it ended, and the numbers of responses and interruptions before its own.
#[derive(Debug, Clone, Copy)]
struct Ran {
    to: u64,
    end: End,
    response: usize,
    interruptions: usize,
}

#[derive(Default)]
struct Simulation {
    records: Vec<Record>,
    run: usize,
    interruptions: usize,
    /// For each call: the numbers of responses and of interruptions before it was made.
    made: HashMap<String, (usize, usize)>,
    outcomes: HashMap<String, Outcome>,
    ran: Vec<Ran>,
    blocked: Vec<Ran>,
}

impl Simulation {
    fn of(steps: &[Step]) -> Self {
        let mut simulation = Self::default();
        simulation.push(Event::Input(Input::new("shop", "Go")));
        steps.iter().for_each(|step| simulation.take(step));
        simulation
    }

    fn run_id(&self) -> String {
        format!("run{}", self.run)
    }

    fn push(&mut self, event: Event) {
        let last = self.records.last().map_or(0, |record| record.seq);
        self.records.push(Record::after(last, &self.run_id(), 0, event));
    }

    fn history(&self) -> History<'_> {
        History::of(self.records.iter(), &HashMap::new())
    }

    fn take(&mut self, step: &Step) {
        let journal = Journal::of(&self.records);
        let unfinished: Vec<_> = journal.unfinished(&self.run_id()).map(|entry| entry.id.clone()).collect();
        let wants_response = unfinished.is_empty() && matches!(self.history().messages.last(), Some(Message::User(_)));
        match step {
            Step::Respond(text, recipients) if wants_response => self.respond(text, recipients),
            Step::Settle(which, end) if !unfinished.is_empty() => self.settle(which.get(&unfinished).clone(), *end),
            Step::Interrupt => {
                self.interruptions += 1;
                self.push(Event::Interrupted("a crash".into()));
                if wants_response {
                    self.push(Event::Cleared);
                    self.push(Event::Note("Continue".into()));
                }
            }
            Step::Compact(tokens) if wants_response => {
                let history = self.history();
                let keep = history.messages.len() - history.tail_within(*tokens);
                self.push(Event::Compacted { summary: "So far".into(), keep, usage: Default::default() });
            }
            Step::NextTurn(status) => {
                self.push(Event::Ended(*status));
                self.run += 1;
                self.push(Event::Input(Input::new("shop", "Next")));
            }
            _ => {}
        }
    }

    /// Provider ids start again in each response, as some servers' do.
    fn respond(&mut self, text: &str, recipients: &[u8]) {
        let call = |(index, to)| Call {
            id: format!("call_{index}"),
            name: "send".into(),
            input: json!({"to": to}),
            replay: None,
        };
        let blocks = [Block::text(text)].into_iter().chain(recipients.iter().enumerate().map(call).map(Block::Call));
        let (run_id, position) = (self.run_id(), self.records.len());
        let earlier_calls = Journal::of(&self.records).calls_of(&run_id).count();
        let response = Response { blocks: blocks.collect(), earlier_calls, ..Response::default() };
        self.made.extend(response.calls(&run_id).map(|(id, _)| (id, (position, self.interruptions))));
        self.push(Event::Response(response));
    }

    fn settle(&mut self, id: String, end: End) {
        let journal = Journal::of(&self.records);
        let entry = journal.entry(&id);
        let (response, interruptions) = self.made[&id];
        let call = Ran { to: entry.call.input["to"].as_u64().unwrap(), end, response, interruptions };
        let outcome = match journal.judge(entry) {
            Verdict::Run => {
                self.ran.push(call);
                self.interruptions += usize::from(end == End::Unknown);
                match end {
                    End::Succeeded => Outcome::Succeeded(Output { result: json!([id, call.to]), ..Output::default() }),
                    End::Failed => Outcome::Failed(Error::invalid(&id)),
                    End::Unknown => Outcome::Unknown(id.clone()),
                }
            }
            Verdict::Done { by, result } => {
                assert_eq!(*result, json!([by, call.to]), "the result of another call");
                self.blocked.push(call);
                Outcome::Blocked { by: by.into(), result: result.clone() }
            }
            _ => Outcome::Failed(Error::conflict("held for a person")),
        };
        self.outcomes.insert(id.clone(), outcome.clone());
        self.push(Event::Started { call: id.clone(), deadline: Some(0) });
        self.push(Event::Finished { call: id, outcome });
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn results_pair_with_their_calls_by_id_in_whatever_order_they_end(steps in steps(1)) {
        let simulation = Simulation::of(&steps);
        let stored: Vec<_> = simulation.records.iter().map(|record| {
            let event = serde_json::from_str(&serde_json::to_string(&record.event).unwrap()).unwrap();
            Record { event, ..record.clone() }
        }).collect();
        let journal = Journal::of(&stored);
        prop_assert_eq!(journal.entries.len(), simulation.made.len());
        for entry in &journal.entries {
            prop_assert_eq!(json!(entry.outcome), json!(simulation.outcomes.get(&entry.id)));
        }
    }

    #[test]
    fn no_later_response_runs_an_action_whose_outcome_is_unknown(steps in steps(0)) {
        let ran = Simulation::of(&steps).ran;
        let first_unknown = ran.iter().find(|call| call.end == End::Unknown).map_or(usize::MAX, |call| call.response);
        prop_assert!(ran.iter().all(|call| call.response <= first_unknown));
    }

    /// Between two interruptions, the first repeats of a call are blocked: as many as had succeeded before.
    #[test]
    fn each_earlier_success_blocks_exactly_one_repeat(steps in steps(0)) {
        let Simulation { ran, blocked, interruptions, .. } = Simulation::of(&steps);
        for (to, period) in (0..3).flat_map(|to| (0..=interruptions).map(move |period| (to, period))) {
            let count = |calls: &[Ran]| calls.iter().filter(|it| it.to == to && it.interruptions == period).count();
            let earlier = ran.iter().filter(|it| it.to == to && it.interruptions < period && it.end == End::Succeeded).count();
            prop_assert!(count(&blocked) <= earlier);
            prop_assert!(count(&ran) == 0 || count(&blocked) == earlier);
        }
    }

    #[test]
    fn history_alternates_and_never_parts_a_call_from_its_result(steps in steps(2)) {
        let simulation = Simulation::of(&steps);
        let (mut open, mut ids) = (Vec::new(), HashSet::new());
        for (index, message) in simulation.history().messages.into_iter().enumerate() {
            match message {
                Message::Assistant(blocks) => {
                    prop_assert!(index % 2 == 1 && !blocks.is_empty());
                    prop_assert!(blocks.iter().filter_map(Block::as_text).all(|text| !text.trim().is_empty()));
                    open = blocks.iter().filter_map(Block::as_call).map(|call| call.id.clone()).collect();
                    prop_assert!(open.iter().all(|id| ids.insert(id.clone())));
                }
                Message::User(parts) => {
                    let id = |part: &Part| if let Part::Result { call_id, .. } = part { Some(call_id.clone()) } else { None };
                    prop_assert!(index % 2 == 0 && !parts.is_empty());
                    prop_assert_eq!(parts.iter().filter_map(id).count(), open.len());
                    prop_assert_eq!(parts.iter().map_while(id).collect::<Vec<_>>(), std::mem::take(&mut open));
                }
            }
        }
        prop_assert!(open.is_empty());
    }

    #[test]
    fn what_a_model_answered_is_never_rewritten(steps in steps(1)) {
        let steps: Vec<_> = steps.into_iter().filter(|step| !matches!(step, Step::Compact(_))).collect();
        let simulation = Simulation::of(&steps);
        let whole = simulation.history().messages;
        for (position, record) in simulation.records.iter().enumerate() {
            if matches!(&record.event, Event::Response(response) if response.blocks.len() > 1) {
                let sent = History::of(simulation.records[..position].iter(), &HashMap::new()).messages;
                prop_assert!(whole.starts_with(&sent));
            }
        }
    }

    #[test]
    fn a_transcript_taken_up_at_any_position_has_no_gap_and_no_repeat(steps in steps(0), at in any::<prop::sample::Index>()) {
        let records = Simulation::of(&steps).records;
        // One item for each character, and for each other event.
        let items = |after: i64| {
            let mut transcript = Transcript::after(after);
            let events: Vec<_> = records.iter().filter_map(|record| transcript.push(record.clone())).collect();
            events.into_iter().flat_map(|event| match &event.kind {
                ChatEventKind::Text { text } => {
                    let end = |offset: usize, it: char| event.seq - (text.len() - offset - it.len_utf8()) as i64;
                    text.char_indices().map(|(offset, it)| (end(offset, it), json!(it))).collect()
                }
                other => vec![(event.seq, json!(other))],
            }).collect::<Vec<_>>()
        };
        let all = items(0);
        prop_assert!(all.is_sorted_by(|a, b| a.0 < b.0));
        if !all.is_empty() {
            let index = at.index(all.len());
            prop_assert_eq!(&items(all[index].0)[..], &all[index + 1..]);
        }
    }
}
