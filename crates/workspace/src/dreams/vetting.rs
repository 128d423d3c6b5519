//! Which of the model's lessons become proposals. Nothing that it wrote is taken on trust.

use std::collections::HashSet;

use switchboard_engine::{scrub, text};

use super::{
    answer::{Citation, Lesson},
    candidates::{Candidate, Passage},
    library::{self, Library, Note},
    proposals::ProposalStatus,
};
use crate::{
    resources::{
        Place, Scope, formats,
        path::{self, Kind},
    },
    saved_text,
};

const LESSON_BYTES: usize = 8_000;
const QUOTES: usize = 20;
/// A shorter quotation proves nothing, unless it is all that was said.
const QUOTE_BYTES: usize = 8;

/// A lesson that has passed every check.
pub(super) struct Draft<'a> {
    pub(super) place: Place<'a>,
    pub(super) path: String,
    /// The file as it is, if there is one.
    pub(super) target: Option<&'a Note>,
    /// None, if nothing would be left of the file.
    pub(super) new_text: Option<String>,
    pub(super) lesson: String,
    pub(super) reason: String,
    pub(super) quotes: Vec<Quote<'a>>,
}

pub(super) struct Quote<'a> {
    pub(super) case: &'a Candidate,
    pub(super) passage: &'a Passage,
    /// A slice of the passage, and so never the model's own words.
    pub(super) text: &'a str,
}

pub(super) enum Objection {
    /// It is sound, but not new.
    Skip(String),
    Drop(String),
}

pub(super) struct Vetting<'a> {
    pub(super) person: &'a str,
    pub(super) cases: &'a [Candidate],
    pub(super) library: &'a Library,
    /// The run, the quotation and the status of what earlier proposals cited in these cases.
    pub(super) cited: &'a [(String, String, ProposalStatus)],
}

impl Lesson {
    /// The change in words: what later lessons are compared with.
    pub(super) fn gist(&self) -> String {
        match self.texts() {
            (added, replaced) if added.is_empty() => format!("Remove: {replaced}"),
            (added, _) => added,
        }
    }

    fn texts(&self) -> (String, String) {
        let clean = |text: &Option<String>| saved_text::normalize(text.as_deref().unwrap_or_default()).trim().into();
        (clean(&self.add), clean(&self.replace))
    }
}

impl<'a> Vetting<'a> {
    pub(super) fn vet(&self, lesson: &Lesson, accepted: &[Draft<'_>]) -> Result<Draft<'a>, Objection> {
        let mut path = path::normalize(&lesson.path).map_err(|error| Objection::Drop(format!("{error}.")))?;
        if !library::is_target(&path) {
            return Err(Objection::Drop(format!("A dream may not change {path}.")));
        }
        let quotes = lesson.evidence.iter().take(QUOTES).map(|citation| self.verify(citation));
        let quotes = quotes.collect::<Result<Vec<_>, _>>().map_err(Objection::Drop)?;
        let app = &quotes.first().ok_or_else(|| Objection::Drop("It cites nothing.".into()))?.case.app;
        // A thread belongs to one app, so two apps are two threads.
        let threads: HashSet<_> = quotes.iter().map(|quote| &quote.case.thread_id).collect();
        if Kind::of(&path) == Kind::Instructions && threads.len() < 2 {
            return Err(Objection::Drop("An instruction needs evidence from two threads or two apps.".into()));
        }
        // No turn would read a new file beside the index.
        if library::is_memory(&path) && self.library.in_effect(app, &path).is_none() {
            path = path::MEMORY.into();
        }

        let ((added, replaced), gist) = (lesson.texts(), lesson.gist());
        if let Some(cause) = self.why_not_new(app, (&added, &replaced), &gist, &quotes, accepted) {
            return Err(Objection::Skip(cause));
        }
        let target = self.library.in_effect(app, &path);
        let new_text =
            rewrite(&path, target.map_or("", |note| &note.text), &added, &replaced).map_err(Objection::Drop)?;
        let scope = match (target, Kind::of(&path)) {
            (Some(note), _) => note.scope,
            (None, Kind::Memory | Kind::Job) => Scope::Personal,
            (None, Kind::Learnings) => Scope::Shared,
            (None, _) => Scope::Workspace,
        };
        let reason = text::one_line(&scrub::text(lesson.why.as_deref().unwrap_or_default()), 500);
        let place = Place::new(scope, app, self.person);
        Ok(Draft { place, path, target, new_text, lesson: gist, reason, quotes })
    }

    /// Spacing, ASCII case, marks around the quotation and its line's label do not matter.
    fn verify(&self, Citation { case: number, quote }: &Citation) -> Result<Quote<'a>, String> {
        let case = number.checked_sub(1).and_then(|index| self.cases.get(index));
        let case = case.ok_or_else(|| format!("It cites case {number}, and there is none."))?;
        let wanted = text::one_line(quote, usize::MAX).to_ascii_lowercase();
        let find = |passage: &'a Passage| {
            let labelled = wanted.split_once(": ").filter(|(it, _)| it.starts_with(&passage.label.to_lowercase()));
            let wanted = labelled.map_or(&*wanted, |(_, rest)| rest).trim_matches(['"', '“', '”', '…', '.', ' ']);
            let start = passage.text.to_ascii_lowercase().find(wanted)?;
            let is_enough = wanted.len() >= QUOTE_BYTES.min(passage.text.trim_end_matches('.').len()).max(1);
            is_enough.then(|| Quote { case, passage, text: &passage.text[start..start + wanted.len()] })
        };
        let missing = || format!("Case {number} does not say “{}”, or that is too short.", text::one_line(quote, 200));
        case.passages.iter().find_map(find).ok_or_else(missing)
    }

