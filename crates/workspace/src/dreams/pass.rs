//! A pass is a routine of the engine: gather, draw the lessons, then one step for each replay.

use std::collections::HashSet;

use async_trait::async_trait;
use switchboard_engine::{Error, Person, Result, Routine, Setback, Shift, Step, new_id, scrub, text};
use switchboard_model::{Block, Message, Part, Request, Response, Stop};
use switchboard_store::{Json, Name, Store, Tx, sql};

use super::{
    answer::{self, Item},
    candidates::{self, Candidate},
    library::Library,
    prompt,
    proposals::ProposalStatus,
    replay,
    reports::{Remark, Report, Stage},
    settings::DreamSettings,
    vetting::{Draft, Objection, Vetting},
};
use crate::resources::{Resources, path::Kind};

const PROPOSALS: usize = 10;
/// Lessons of one answer that are looked at.
const LESSONS: usize = 50;
/// Turns that are replayed for one proposal.
const REPLAYS: usize = 3;
const ANSWER_TOKENS: u64 = 20_000;
/// As the engine estimates.
const BYTES_IN_A_TOKEN: usize = 3;

pub(super) struct Pass(pub(super) Resources);

#[async_trait]
impl Routine for Pass {
    fn title(&self) -> &str {
        "Dream pass"
    }

    async fn open(&self, tx: &mut Tx, run_id: &str, requester: &Person) -> Result<()> {
        let settings = Json(DreamSettings::lock(tx, &requester.id).await?);
        let query = "SELECT 1 FROM dreams d JOIN runs r ON r.id = d.id WHERE d.person = $1 AND r.finished_at IS NULL";
        if sql!(query, requester.id).optional::<i64>(&mut *tx).await?.is_some() {
            return Err(Error::conflict("your last dream pass has not ended; wait for it, or stop it"));
        }
        let (stage, report) = (Name(Stage::Gathering), Json(Report::default()));
        let query =
            "INSERT INTO dreams (id, person, settings, stage, report, created_at) VALUES ($1, $2, $3, $4, $5, {now})";
        sql!(query, run_id, requester.id, settings, stage, report).execute(tx).await?;
        Ok(())
    }

    async fn step(&self, shift: &mut Shift) -> Result<Step, Setback> {
        let store = shift.engine.store().clone();
        let query = "SELECT settings, stage, report FROM dreams WHERE id = $1";
        let (Json(settings), stage, Json(mut report)): (Json<DreamSettings>, Stage, Json<Report>) =
            sql!(query, shift.run_id).one(&store).await?;
        let (mut tx, summary, next) = match stage {
            Stage::Gathering => {
                let found = candidates::find(&store, &shift.requester.id, &settings).await?;
                (report.scanned, report.read, report.left_out) =
                    (found.scanned, found.candidates.len(), found.left_out);
                let summary = format!("Runs looked at: {}. Candidates: {}.", report.scanned, report.read);
                (store.begin().await?, summary, if report.read == 0 { Stage::Finished } else { Stage::Drawing })
            }
            Stage::Drawing => {
                let (tx, proposed) = draw(shift, &settings, &mut report).await?;
                let (skipped, dropped) = (report.skipped.len(), report.dropped.len());
                (tx, format!("Lessons: {proposed} proposed, {skipped} skipped, {dropped} dropped."), Stage::Replaying)
            }
            Stage::Replaying | Stage::Finished => match replay::next(&self.0, shift, &settings).await? {
                Some((tx, path)) => (tx, format!("Tried the change to {path} on a past turn."), Stage::Replaying),
                None => (store.begin().await?, "The report is ready. Nothing was changed.".into(), Stage::Finished),
            },
        };
        let (stage, report) = (Name(next), Json(report));
        let query = "UPDATE dreams SET stage = $2, report = $3 WHERE id = $1";
        sql!(query, shift.run_id, stage, report).execute(&mut tx).await?;
        Ok(Step { tx, summary, is_last: next == Stage::Finished })
    }
}

/// Asks the model once, and saves the lessons that stand. Half of the budget is kept for its answer and the replays.
async fn draw(shift: &mut Shift, settings: &DreamSettings, report: &mut Report) -> Result<(Tx, usize), Setback> {
    let (store, person, model) = (shift.engine.store().clone(), shift.requester.id.clone(), shift.model().await?);
    // Found again, so that no text of a thread is kept outside it.
    let found = candidates::find(&store, &person, settings).await?;
    let library = Library::read(&store, &person, found.candidates.iter().map(|it| &*it.app).collect()).await?;
    let budget = u64::from(settings.token_budget);
    let room = (budget.min(model.context_window()) / 2) as usize * BYTES_IN_A_TOKEN;
    let prompt::Briefing { text, cases, left_out } = prompt::compose(&library, found.candidates, room);
    (report.scanned, report.read, report.left_out) = (found.scanned, cases.len(), [found.left_out, left_out].concat());
    if cases.is_empty() {
        return Ok((store.begin().await?, 0));
    }

    let messages = [Message::User(vec![Part::Text(text)])];
    let request = Request { system: prompt::SYSTEM, tools: &[], messages: &messages };
    let response = shift.ask(&*model, request, ANSWER_TOKENS.min(budget / 2)).await?;
    report.model = Some(model.id().into());
    let cited = cited_before(&store, &person, &cases).await?;
    let drafts = sift(&response, &Vetting { person: &person, cases: &cases, library: &library, cited: &cited }, report);

    let mut tx = store.begin().await?;
    for draft in &drafts {
        save(&mut tx, shift, draft).await?;
    }
    Ok((tx, drafts.len()))
}

