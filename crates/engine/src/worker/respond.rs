//! One response from the model.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use sha2::{Digest, Sha256};
use switchboard_model::{self as model, Block, Chunk, Message, Model, ModelError, Part, Request, Stop, Tool};

use super::{Flow, Halt, Worker, claim::Claim, finish::Ending};
use crate::{
    Result,
    fold::history::{History, tokens_in},
    ledger::{
        self, Event, Record, Response,
        blobs::{self, READ_RESULT},
    },
    limits, notice,
    processor::{Processing, Tripwire},
    prompt,
    queue::{HandBack, RunKind},
    telemetry, tool_search,
};

/// Times that a provider may turn a request away before the run fails.
const DEFERRALS: u32 = 6;
/// The longest `Retry-After` that a person is kept waiting for.
const LONGEST_DEFERRAL: Duration = Duration::from_mins(15);

/// How long a processor may take over one step.
const PROCESSOR_TIME: Duration = Duration::from_secs(60);

/// What a request holds besides this run's own events. It is read once for each attempt.
pub(super) struct Conversation {
    earlier: Vec<Record>,
    files: HashMap<String, Part>,
    has_previews: bool,
}

struct Prompt<'a> {
    system: String,
    tools: Cow<'a, [Tool]>,
    messages: Vec<Message>,
    binding: u64,
    /// About how many tokens it all is.
    tokens: u64,
}