    fn why_not_new(
        &self,
        app: &str,
        (added, replaced): (&str, &str),
        gist: &str,
        quotes: &[Quote<'_>],
        accepted: &[Draft<'_>],
    ) -> Option<String> {
        if let Some(note) = self.library.holder_of(app, added, replaced) {
            return Some(format!("It is already in {}.", note.path));
        }
        if accepted.iter().any(|draft| library::covers(&draft.lesson, gist)) {
            return Some("This pass already proposes it.".into());
        }
        let same_words = self.library.earlier.iter().find(|it| library::covers(&it.lesson, gist)).map(|it| it.status);
        // A rewording gives itself away by resting on nothing new.
        let cited_as = |quote: &Quote<'_>| {
            let mut same_run = self.cited.iter().filter(|(run_id, ..)| *run_id == quote.passage.run_id);
            same_run.find(|(_, text, _)| text.contains(quote.text) || quote.text.contains(text)).map(|it| it.2)
        };
        let same_evidence = || quotes.iter().map(cited_as).collect::<Option<Vec<_>>>()?.pop();
        let fate = match same_words.or_else(same_evidence)? {
            ProposalStatus::Pending => "is waiting for a decision",
            ProposalStatus::Applied => "was applied",
            ProposalStatus::Rejected => "was rejected",
            ProposalStatus::Reverted => "was reverted",
        };
        Some(format!("An earlier proposal with the same words or evidence {fate}."))
    }
}

/// The file's text with the lesson in it.
fn rewrite(path: &str, old: &str, added: &str, replaced: &str) -> Result<Option<String>, String> {
    let is_list = library::is_memory(path) || Kind::of(path) == Kind::Learnings;
    let new = match (added, replaced) {
        ("", "") => return Err("It changes nothing.".into()),
        _ if added.len() > LESSON_BYTES => return Err(format!("A lesson can have {LESSON_BYTES} bytes.")),
        _ if added.contains('\0') || scrub::find(added).is_some() => {
            return Err("It holds a secret's value, or a character that cannot be stored.".into());
        }
        (_, "") => {
            let bullet = if is_list && !added.starts_with(['-', '*', '#']) { "- " } else { "" };
            format!("{}\n{bullet}{added}", old.trim_end())
        }
        _ if old.matches(replaced).count() != 1 => return Err(format!("The text to replace is not once in {path}.")),
        ("", _) if !is_list => return Err("Only memory and learnings can be removed.".into()),
        _ => {
            let (head, tail) = old.split_once(replaced).expect("it was counted");
            let line_start = head.rfind('\n').map_or(0, |at| at + 1);
            let (rest_of_line, below) = tail.split_once('\n').unwrap_or((tail, ""));
            let is_bare = |text: &str| !text.contains(char::is_alphanumeric);
            match added.is_empty() && is_bare(&head[line_start..]) && is_bare(rest_of_line) {
                true => format!("{}{below}", &head[..line_start]),
                false => format!("{head}{added}{tail}"),
            }
        }
    };
    if new.trim() == old.trim() {
        return Err("It changes nothing.".into());
    }
    let new = Some(format!("{}\n", new.trim())).filter(|new| new != "\n");
    if let Some(new) = &new {
        formats::summarize(Kind::of(path), new).map_err(|error| format!("{path} would be broken: {error}."))?;
    }
    Ok(new)
}
