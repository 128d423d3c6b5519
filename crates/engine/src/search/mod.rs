//! Finding threads and runs by the starts of their words, at a cost that does not grow with the history.
//!
//! The rarest term leads: the index gives its mentions, the latest first, and each one's thread or run is then checked
//! for the other words. Only what a person can read counts: not hidden context, nor the results of calls.

pub(crate) mod index;
mod words;

use std::collections::HashMap;

pub use index::{Facet, retitle};
use switchboard_store::{Json, Store, sql};

use crate::{Error, Paging, Person, Result};

/// Mentions that one page looks at. Then it returns a cursor, full or not.
const EXAMINED: u32 = 20_000;
/// The terms that are compared for rarity, the longest first; and the mentions of each that are counted.
const COMPARED: usize = 8;
const SAMPLED: u32 = 64;

/// Whether the row `w` of the run `r` has a word that the reader `$5` may find, under the mark `$6` or `$7`.
macro_rules! has_word {
    ($word:literal) => {
        concat!(
            "(r.requester = $5 AND w.terms LIKE '% ' || $6 || ",
            $word,
            " || '%' OR w.terms LIKE '% ' || $7 || ",
            $word,
            " || '%')"
        )
    };
}

/// Each mention of the terms `$1` and `$2`. With it comes its thread or run, if that has every word of `$8` and no later
/// mention, so that none is found twice.
macro_rules! mentions {
    ($whole:literal, $is_part:literal, $is_later:literal) => {
        concat!(
            "SELECT m.id, CASE WHEN (at.requester = $5 OR hit.terms LIKE '% ' || $2 || '%')
                 AND NOT EXISTS (SELECT 1 FROM runs r JOIN words w ON w.run_id = r.id WHERE ", $is_part, " AND ", $is_later,
            "        AND (r.requester = $5 AND w.terms LIKE '% ' || $1 || '%' OR w.terms LIKE '% ' || $2 || '%'))
                 AND NOT EXISTS (SELECT 1 FROM {list}($8) wanted WHERE NOT EXISTS (
                     SELECT 1 FROM runs r JOIN words w ON w.run_id = r.id WHERE ", $is_part, " AND ", has_word!("wanted.value"), "))
                 THEN ", $whole, " END
             FROM ({word_matches}) m JOIN words hit ON hit.id = m.id JOIN runs at ON at.id = hit.run_id ORDER BY m.id DESC"
        )
    };
}

const IN_THREADS: &str = mentions!(
    "at.thread_id",
    "r.thread_id = at.thread_id",
    "r.position >= at.position AND (r.position > at.position OR w.id > m.id)"
);
const IN_RUNS: &str = mentions!("at.id", "r.id = at.id", "w.id > m.id");

/// What someone is looking for.
pub struct Search<'a> {
    reader: &'a Person,
    query: &'static str,
    /// The reader's own, and the one that they share with others.
    marks: [String; 2],
    words: Vec<String>,
    facets: Vec<String>,
}

impl<'a> Search<'a> {
    /// Threads whose title, messages and answers have every word of `typed` among them.
    pub fn threads(reader: &'a Person, typed: &str) -> Self {
        Self::new(reader, IN_THREADS, index::SHARED, typed)
    }

    /// Runs that have every word in their error or their action's name or, if they are the reader's, in what was said.
    pub fn runs(reader: &'a Person, typed: &str) -> Self {
        Self::new(reader, IN_RUNS, index::LISTED, typed)
    }

    fn new(reader: &'a Person, query: &'static str, common_mark: &str, typed: &str) -> Self {
        let mut words: Vec<String> = words::split(&typed.to_lowercase()).into_iter().map(Into::into).collect();
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        Self { reader, query, marks: [index::own_mark(&reader.id), common_mark.into()], words, facets: Vec::new() }
    }

