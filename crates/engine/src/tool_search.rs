//! An agent with many tools is offered a few, and `tool-search` for the rest.
//!
//! The few are a function of the history alone, so a resumed run is offered the same ones.

use std::{collections::HashSet, sync::LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_model::{Block, Message, Part, Tool};

use crate::{Action, Context, Keywords, Result, app::Toolset, text};

/// More tools than this, or more bytes of them, are too many to offer.
const TOOLS: usize = 32;
const BYTES: usize = 48_000;
/// Tools that one message, or one search, adds.
const MATCHES: usize = 5;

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
