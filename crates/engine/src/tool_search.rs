//! An agent with many tools is offered a few, and `tool-search` for the rest.
//!
//! The few are a function of the history alone, so a resumed run is offered the same ones.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_model::{Block, Message, Part, Tool};

use crate::{Action, Context, Result, app::Toolset, text};

/// More tools than this, or more bytes of them, are too many to offer.
const TOOLS: usize = 32;
const BYTES: usize = 48_000;
/// Tools that one message, or one search, adds.
const MATCHES: usize = 5;
/// How much of a message is searched for.
const QUERY_BYTES: usize = 1_000;

pub(crate) static TOOL_SEARCH: LazyLock<Action> = LazyLock::new(|| {
    Action::read("tool-search", "Finds more tools by keywords. Those it returns can then be called", tool_search)
});

pub(crate) fn are_many(tools: usize, bytes: usize) -> bool {
    tools > TOOLS || bytes > BYTES && tools > MATCHES
}

/// `call-agent`, `tool-search`, and the latest tools that the conversation has spoken of, searched for or called.
pub(crate) fn narrow(toolset: &Toolset, messages: &[Message]) -> Vec<Tool> {
    let tools = &toolset.tools;
    let named = |name: &str| tools.binary_search_by_key(&name, |tool| &tool.name).ok().map(|place| &tools[place]);
    let (mut wanted, mut seen) = (Vec::new(), HashSet::from([Action::CALL_AGENT, TOOL_SEARCH.name()]));
    'history: for message in messages.iter().rev() {
        let matches: Vec<_> = match message {
            Message::User(parts) => parts
                .iter()
                .rev()
                .find_map(|part| if let Part::Text(text) = part { Some(best(toolset, text)) } else { None })
                .unwrap_or_default(),
            Message::Assistant(blocks) => (blocks.iter().filter_map(Block::as_call))
                .flat_map(|call| match call.input["query"].as_str().filter(|_| call.name == TOOL_SEARCH.name()) {
                    Some(query) => best(toolset, query),
                    None => named(&call.name).into_iter().collect(),
                })
                .collect(),
        };
        for tool in matches.into_iter().filter(|tool| seen.insert(&tool.name)) {
            wanted.push(tool);
            if wanted.len() + 2 == TOOLS {
                break 'history;
            }
        }
    }
    wanted.sort_by_key(|tool| &tool.name);
    named(Action::CALL_AGENT).into_iter().chain(wanted).cloned().chain([TOOL_SEARCH.as_tool()]).collect()
}

fn best<'a>(toolset: &'a Toolset, query: &str) -> Vec<&'a Tool> {
    let Toolset { tools, keywords, .. } = toolset;
    let keywords = keywords.get_or_init(|| Keywords::of(tools.iter().map(|tool| (&*tool.name, &*tool.description))));
    Keywords::search(&[keywords], |_| true, query).into_iter().take(MATCHES).map(|place| &tools[place]).collect()
}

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

#[derive(Deserialize, JsonSchema)]
struct Search {
    query: String,
}

#[derive(Serialize, JsonSchema)]
struct Found {
    name: String,
    description: String,
}

async fn tool_search(cx: Context, input: Search) -> Result<Vec<Found>> {
    let app = cx.agent.clone().map_or_else(|| cx.engine().app(cx.app()), Ok)?;
    let found = |tool: &Tool| Found { name: tool.name.clone(), description: text::one_line(&tool.description, 200) };
    Ok(best(app.toolset(&cx.origin), &input.query).into_iter().map(found).collect())
}
