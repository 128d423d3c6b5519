//! Finding tools by the words of their names and descriptions.

use std::collections::HashMap;

use crate::text;

/// How much of a message is searched for.
const QUERY_BYTES: usize = 1_000;

/// An index of some tools' names and descriptions.
#[derive(Clone)]
pub struct Keywords {
    /// For each word, the place of each tool that has it, and its weight there.
    holders: HashMap<String, Vec<(usize, f64)>>,
    count: usize,
}

impl Keywords {
    /// Takes each tool's name and description.
    pub fn of<'a>(tools: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut index = Self { holders: HashMap::new(), count: 0 };
        for (name, description) in tools {
            let name = words(name);
            let in_name = 2.0 + 1.0 / name.len() as f64;
            let described: Vec<_> = words(description).into_iter().filter(|word| !name.contains(word)).collect();
            for (word, weight) in
                name.into_iter().map(|it| (it, in_name)).chain(described.into_iter().map(|it| (it, 1.0)))
            {
                index.holders.entry(word).or_default().push((index.count, weight));
            }
            index.count += 1;
        }
        index
    }

    /// The offered tools that have a word of `query`, the best first. Rare words count most, and so do names. A tool is
    /// given by its place, counted through all of `sets`.
    pub fn search(sets: &[&Self], is_offered: impl Fn(usize) -> bool, query: &str) -> Vec<usize> {
        let mut scores = vec![0.0; sets.iter().map(|set| set.count).sum()];
        let offered = (0..scores.len()).filter(|&place| is_offered(place)).count();
        for word in words(&text::shorten(query, QUERY_BYTES)) {
            let (mut holders, mut first) = (Vec::new(), 0);
            for set in sets {
                let placed =
                    set.holders.get(&word).into_iter().flatten().map(|(place, weight)| (first + place, weight));
                holders.extend(placed.filter(|(place, _)| is_offered(*place)));
                first += set.count;
            }
            let rarity = (1.0 + offered as f64 / holders.len() as f64).ln();
            holders.into_iter().for_each(|(place, weight)| scores[place] += weight * rarity);
        }
        let mut found: Vec<_> = (0..scores.len()).filter(|&place| scores[place] > 0.0).collect();
        found.sort_by(|&one, &other| scores[other].total_cmp(&scores[one]));
        found
    }
}

/// The distinct words of prose or of a name such as `listInvoices`: in order, in lower case, and without a plural's s.
fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for letter in text.chars() {
        spaced.extend((follows_lower && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        follows_lower = letter.is_lowercase();
    }
    let words = spaced.split(|it: char| !it.is_alphanumeric()).filter(|word| word.len() > 2 && *word != "the");
    let mut words: Vec<String> = words.map(|word| word.strip_suffix('s').unwrap_or(word).into()).collect();
    words.sort();
    words.dedup();
    words
}
