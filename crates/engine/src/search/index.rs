//! Puts a run's words in the index, in the commit that stores them.
//!
//! A term is a mark, which says who may find it, and then a word. So a search reads nobody else's part of the index.

use sha2::{Digest, Sha256};
use switchboard_store::{Tx, sql};

use super::words;
use crate::{
    Audience, Result,
    queue::{NewRun, Run, RunKind},
    text,
};

/// For everyone in the run's thread.
pub(super) const SHARED: &str = "s";
/// For everyone who can list the run.
pub(super) const LISTED: &str = "t";
/// Terms in one row, which keeps it far below PostgreSQL's limit.
const IN_A_ROW: usize = 2_000;
/// The digits at the end of a run's id, by which people refer to it.
pub(super) const SHORT_ID: usize = 8;

/// For the requester. People can share one, so a search also checks whose run it is.
pub(super) fn own_mark(person_id: &str) -> String {
    hex::encode(&Sha256::digest(person_id)[..2])[..3].into()
}

/// A fact about a run, which a list can be narrowed by.
#[derive(Debug, Clone, Copy)]
pub enum Facet<'a> {
    /// The app that was asked, or one that was delegated to.
    App(&'a str),
    /// Where it was asked.
    Surface(&'a str),
    /// The end of its id.
    ShortId(&'a str),
}

impl Facet<'_> {
    pub(super) fn term(self) -> String {
        let (mark, value) = match self {
            Self::App(app) => ('x', app),
            Self::Surface(surface) => ('y', surface),
            Self::ShortId(digits) => ('z', digits),
        };
        format!("{mark}{}", hex::encode(&Sha256::digest(value)[..4]))
    }
}

#[derive(Default)]
struct Terms(Vec<String>);

impl Terms {
    fn words(mut self, marks: &[&str], text: &str) -> Self {
        let text = text.to_lowercase();
        for word in words::split(&text) {
            self.0.extend(marks.iter().map(|mark| [" ", mark, word].concat()));
        }
        self
    }

    fn said(self, requester: &str, audience: Audience, text: &str) -> Self {
        match audience {
            Audience::Private => self.words(&[&own_mark(requester)], text),
            Audience::Shared => self.words(&[&own_mark(requester), SHARED], text),
        }
    }

    fn facets(mut self, facets: &[Facet<'_>]) -> Self {
        self.0.extend(facets.iter().map(|facet| format!(" {}", facet.term())));
        self
    }

    async fn insert(self, tx: &mut Tx, root_id: &str, is_title: bool) -> Result<()> {
        for terms in self.0.chunks(IN_A_ROW) {
            let query = "INSERT INTO words (run_id, is_title, terms) VALUES ($1, $2, $3)";
            sql!(query, root_id, is_title, terms.concat()).execute(tx).await?;
        }
        Ok(())
    }
}

/// A message is its requester's. The name of an action that was called directly is no secret.
pub(crate) async fn request(tx: &mut Tx, run: &NewRun<'_>) -> Result<()> {
    let short_id = &run.id[run.id.len() - SHORT_ID..];
    let terms = Terms::default().facets(&[Facet::App(run.app), Facet::Surface(run.surface), Facet::ShortId(short_id)]);
    let terms = match run.kind {
        RunKind::Call => terms.words(&[LISTED], run.request),
        _ => terms.said(run.requester, run.audience, run.request),
    };
    terms.insert(tx, run.id, false).await
}

pub(crate) async fn delegation(tx: &mut Tx, root_id: &str, app: &str) -> Result<()> {
    Terms::default().facets(&[Facet::App(app)]).insert(tx, root_id, false).await
}

/// What a root's agent said, and why the run failed.
pub(crate) async fn ending(tx: &mut Tx, run: &Run, said: &str, error: Option<&str>) -> Result<()> {
    let error = text::shorten(error.unwrap_or_default(), 1_000);
    let terms = Terms::default().said(&run.requester, run.audience, said).words(&[LISTED], &error);
    terms.insert(tx, &run.id, false).await
}

/// Makes a thread's new title findable, in place of any that it was given before. It goes with the owner's last run.
pub async fn retitle(tx: &mut Tx, thread_id: &str, title: &str) -> Result<()> {
    let query = "DELETE FROM words WHERE is_title AND run_id IN (SELECT id FROM runs WHERE thread_id = $1)";
    sql!(query, thread_id).execute(tx).await?;
    let query = "SELECT r.id, t.owner, t.audience FROM threads t JOIN runs r ON r.thread_id = t.id
                 WHERE t.id = $1 AND r.parent_id IS NULL ORDER BY r.requester = t.owner DESC, r.position DESC LIMIT 1";
    let Some((run_id, owner, audience)) = sql!(query, thread_id).optional::<(String, String, _)>(&mut *tx).await?
    else {
        return Ok(());
    };
    Terms::default().said(&owner, audience, title).insert(tx, &run_id, true).await
}