async fn cited_before(
    store: &Store,
    person: &str,
    cases: &[Candidate],
) -> Result<Vec<(String, String, ProposalStatus)>> {
    let query =
        "SELECT e.run_id, e.quote, p.status FROM dream_evidence e JOIN dream_proposals p ON p.id = e.proposal_id
                 WHERE p.person = $1 AND e.run_id >= $2";
    let first = cases.iter().map(|case| &case.subject.run.id).min();
    Ok(sql!(query, person, first).all(store).await?)
}

/// Every lesson ends as a draft, or as a remark in the report.
fn sift<'a>(response: &Response, vetting: &Vetting<'a>, report: &mut Report) -> Vec<Draft<'a>> {
    let remark = |lesson: &str, cause: &str| Remark {
        lesson: text::one_line(&scrub::text(lesson), 300),
        cause: text::one_line(&scrub::text(cause), 400),
    };
    let calls = response.blocks.iter().filter_map(Block::as_call).take(LESSONS);
    report.dropped.extend(calls.map(|call| remark(&call.name, "The model called a tool. A dream has none.")));
    if response.stop == Stop::Length {
        report.left_out.push("The end of the model's answer, which ran over its limit.".into());
    }
    let (items, mut drafts) = (answer::read(&response.text()), Vec::new());
    if items.len() > LESSONS {
        report.left_out.push(format!("The model's lessons after the first {LESSONS}."));
    }
    for item in items.into_iter().take(LESSONS) {
        match item {
            Item::Known(lesson) => report.skipped.push(remark(&lesson, "The model found it known, or turned down.")),
            Item::Malformed { text, cause } => {
                report.dropped.push(remark(&text, &format!("It is malformed: {cause}.")))
            }
            Item::Lesson(lesson) => match vetting.vet(&lesson, &drafts) {
                Ok(draft) if drafts.len() < PROPOSALS => drafts.push(draft),
                Ok(draft) => {
                    report.dropped.push(remark(&draft.lesson, &format!("A pass proposes {PROPOSALS} changes.")))
                }
                Err(Objection::Skip(cause)) => report.skipped.push(remark(&lesson.gist(), &cause)),
                Err(Objection::Drop(cause)) => report.dropped.push(remark(&lesson.gist(), &cause)),
            },
        }
    }
    drafts
}

async fn save(tx: &mut Tx, shift: &Shift, draft: &Draft<'_>) -> Result<()> {
    let (id, scope) = (new_id(), Name(draft.place.scope));
    let (version, old_text) = draft.target.map_or((0, None), |note| (note.version, Some(&note.text)));
    sql!(
        "INSERT INTO dream_proposals
             (id, dream_id, person, scope, holder, path, version, old_text, new_text, lesson, reason, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, {now})",
        id,
        shift.run_id,
        shift.requester.id,
        scope,
        draft.place.holder,
        draft.path,
        version,
        old_text,
        draft.new_text,
        draft.lesson,
        draft.reason
    )
    .execute(tx)
    .await?;

    let mut replayed = HashSet::new();
    for (quote, position) in draft.quotes.iter().zip(0_i64..) {
        let (passage, turn, voice) = (quote.passage, &quote.case.subject, Name(quote.passage.voice));
        let query = "INSERT INTO dream_evidence (proposal_id, position, run_id, voice, outside, quote)
                     VALUES ($1, $2, $3, $4, $5, $6)";
        sql!(query, id, position, passage.run_id, voice, passage.outside, quote.text).execute(tx).await?;
        // A job is in no prompt, so it changes no answer.
        if Kind::of(&draft.path) != Kind::Job && replayed.len() < REPLAYS && replayed.insert(&turn.run.id) {
            let recorded = turn.failure.as_ref().or(turn.verdict.as_ref()).unwrap_or(&turn.answer);
            let query =
                "INSERT INTO dream_replays (proposal_id, run_id, request, recorded_answer) VALUES ($1, $2, $3, $4)";
            sql!(query, id, turn.run.id, turn.request, recorded).execute(tx).await?;
        }
    }
    Ok(())
}
