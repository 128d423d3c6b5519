//! What a model is sent. Adding records only ever adds to it, until a compaction begins a new segment.

use std::collections::{HashMap, HashSet};

use jiff::civil::Date;
use switchboard_model::{Block, Message, Part, Usage};

use super::journal::Journal;
use crate::{
    Status,
    ledger::{Event, Input, Outcome, Record, Response},
    prompt, text,
};

/// Tokens to allow for an image or a PDF until the provider has counted it.
const FILE_TOKENS: u64 = 1_500;

/// A conversation in which roles alternate and every call has its result.
#[derive(Default)]
pub(crate) struct History<'a> {
    pub(crate) messages: Vec<Message>,
    /// For each message, the run that began it and, for a response, its binding.
    origins: Vec<(&'a str, Option<u64>)>,
    /// The date of the first input, which the instructions give, and of the latest.
    dates: Option<(Date, Date)>,
    /// The last response's usage, and how many messages that covers.
    measured: Option<(Usage, usize)>,
    call_ids: HashSet<String>,
    /// The latest input's attachments, which outlast a compaction, and the message that holds them.
    open_files: (Vec<Part>, usize),
    /// Whether the model has been shown a preview of something longer.
    pub(crate) has_previews: bool,
}

impl<'a> History<'a> {
    /// Folds the records of runs that talked to this model. `files` holds each attachment by its id.
    pub(crate) fn of(records: impl Iterator<Item = &'a Record> + Clone, files: &HashMap<String, Part>) -> Self {
        let journal = Journal::of(records.clone());
        let mut history = Self::default();
        for Record { run_id, event, .. } in records {
            match event {
                Event::Input(input) => history.add_input(run_id, input, files),
                Event::Response(response) => history.add_response(run_id, response, &journal),
                Event::Note(note) => history.tell(run_id, Part::Text(note.clone())),
                Event::Compacted { summary, keep, .. } => history.compact(run_id, summary, *keep),
                Event::Ended(status) if *status != Status::Done => {
                    history.tell(run_id, Part::Text(prompt::CUT_SHORT.into()))
                }
                _ => {}
            }
        }
        history
    }

    fn add_input(&mut self, run_id: &'a str, input: &Input, files: &HashMap<String, Part>) {
        let (_, latest) = self.dates.get_or_insert((input.date, input.date));
        let new_day = (std::mem::replace(latest, input.date) != input.date).then(|| prompt::today(input.date));
        let sender = input.sender.as_deref().map(prompt::sender);
        let retry = input.retry_of.as_ref().map(|_| prompt::RETRY.into());
        let context = input.context.as_deref().map(|context| text::prompt_block("context", context));
        let preface = [new_day, sender, retry, context].into_iter().flatten().map(Part::Text);
        let attachments = input.attachments.iter().filter_map(|attachment| files.get(&attachment.id).cloned());
        let attachments: Vec<_> = attachments.collect();
        let message = (!input.message.trim().is_empty()).then(|| Part::Text(input.message.clone()));
        preface.chain(attachments.clone()).chain(message).for_each(|part| self.tell(run_id, part));
        self.open_files = (attachments, self.messages.len().saturating_sub(1));
    }

