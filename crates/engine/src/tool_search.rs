//! An agent with many tools is offered a few, and `tool-search` for the rest.
//!
//! The few are a function of the history alone, so a resumed run is offered the same ones.

use std::{collections::HashSet, sync::LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_model::{Block, Message, Part, Tool};

use crate::{Action, Context, Result, text};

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
pub(crate) fn narrow(tools: &[Tool], messages: &[Message]) -> Vec<Tool> {
    let named = |name: &str| tools.iter().find(|tool| tool.name == name);
    let (mut wanted, mut seen) = (Vec::new(), HashSet::from([Action::CALL_AGENT, TOOL_SEARCH.name()]));
    'history: for message in messages.iter().rev() {
        let matches: Vec<_> = match message {
            Message::User(parts) => parts
                .iter()
                .rev()
                .find_map(|part| if let Part::Text(text) = part { Some(best(tools, text)) } else { None })
                .unwrap_or_default(),
            Message::Assistant(blocks) => (blocks.iter().filter_map(Block::as_call))
                .flat_map(|call| match call.input["query"].as_str().filter(|_| call.name == TOOL_SEARCH.name()) {
                    Some(query) => best(tools, query),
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

fn best<'a>(tools: &'a [Tool], query: &str) -> Vec<&'a Tool> {
    let mut found = search_by_keywords(tools, |tool| (&tool.name, &tool.description), query);
    found.truncate(MATCHES);
    found
}

/// The items whose name or description has a word of `query`, the best first. Rare words count most, and so do names.
pub fn search_by_keywords<'a, T>(items: &'a [T], describe: impl Fn(&T) -> (&str, &str), query: &str) -> Vec<&'a T> {
    let described = items.iter().map(&describe).map(|(name, about)| (words(name), words(about)));
    let described: Vec<_> = described.collect();
    let mut scores = vec![0.0; items.len()];
    for word in words(&text::shorten(query, QUERY_BYTES)) {
        let weights =
            described.iter().map(|(name, about)| match (name.binary_search(&word), about.binary_search(&word)) {
                (Ok(_), _) => 2.0 + 1.0 / name.len() as f64,
                (_, Ok(_)) => 1.0,
                _ => 0.0,
            });
        let weights: Vec<_> = weights.collect();
        let holders = weights.iter().filter(|weight| **weight > 0.0).count().max(1);
        let rarity = (1.0 + items.len() as f64 / holders as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
    }
    let mut found: Vec<_> = items.iter().zip(scores).filter(|(_, score)| *score > 0.0).collect();
    found.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    found.into_iter().map(|(item, _)| item).collect()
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
    Ok(best(&app.toolset(&cx.origin).tools, &input.query).into_iter().map(found).collect())
}
