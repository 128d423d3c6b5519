//! Long threads: the older messages give way to a summary, which begins a new segment of history.

use futures::TryStreamExt;
use switchboard_model::{Block, Chunk, Message, Model, ModelError, Part, Request, Usage};
use switchboard_store::{Name, sql};

use super::{Flow, Worker};
use crate::{ledger::Event, prompt, queue::RunKind, text};

/// The fewest bytes worth summarizing in one request.
const SMALLEST_PIECE: usize = 2_000;

impl Worker<'_> {
    /// Once before the window is full, and once more, keeping nothing, if the provider still says that it is.
    pub(super) fn can_compact(&self, has_overflowed: bool) -> bool {
        let compactions =
            self.claim.since_last_response().filter(|event| matches!(event, Event::Compacted { .. })).count();
        let history = self.history();
        let is_only_the_request = history.messages.len() == 1 && history.run_of(0) == Some(&self.claim.run.id);
        !is_only_the_request && compactions <= usize::from(has_overflowed)
    }

    /// The open request always stays word for word, so one that is too long fails and is never answered in part.
    pub(super) async fn compact(&mut self, model: &dyn Model, has_overflowed: bool) -> Flow {
        let (window, run) = (model.context_window(), &self.claim.run);
        let history = self.history();
        let cut = history.tail_within(if has_overflowed { 0 } else { window / 4 });
        let (older, keep) = (render(&history.messages[..cut]), history.messages.len() - cut);
        let first_kept_run = history.run_of(cut).unwrap_or(&run.id).to_owned();
        let request = self.claim.own_events().find_map(|event| match event {
            Event::Input(input) if first_kept_run == run.id => Some(input.message.clone()),
            _ => None,
        });

        let (summary, usage) = match Self::unless_signalled(self.signalled(), summarize(model, &older)).await? {
            Ok(summarized) => summarized,
            Err(error) => return Err(self.after_error(error)),
        };
        self.claim.stage(Event::Compacted { summary: prompt::summary(&summary, request.as_deref()), keep, usage });
        self.begin_segment(&first_kept_run).await?;
        // The next prompt must be the one that a later attempt would fold.
        self.conversation = None;
        Ok(())
    }

    /// A private summary in a shared thread moves nothing, since the others will never see it.
    async fn begin_segment(&mut self, first_run: &str) -> crate::Result<()> {
        let mut tx = self.claim.engine().store().begin().await?;
        if self.claim.run.kind == RunKind::Turn {
            let query = "UPDATE threads SET segment_start = (SELECT position FROM runs WHERE id = $2)
                         WHERE id = $1 AND segment_start < (SELECT position FROM runs WHERE id = $2) AND audience = $3";
            sql!(query, self.claim.run.thread_id, first_run, Name(self.claim.run.audience)).execute(&mut tx).await?;
        }
        self.claim.write(&mut tx).await?;
        self.claim.commit(tx).await
    }
}

/// Reads `text` in pieces that fit the window, carrying the summary from each to the next.
async fn summarize(model: &dyn Model, mut text: &str) -> Result<(String, Usage), ModelError> {
    let mut piece_bytes = (model.context_window() as usize * 3 / 2).max(SMALLEST_PIECE);
    let (mut summary, mut total) = (String::new(), Usage::default());
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(piece_bytes));
        let so_far = (!summary.is_empty()).then(|| text::prompt_block("summary", &summary));
        let parts = so_far.into_iter().chain([text::prompt_block("conversation", piece)]).map(Part::Text);
        let messages = [Message::User(parts.collect())];
        let chunks = model.respond(Request { system: prompt::SUMMARIZE, tools: &[], messages: &messages });
        let response =
            chunks.try_fold(None, async |_, chunk| Ok(if let Chunk::Done(it) = chunk { Some(it) } else { None }));
        match response.await {
            Ok(Some(response)) if !response.text().trim().is_empty() => {
                summary = text::shorten(response.text().trim(), piece_bytes / 3).into_owned();
                total.input += response.usage.input;
                total.cached += response.usage.cached;
                total.output += response.usage.output;
                text = rest;
            }
            Ok(_) => {
                return Err(ModelError::Interrupted { message: "the model gave no summary".into(), retry_after: None });
            }
            Err(ModelError::Overflow(_)) if piece.len() > SMALLEST_PIECE => piece_bytes = piece.len() / 2,
            Err(error) => return Err(error),
        }
    }
    Ok((summary, total))
}

fn render(messages: &[Message]) -> String {
    let part = |part: &Part| match part {
        Part::Text(text) => format!("Person: {text}\n"),
        Part::File { name, .. } => format!("Person attached {name}\n"),
        Part::Result { name, content, .. } => format!("Result of {name}: {content}\n"),
    };
    let block = |block: &Block| match block {
        Block::Text { text, .. } => format!("Assistant: {text}\n"),
        Block::Call(call) => format!("Assistant called {} with {}\n", call.name, call.input),
        Block::Reasoning(_) => String::new(),
    };
    let render = |message: &Message| match message {
        Message::User(parts) => parts.iter().map(part).collect::<String>(),
        Message::Assistant(blocks) => blocks.iter().map(block).collect(),
    };
    messages.iter().map(render).collect()
}