    /// Results follow their calls at once and in the same order, whenever they were recorded.
    fn add_response(&mut self, run_id: &'a str, response: &Response, journal: &Journal<'_>) {
        let is_blank = |block: &Block| block.as_text().is_some_and(|text| text.trim().is_empty());
        let mut blocks: Vec<_> = response.blocks.iter().filter(|block| !is_blank(block)).cloned().collect();
        if blocks.iter().all(|block| matches!(block, Block::Reasoning(_))) {
            return;
        }
        let mut results = Vec::new();
        let calls = blocks.iter_mut().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None });
        for (call, (id, _)) in calls.zip(response.calls(run_id)) {
            // Some servers number calls afresh in each response, and others refuse an id that they have seen.
            while !self.call_ids.insert(call.id.clone()) {
                call.id = format!("{}_{}", call.id, self.messages.len());
            }
            let outcome = journal.entry(&id).outcome;
            self.has_previews |= matches!(outcome, Some(Outcome::Succeeded(output)) if output.stored);
            let (content, is_error) = prompt::result(outcome);
            results.push(Part::Result { call_id: call.id.clone(), name: call.name.clone(), content, is_error });
        }
        self.messages.push(Message::Assistant(blocks));
        self.origins.push((run_id, Some(response.binding)));
        self.measured = Some((response.usage, self.messages.len()));
        results.into_iter().for_each(|result| self.tell(run_id, result));
    }

    fn tell(&mut self, run_id: &'a str, part: Part) {
        if let Some(Message::User(parts)) = self.messages.last_mut() {
            return parts.push(part);
        }
        self.messages.push(Message::User(vec![part]));
        self.origins.push((run_id, None));
    }

    fn compact(&mut self, run_id: &'a str, summary: &str, keep: usize) {
        let mut cut = self.messages.len().saturating_sub(keep);
        // Only when the segment starts inside what an older compaction kept; a later one then drops it.
        cut += usize::from(matches!(self.messages.get(cut), Some(Message::User(_))));
        let (files, holder) = &mut self.open_files;
        let carried = files.iter().filter(|_| *holder < cut).cloned();
        self.messages.splice(..cut, [Message::User(carried.chain([Part::Text(summary.into())]).collect())]);
        *holder = (*holder + 1).saturating_sub(cut);
        self.origins.splice(..cut, [(run_id, None)]);
        self.messages.iter_mut().for_each(Message::forget_reasoning);
        self.measured = None;
    }

    /// Keeps reasoning only since the model, the instructions or the tools last changed.
    pub(crate) fn bind_to(&mut self, binding: u64) {
        let stale = self.origins.iter().rposition(|(_, its)| its.is_some_and(|its| its != binding));
        self.messages.iter_mut().take(stale.map_or(0, |last| last + 1)).for_each(Message::forget_reasoning);
    }

    pub(crate) fn first_date(&self) -> Option<Date> {
        self.dates.map(|(first, _)| first)
    }

    /// The run that began a message.
    pub(crate) fn run_of(&self, message: usize) -> Option<&'a str> {
        self.origins.get(message).map(|(run_id, _)| *run_id)
    }

    /// About how many tokens a request holds, when its instructions and tools take `overhead`.
    pub(crate) fn tokens(&self, overhead: u64) -> u64 {
        let estimate = |from: usize| self.messages[from..].iter().map(estimate_tokens).sum::<u64>();
        let counted = self.measured.map_or(0, |(usage, covered)| usage.input + usage.output + estimate(covered));
        counted.max(overhead + estimate(0))
    }

    /// Where the longest tail of at most `tokens` begins. It begins with a response, so no call loses its result.
    pub(crate) fn tail_within(&self, tokens: u64) -> usize {
        let mut total = 0;
        let fitting = self.messages.iter().enumerate().rev().take_while(|(_, message)| {
            total += estimate_tokens(message);
            total <= tokens
        });
        let responses = fitting.filter(|(_, message)| matches!(message, Message::Assistant(_)));
        responses.last().map_or(self.messages.len(), |(index, _)| index)
    }
}

/// Three bytes to a token is on the safe side for prose, and about right for JSON and for Chinese.
pub(crate) fn tokens_in(bytes: usize) -> u64 {
    bytes as u64 / 3 + 1
}

fn estimate_tokens(message: &Message) -> u64 {
    let part = |part: &Part| match part {
        Part::Text(text) | Part::Result { content: text, .. } => tokens_in(text.len()),
        Part::File { .. } => FILE_TOKENS,
    };
    let block = |block: &Block| match block {
        Block::Text { text, .. } => tokens_in(text.len()),
        Block::Call(call) => tokens_in(call.name.len() + call.input.to_string().len()),
        Block::Reasoning(_) => 0,
    };
    match message {
        Message::User(parts) => parts.iter().map(part).sum(),
        Message::Assistant(blocks) => blocks.iter().map(block).sum(),
    }
}
