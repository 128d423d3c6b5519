//! The runs that may hold a lesson. They are found in the ledger, with no model.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, NoInput, Rating, Result, Status, first_id_at, scrub, text};
use switchboard_store::{Json, Store, sql};

use super::{
    library::words,
    recording::{Recording, Run},
    scores::{self, Score},
    settings::DreamSettings,
};
use crate::runs::DAY;

/// The newest runs that are looked at.
const SCANNED: usize = 500;
const PASSAGE_BYTES: usize = 600;
/// Calls, or scores, of one run that are shown.
const DETAILS: usize = 4;
/// Times that a sequence must have succeeded, and the runs that then stand for it.
const HABIT: usize = 3;

/// How a reply that corrects the answer before it begins, or what it holds.
const OPENINGS: &[&str] = &["no", "nope", "not", "wrong", "incorrect", "actually", "dont", "do not", "stop"];
const REPROACHES: &[&str] = &[
    "thats wrong",
    "thats not",
    "is wrong",
    "are wrong",
    "incorrect",
    "not what i",
    "i meant",
    "i said",
    "i told you",
    "i asked for",
    "instead",
    "should be",
    "should have",
    "you forgot",
    "you missed",
    "always",
    "never",
    "please dont",
    "no longer",
];
/// What makes any message a standing wish.
const WISHES: &[&str] = &["from now on", "in future", "in the future", "next time", "remember", "i prefer"];

pub(super) fn action() -> Action {
    Action::read("list-dream-candidates", "Lists your runs that a dream pass would read, and why", list)
}

/// Why a run is a candidate, the strongest reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Signal {
    Correction,
    ThumbsDown,
    Denied,
    Verdict,
    LowScore,
    ToolErrors,
    Failed,
    Sequence,
}

/// Whose words a passage holds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Voice {
    Person,
    /// A comment on a thumbs down, which is private even in a shared thread.
    Feedback,
    Agent,
    Tool,
    Evaluation,
    Server,
}

/// One line that the model reads, and may quote.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Passage {
    pub(super) run_id: String,
    pub(super) label: &'static str,
    pub(super) voice: Voice,
    /// It came from a platform or a tool, or from an agent that had read one.
    pub(super) outside: bool,
    pub(super) text: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Candidate {
    pub(super) run_id: String,
    pub(super) thread_id: String,
    pub(super) app: String,
    pub(super) surface: String,
    title: String,
    status: Status,
    created_at: i64,
    signals: Vec<Signal>,
    pub(super) passages: Vec<Passage>,
    /// The turn to replay: for a correction, the one that it corrects.
    #[serde(skip)]
    pub(super) subject: Recording,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Found {
    /// Those that no proposal cites yet come first, then the strongest, then the newest.
    pub(super) candidates: Vec<Candidate>,
    /// How many runs were looked at.
    pub(super) scanned: usize,
    pub(super) left_out: Vec<String>,
}

async fn list(cx: Context, _: NoInput) -> Result<Found> {
    let person = &cx.requester().id;
    find(cx.store(), person, &DreamSettings::of(cx.store(), person).await?).await
}

pub(super) async fn find(store: &Store, person: &str, settings: &DreamSettings) -> Result<Found> {
    let first = first_id_at(jiff::Timestamp::now().as_millisecond() - i64::from(settings.days) * DAY);
    let (mut runs, mut left_out) = (Run::since(store, person, &first, SCANNED as u32 + 1).await?, Vec::new());
    if runs.len() > SCANNED {
        runs.truncate(SCANNED);
        left_out.push(format!("Runs before your newest {SCANNED}."));
    }
    let mut recordings = Vec::new();
    for run in runs {
        recordings.push(Recording::read(store, run).await?);
        tokio::task::consume_budget().await;
    }

    let patterns = Patterns::of(&recordings, scores::low(store, person, &first).await?);
    let mut candidates = Vec::new();
    for recording in &recordings {
        let is_written = !recording.is_retry && recording.run.surface != crate::jobs::SURFACE;
        let may_correct = is_written && reads_as_correction(&recording.request);
        let corrected = match if may_correct { recording.run.previous(store).await? } else { None } {
            Some(run) => Some(Recording::read(store, run).await?),
            None => None,
        };
        let is_correction = corrected.is_some() || is_written && holds_any(&recording.request, WISHES);
        candidates.extend(patterns.candidate(recording, is_correction, corrected));
    }

    let query = "SELECT DISTINCT e.run_id FROM dream_evidence e JOIN dream_proposals p ON p.id = e.proposal_id
                 WHERE p.person = $1 AND e.run_id >= $2";
    let cited: HashSet<String> = sql!(query, person, first).all(store).await?.into_iter().collect();
    candidates.sort_by_key(|it| (it.passages.iter().any(|line| cited.contains(&line.run_id)), it.signals[0]));
    let most = settings.max_candidates as usize;
    if candidates.len() > most {
        left_out.push(format!("{} of {} candidates: a pass reads {most}.", candidates.len() - most, candidates.len()));
        candidates.truncate(most);
    }
    Ok(Found { candidates, scanned: recordings.len(), left_out })
}

fn reads_as_correction(message: &str) -> bool {
    let spaced = format!("{} ", words(message).join(" "));
    let is_polite = ["no thank", "no problem", "no worries", "not bad"].iter().any(|it| spaced.starts_with(it));
    let opens_so = OPENINGS.iter().any(|it| spaced.strip_prefix(it).is_some_and(|rest| rest.starts_with(' ')));
    opens_so && !is_polite || holds_any(message, REPROACHES) || holds_any(message, WISHES)
}

fn holds_any(message: &str, phrases: &[&str]) -> bool {
    let spaced = format!(" {} ", words(message).join(" "));
    phrases.iter().any(|phrase| spaced.contains(&format!(" {phrase} ")))
}

/// What shows only across runs.
struct Patterns<'a> {
    errors: HashMap<&'a str, usize>,
    /// The runs that made each sequence of calls, the newest first.
    sequences: HashMap<Vec<&'a str>, Vec<&'a str>>,
    low_scores: Vec<Score>,
}