impl Worker<'_> {
    pub(super) async fn respond(&mut self) -> Flow {
        self.check_budget()?;
        let model = match self.model().await {
            Ok(model) => model,
            Err(error) if error.is_refusal() => return Err(Halt::fail(error)),
            Err(error) => return Err(self.interrupted(error, None)),
        };
        self.context_window = Some(model.context_window());
        self.stage_note();
        self.claim.flush().await?;
        if self.conversation.is_none() {
            self.conversation = Some(self.read_conversation(&*model).await?);
        }

        let app = Arc::clone(&self.app);
        let prompt = self.prompt(&app, &*model);
        if prompt.tokens > model.context_window() / 5 * 4 && self.can_compact(false) {
            return self.compact(&*model, false).await;
        }
        let saved = self.claim.last_response().map_or(&[][..], |response| &response.processors);
        let processors = app.processors.iter().enumerate().map(|(index, it)| Arc::clone(it).resume(saved.get(index)));
        let mut processors: Vec<_> = processors.collect();

        let mut text = String::new();
        let streamed =
            Self::unless_signalled(self.signalled(), self.stream(&*model, &prompt, &mut processors, &mut text));
        let halt = match streamed.await.flatten() {
            Ok(Ok(response)) => match self.accept(response, prompt.binding, &mut processors).await {
                Ok(ending) => return ending.map_or(Ok(()), |ending| Err(Halt::End(ending))),
                Err(halt) => halt,
            },
            Ok(Err(ModelError::Overflow(_))) if text.is_empty() && self.can_compact(true) => {
                return self.compact(&*model, true).await;
            }
            Ok(Err(error)) => self.after_error(error),
            Err(halt) => halt,
        };
        match &halt {
            _ if text.is_empty() => {}
            // What the person saw before they pressed Stop stays.
            Halt::End(Ending::Stopped) => {
                self.claim.stage(Event::Response(Response { blocks: vec![Block::text(text)], ..Response::default() }));
            }
            Halt::HandBack(HandBack { cause: Some(_), .. }) => {}
            _ => self.claim.stage(Event::Cleared),
        }
        Err(halt)
    }

    pub(super) async fn model(&self) -> Result<Arc<dyn Model>> {
        let model = self.claim.engine().model(&self.claim.origin.requester, Some(&self.app)).await?;
        Ok(telemetry::observed(model, &self.claim.run.id, self.claim.trace()))
    }

    fn check_budget(&self) -> Flow {
        let limits = self.claim.engine().0.limits;
        if self.claim.own_events().filter(|event| matches!(event, Event::Response(_))).count() >= limits.steps {
            return Err(Halt::fail(format!("the run reached its limit of {} steps; ask it to go on", limits.steps)));
        }
        let tree = self.claim.records.iter().filter(|record| record.run_id.starts_with(&self.claim.run.root_id));
        let usage = tree.filter_map(|record| record.event.usage());
        if usage.map(|it| it.input.saturating_sub(it.cached) + it.output).sum::<u64>() >= limits.tokens {
            return Err(Halt::fail(format!("the run reached its limit of {} tokens; ask it to go on", limits.tokens)));
        }
        Ok(())
    }

    /// Layer 1: after an interruption that this model has not heard of, says what is done and what is unknown.
    fn stage_note(&mut self) {
        let Claim { records, run, .. } = &*self.claim;
        let journal = self.claim.journal();
        let Some(interruption) = journal.last_interruption() else { return };
        let is_answered = |record: &Record| record.run_id == run.id && matches!(record.event, Event::Response(_));
        if records[interruption..].iter().any(is_answered) {
            return;
        }
        let Some(note) = prompt::note(&journal, &run.app, run.kind == RunKind::Turn).map(Event::Note) else { return };
        if self.claim.since_last_response().all(|event| *event != note) {
            self.claim.stage(note);
        }
    }

    pub(super) async fn read_conversation(&self, model: &dyn Model) -> Result<Conversation> {
        let (store, run) = (self.claim.engine().store(), &self.claim.run);
        let has_earlier = run.kind == RunKind::Turn && run.position > Some(1);
        let earlier = if has_earlier { ledger::read_earlier_turns(store, run).await? } else { Vec::new() };
        let (mut files, mut has_previews) = (HashMap::new(), false);
        let mut ids = Vec::new();
        for event in earlier.iter().map(|record| &record.event).chain(self.claim.own_events()) {
            if let Event::Input(input) = event {
                ids.extend(input.attachments.iter().map(|attachment| attachment.id.clone()));
            }
        }
        for id in ids {
            let (part, is_preview) = blobs::as_part(store, &id, limits::page_bytes(model.context_window())).await?;
            has_previews |= is_preview;
            files.insert(id, part);
        }
        Ok(Conversation { earlier, files, has_previews })
    }

    pub(super) fn history(&self) -> History<'_> {
        let Conversation { earlier, files, has_previews } = self.conversation.as_ref().expect("it is read first");
        let own = self.claim.records.iter().filter(|record| record.run_id == self.claim.run.id);
        let mut history = History::of(earlier.iter().chain(own), files);
        history.has_previews |= has_previews;
        history
    }

    fn prompt<'a>(&self, app: &'a crate::App, model: &dyn Model) -> Prompt<'a> {
        let mut history = self.history();
        let system = prompt::system(app, history.first_date());
        let toolset = app.toolset(&self.claim.origin);
        let (mut tools, mut bytes) = (Cow::from(&toolset.tools), toolset.bytes);
        let mut digest = Sha256::new().chain_update(toolset.digest);
        if tool_search::are_many(tools.len(), bytes) {
            tools = tool_search::narrow(toolset, &history.messages).into();
            let json = serde_json::to_vec(&tools).expect("tools are JSON");
            (bytes, digest) = (json.len(), digest.chain_update(json));
        }
        if history.has_previews && app.action(READ_RESULT.name()).is_err() {
            tools.to_mut().push(READ_RESULT.as_tool());
        }
        // Each audience sees a history of its own.
        let digest = digest.chain_update(tools.len().to_le_bytes()).chain_update([self.claim.run.audience as u8]);
        // So does a thread whose first turns were deleted.
        let digest = digest.chain_update(history.run_of(0).unwrap_or_default());
        let digest = digest.chain_update(model.id()).chain_update(&system).finalize();
        let binding = u64::from_le_bytes(digest[..8].try_into().expect("eight bytes"));
        history.bind_to(binding);
        let tokens = history.tokens(tokens_in(system.len() + bytes));
        Prompt { system, tools, messages: history.messages, binding, tokens }
    }

    /// Passes text on as it comes, and gathers it in `text`.
    async fn stream(
        &self,
        model: &dyn Model,
        prompt: &Prompt<'_>,
        processors: &mut [Box<dyn Processing>],
        text: &mut String,
    ) -> Flow<Result<model::Response, ModelError>> {
        let start = self.claim.last_seq();
        let request = Request { system: &prompt.system, tools: &prompt.tools, messages: &prompt.messages };
        let mut chunks = model.respond(request);
        while let Some(chunk) = chunks.next().await {
            let piece = match chunk {
                Ok(Chunk::Text(piece)) => piece,
                Ok(Chunk::Done(response)) if response.text() == *text => return Ok(Ok(response)),
                Ok(Chunk::Done(_)) => break,
                Err(error) => return Ok(Err(error)),
            };
            if text.len() + piece.len() > limits::RESPONSE_BYTES {
                return Err(Halt::fail(format!("the model's answer is over {} MB", limits::RESPONSE_BYTES >> 20)));
            }
            processors.iter_mut().try_for_each(|processor| processor.on_text(&piece))?;
            text.push_str(&piece);
            if self.claim.run.kind == RunKind::Turn {
                self.claim.feed.stream(start, &piece);
            }
        }
        Err(self.interrupted("the model's response was not whole", None))
    }

    /// Stages a whole response, and says how the run ends if it has no calls.
    async fn accept(
        &mut self,
        response: model::Response,
        binding: u64,
        processors: &mut [Box<dyn Processing>],
    ) -> Flow<Option<Ending>> {
        let answer = response.text();
        let model::Response { mut blocks, stop, usage } = response;
        for block in &mut blocks {
            if let Block::Call(call) = block
                && limits::is_too_deep(&call.input)
            {
                call.input = call.input.to_string().into();
            }
        }
        let calls: Vec<_> = blocks.iter().filter_map(Block::as_call).collect();
        for processor in processors.iter_mut() {
            let verdict = if calls.is_empty() { processor.on_result(&answer) } else { processor.on_calls(&calls) };
            let verdict =
                Self::unless_signalled(self.signalled(), tokio::time::timeout(PROCESSOR_TIME, verdict)).await?;
            verdict.map_err(|_| self.interrupted(format!("a processor took more than {PROCESSOR_TIME:?}"), None))??;
        }
        let ending = calls.is_empty().then_some(Ending::Answered(match stop {
            Stop::Length => Some(notice::CUT_OFF),
            Stop::Refusal => Some(notice::DECLINED),
            Stop::Complete => answer.trim().is_empty().then_some(notice::NO_ANSWER),
        }));

        let processors = processors.iter().map(|processor| processor.save()).collect::<Result<_, _>>();
        let processors = processors.map_err(|error| Halt::fail(format!("a processor's state is not JSON: {error}")))?;
        let earlier_calls = self.claim.journal().calls_of(&self.claim.run.id).count();
        self.claim.stage(Event::Response(Response {
            blocks,
            earlier_calls,
            usage,
            binding,
            edition: self.edition,
            processors,
        }));
        Ok(ending.or_else(|| self.looping().map(Ending::Failed)))
    }

    /// A model is stuck when it makes one call again and again with nothing new in between.
    fn looping(&self) -> Option<String> {
        let (journal, limit) = (self.claim.journal(), self.claim.engine().0.limits.repeats);
        let (mut distinct, mut counts) = (HashSet::new(), HashMap::new());
        for entry in journal.calls_of(&self.claim.run.id) {
            let call = (&entry.call.name, &entry.call.input);
            if distinct.insert(call) {
                counts.clear();
            }
            let count = counts.entry(call).or_insert(0);
            *count += 1;
            if *count > limit {
                return Some(format!(
                    "the model repeated the same {:?} call more than {limit} times, so it was stopped",
                    call.0
                ));
            }
        }
        None
    }

    pub(super) fn after_error(&mut self, error: ModelError) -> Halt {
        match error {
            ModelError::Refused(message) => Halt::fail(message),
            ModelError::Overflow(message) => {
                Halt::fail(format!("the request does not fit the model's window, even when summarized: {message}"))
            }
            ModelError::Busy { message, retry_after } | ModelError::Interrupted { message, retry_after }
                if retry_after > Some(LONGEST_DEFERRAL) =>
            {
                Halt::fail(format!("the provider asks for a wait of more than 15 minutes: {message}"))
            }
            ModelError::Interrupted { message, retry_after } => self.interrupted(message, retry_after),
            ModelError::Busy { message, retry_after } => {
                let deferrals =
                    self.claim.since_last_response().filter(|event| matches!(event, Event::Deferred(_))).count() as u32;
                if deferrals + 1 >= DEFERRALS {
                    return Halt::fail(format!("the model was unavailable {DEFERRALS} times in a row: {message}"));
                }
                self.claim.stage(Event::Deferred(message));
                let delay = retry_after.unwrap_or_else(|| limits::backoff(deferrals + 1));
                Halt::HandBack(HandBack { delay, ..HandBack::default() })
            }
        }
    }
}

impl From<Tripwire> for Halt {
    fn from(Tripwire(reason): Tripwire) -> Self {
        Self::End(Ending::Tripped(reason))
    }
}