    /// Lets these lead, if they are rarer than any word. The caller still checks them.
    pub fn led_by<'f>(self, facets: impl IntoIterator<Item = Facet<'f>>) -> Self {
        Self { facets: facets.into_iter().map(Facet::term).collect(), ..self }
    }

    /// Its longest word. With none, and no facet, it finds nothing.
    pub fn longest_word(&self) -> Option<&str> {
        self.words.first().map(String::as_str)
    }

    /// A page of what was found, and the cursor of the next. `load` reads the threads or runs with some ids. It must
    /// leave out those that the reader may not list.
    pub async fn page<T, F: Future<Output = Result<Vec<T>>>>(
        &self,
        store: &Store,
        paging: &Paging,
        load: impl Fn(Json<Vec<String>>) -> F,
        id_of: fn(&T) -> &str,
    ) -> Result<(Vec<T>, Option<String>)> {
        let ([own, common], (mut before, chosen)) = (&self.marks, paging.before()?);
        let words = self.words.iter().take(COMPARED).map(|word| [own, common].map(|mark| format!("{mark}{word}")));
        let leads: Vec<_> = words.chain(self.facets.iter().map(|term| [term.clone(), term.clone()])).collect();
        if leads.is_empty() {
            return Ok((Vec::new(), None));
        }
        let chosen =
            if chosen.is_empty() { rarest(store, &leads).await? } else { chosen.parse().unwrap_or(usize::MAX) };
        let lead = leads
            .get(chosen)
            .ok_or_else(|| Error::invalid("the cursor is of another search; start again without it"))?;

        let (mut found, mut batch, mut examined) = (Vec::new(), paging.rows(), 0);
        let (page_size, cursor) = (paging.rows() as usize - 1, |before: i64| Some(format!("{before}:{chosen}")));
        while examined < EXAMINED {
            let wanted = Json(&self.words);
            let query = sql!(self.query, lead[0], lead[1], before, batch, self.reader.id, own, common, wanted);
            let mentions: Vec<(i64, Option<String>)> = query.slow().all(store).await?;
            let loaded = load(Json(mentions.iter().filter_map(|(_, id)| id.clone()).collect())).await?;
            let mut loaded: HashMap<String, T> = loaded.into_iter().map(|it| (id_of(&it).into(), it)).collect();
            for (mention, id) in &mentions {
                if let Some(it) = id.as_ref().and_then(|id| loaded.remove(id)) {
                    if found.len() == page_size {
                        return Ok((found, cursor(before)));
                    }
                    found.push(it);
                }
                before = *mention;
            }
            if mentions.len() < batch as usize {
                return Ok((found, None));
            }
            examined += batch;
            // Enough for what is missing, at the rate so far.
            batch = ((page_size + 4 - found.len()) as u32 * examined / (found.len() as u32 + 1)).clamp(8, 2_000);
        }
        Ok((found, cursor(before)))
    }
}

/// The one with the fewest mentions; among common ones, that whose mentions lie furthest apart.
async fn rarest(store: &Store, leads: &[[String; 2]]) -> Result<usize> {
    let mut samples = Vec::new();
    for (index, [own, common]) in leads.iter().enumerate().filter(|_| leads.len() > 1) {
        let query = sql!("SELECT COUNT(*), MIN(id) FROM ({word_matches}) m", own, common, i64::MAX, SAMPLED);
        let (count, oldest): (u32, Option<i64>) = query.slow().one(store).await?;
        if count < SAMPLED {
            return Ok(index);
        }
        samples.push((oldest, index));
    }
    Ok(samples.into_iter().min().map_or(0, |(_, index)| index))
}

/// The id of the run that `typed` is the short id of, if it is one. The caller checks who may see it.
pub async fn run_with_short_id(store: &Store, typed: &str) -> Result<Option<String>> {
    if typed.len() != index::SHORT_ID || !typed.bytes().all(|it| it.is_ascii_hexdigit()) {
        return Ok(None);
    }
    let query = "SELECT w.run_id FROM ({word_matches}) m JOIN words w ON w.id = m.id WHERE w.run_id LIKE '%' || $5
                 ORDER BY m.id DESC";
    let term = Facet::ShortId(typed).term();
    Ok(sql!(query, term, term, i64::MAX, SAMPLED, typed).slow().optional(store).await?)
}