impl<'a> Patterns<'a> {
    fn of(recordings: &'a [Recording], low_scores: Vec<Score>) -> Self {
        let mut patterns = Self { errors: HashMap::new(), sequences: HashMap::new(), low_scores };
        for recording in recordings {
            for call in recording.calls.iter().filter(|call| call.error.is_some()) {
                *patterns.errors.entry(&call.tool).or_default() += 1;
            }
            if let Some(sequence) = recording.sequence() {
                patterns.sequences.entry(sequence).or_default().push(&recording.run.id);
            }
        }
        patterns
    }

    fn candidate(&self, it: &Recording, is_correction: bool, corrected: Option<Recording>) -> Option<Candidate> {
        let run = &it.run;
        let mut found = Vec::new();
        if let Some(Json(feedback)) = run.feedback.as_ref().filter(|it| it.0.rating == Rating::Down) {
            let comment = scrub::text(feedback.comment.as_deref().unwrap_or_default()).into_owned();
            found.push((Signal::ThumbsDown, "Thumbs down", Voice::Feedback, comment));
        }
        for call in it.calls.iter().filter(|call| call.was_denied).take(DETAILS) {
            found.push((Signal::Denied, "Approval denied", Voice::Agent, format!("{} {}", call.tool, call.input)));
        }
        found.extend(it.verdict.clone().map(|reason| (Signal::Verdict, "Stopped by a check", Voice::Server, reason)));
        for Score { name, score, comment, .. } in self.low_scores.iter().filter(|it| it.run_id == run.id).take(DETAILS)
        {
            found.push((Signal::LowScore, "Low score", Voice::Evaluation, format!("{name} {score}. {comment}")));
        }
        let errors = it.calls.iter().filter_map(|call| Some((call, call.error.as_ref()?)));
        for (call, error) in errors.filter(|(call, _)| self.errors[&*call.tool] > 1).take(DETAILS) {
            let text = format!("{} {} -> {error}", call.tool, call.input);
            found.push((Signal::ToolErrors, "Tool error", Voice::Tool, text));
        }
        found.extend(it.failure.clone().map(|error| (Signal::Failed, "Run failed", Voice::Server, error)));
        if let Some((tools, runs)) = it.sequence().and_then(|tools| self.sequences.get_key_value(&tools))
            && runs.get(..HABIT).is_some_and(|newest| newest.contains(&&*run.id))
        {
            let text = format!("{} ({} times)", tools.join(", then "), runs.len());
            found.push((Signal::Sequence, "Calls that keep working", Voice::Server, text));
        }

        let mut signals = Vec::from_iter(is_correction.then_some(Signal::Correction));
        signals.extend(found.iter().map(|(signal, ..)| *signal));
        signals.dedup();
        signals.first()?;
        let mut passages = Vec::new();
        for turn in corrected.iter().chain([it]) {
            passages.push(Passage::of(turn, "Person", Voice::Person, &turn.request));
            passages.extend((!turn.answer.is_empty()).then(|| Passage::of(turn, "Agent", Voice::Agent, &turn.answer)));
        }
        passages.extend(found.iter().map(|(_, label, voice, text)| Passage::of(it, label, *voice, text)));
        Some(Candidate {
            run_id: run.id.clone(),
            thread_id: run.thread_id.clone(),
            app: run.app.clone(),
            surface: run.surface.clone(),
            title: text::one_line(&it.request, 100),
            status: run.status,
            created_at: run.created_at,
            signals,
            passages,
            subject: corrected.unwrap_or_else(|| it.clone()),
        })
    }
}

impl Passage {
    fn of(turn: &Recording, label: &'static str, voice: Voice, words: &str) -> Self {
        let outside = match voice {
            Voice::Feedback | Voice::Evaluation => false,
            Voice::Tool => true,
            Voice::Agent => turn.run.is_outside() || !turn.calls.is_empty(),
            Voice::Person | Voice::Server => turn.run.is_outside(),
        };
        Self { run_id: turn.run.id.clone(), label, voice, outside, text: text::one_line(words, PASSAGE_BYTES) }
    }
}

#[cfg(test)]
mod tests {
    use super::reads_as_correction;

    #[test]
    fn corrections_are_told_from_other_replies() {
        for message in ["No, in euros.", "That’s not it", "DON'T round", "use the EU table instead", "Actually: Q3"] {
            assert!(reads_as_correction(message), "{message}");
        }
        for message in ["Now for March", "No thanks", "Notes for today?", "Nevertheless, good", ""] {
            assert!(!reads_as_correction(message), "{message}");
        }
    }
}
