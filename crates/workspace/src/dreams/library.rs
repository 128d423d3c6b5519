//! What a person's agents already know, and what was proposed before.

use std::collections::BTreeSet;

use serde::Deserialize;
use switchboard_engine::Result;
use switchboard_store::{Store, sql};

use super::proposals::ProposalStatus;
use crate::resources::{Place, Scope, path::Kind, versions};

/// The newest proposals that a lesson is compared with.
const EARLIER: u32 = 500;
const FILLERS: &[&str] = &["a", "an", "the", "to", "of", "in", "is", "are", "be", "please", "always", "should"];
const NEGATIONS: &[&str] = &["no", "not", "never", "dont", "doesnt", "avoid", "stop", "without"];

pub(super) struct Library {
    /// Memory first, then learnings, then instructions.
    pub(super) notes: Vec<Note>,
    pub(super) earlier: Vec<Earlier>,
}

/// A file that a dream could change.
pub(super) struct Note {
    pub(super) scope: Scope,
    pub(super) holder: String,
    /// The apps, among those that were asked about, that receive it.
    apps: Vec<String>,
    pub(super) path: String,
    pub(super) version: i64,
    pub(super) text: String,
}

#[derive(Deserialize)]
pub(super) struct Earlier {
    pub(super) status: ProposalStatus,
    pub(super) lesson: String,
}

/// Whether a dream may propose a change at this path.
pub(super) fn is_target(path: &str) -> bool {
    match Kind::of(path) {
        Kind::McpServer(_) => false,
        Kind::Other => is_memory(path),
        _ => path != super::settings::JOB,
    }
}

pub(super) fn is_memory(path: &str) -> bool {
    path.starts_with("memory/") && path.ends_with(".md")
}

impl Library {
    pub(super) async fn read(store: &Store, person: &str, apps: BTreeSet<&str>) -> Result<Self> {
        let mut notes: Vec<Note> = Vec::new();
        for app in apps {
            let files = versions::in_reach(store, app, Some(person), None).await?;
            for file in files.iter().filter(|file| !file.is_overruled(&files)) {
                let place = Place::new(file.scope, app, person);
                let is_same =
                    |it: &&mut Note| (it.scope, &*it.holder, &it.path) == (place.scope, place.holder, &file.path);
                if let Some(note) = notes.iter_mut().find(is_same) {
                    note.apps.push(app.into());
                } else if is_target(&file.path)
                    && let Some(file) = place.current(store, &file.path).await?
                {
                    let (holder, apps, text) =
                        (place.holder.into(), vec![app.into()], file.content.unwrap_or_default());
                    notes.push(Note { scope: file.scope, holder, apps, path: file.path, version: file.version, text });
                }
            }
        }
        notes.sort_by_key(|note| {
            let kind = Kind::of(&note.path);
            (kind != Kind::Memory, kind != Kind::Learnings, !is_memory(&note.path), kind != Kind::Instructions)
        });
        let query = "SELECT status, lesson FROM dream_proposals WHERE person = $1 AND status <> 'applied'
                     ORDER BY created_at DESC LIMIT $2";
        Ok(Self { notes, earlier: sql!(query, person, EARLIER).all(store).await? })
    }

    /// The file that `app` gets for this path. A new file in a narrower scope would hide it.
    pub(super) fn in_effect(&self, app: &str, path: &str) -> Option<&Note> {
        let is_for_everyone = matches!(Kind::of(path), Kind::Instructions | Kind::Learnings);
        let notes = self.for_app(app).filter(|it| it.path == path);
        notes.filter(|it| !is_for_everyone || it.scope != Scope::Personal).max_by_key(|it| it.scope)
    }

    /// The file that already says all of `lesson`. The lines that it would replace do not count.
    pub(super) fn holder_of(&self, app: &str, lesson: &str, replaced: &str) -> Option<&Note> {
        let says_it = |note: &&Note| match replaced {
            "" => covers(&note.text, lesson),
            _ => covers(&note.text.replacen(replaced, "", 1), lesson),
        };
        self.for_app(app).find(says_it)
    }

    fn for_app(&self, app: &str) -> impl Iterator<Item = &Note> {
        let app = app.to_owned();
        self.notes.iter().filter(move |note| note.apps.contains(&app))
    }
}

/// In lower case, and without apostrophes.
pub(super) fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace(['\'', '’'], "");
    text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// Whether each line of `lesson` is in a line of `known`: its words in the same order, and negated alike. A looser match
/// would take "EUR, not USD" for its opposite, so rewordings are left to the model.
pub(super) fn covers(known: &str, lesson: &str) -> bool {
    let gist = |line: &str| {
        let mut words = words(line);
        words.retain(|word| !FILLERS.contains(&word.as_str()));
        words
    };
    let is_negation = |word: &&String| NEGATIONS.contains(&word.as_str());
    let says = |known: &[String], line: &[String]| {
        let mut rest = known.iter();
        let is_within = line.iter().all(|word| rest.any(|it| it == word));
        let read = &known[..known.len() - rest.len()];
        is_within && read.iter().filter(is_negation).count() == line.iter().filter(is_negation).count()
    };
    let known: Vec<_> = known.lines().map(gist).collect();
    let mut lines = lesson.lines().map(gist).filter(|line| !line.is_empty()).peekable();
    lines.peek().is_some() && lines.all(|line| known.iter().any(|known| says(known, &line)))
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_lesson_is_known_only_if_a_note_says_the_same() {
        let known = "# Notes\r\n- Always report revenue in EUR, not USD.\n- Never mail customers on Sunday";
        for lesson in ["report the revenue in eur", "* Report revenue in EUR, not USD!"] {
            assert!(covers(known, lesson), "{lesson}");
        }
        for lesson in ["Report revenue in USD, not EUR", "Report revenue in USD", "Mail customers on Sunday", "- "] {
            assert!(!covers(known, lesson), "{lesson}");
        }
    }
}
