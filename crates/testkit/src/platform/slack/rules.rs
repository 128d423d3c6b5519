//! What Slack demands of a message.

use serde_json::Value;

/// Returns Slack's error code for a message that it would refuse or cut.
pub(super) fn check_message(arguments: &Value) -> Result<(), &'static str> {
    let (text, markdown, blocks) = (&arguments["text"], &arguments["markdown_text"], &arguments["blocks"]);
    if !markdown.is_null() {
        ensure(text.is_null() && blocks.is_null(), "markdown_text_conflict")?;
        return ensure(has_length(markdown, 12_000), "msg_too_long");
    }
    ensure(!blocks.is_null() || text.as_str().is_some_and(|text| !text.is_empty()), "no_text")?;
    ensure(text.is_null() || has_length(text, 4_000), "msg_too_long")?;
    let is_valid =
        blocks.is_null() || blocks.as_array().is_some_and(|all| all.len() <= 50 && all.iter().all(is_valid_block));
    ensure(is_valid, "invalid_blocks")
}

/// What a message would do that its sender cannot have meant.
pub(super) fn side_effect(method: &str, arguments: &Value) -> Option<&'static str> {
    let sections = arguments["blocks"].as_array().into_iter().flatten().map(|block| &block["text"]);
    let texts =
        [&arguments["text"], &arguments["markdown_text"]].into_iter().chain(sections.clone().map(|it| &it["text"]));
    let holds =
        |text: &Value, signs: &[&str]| signs.iter().any(|sign| text.as_str().is_some_and(|it| it.contains(sign)));
    let mut parsed = sections.filter(|text| text["verbatim"] != true).map(|text| &text["text"]);
    if texts.clone().any(|text| holds(text, &["<!", "<@"]))
        || parsed.any(|text| holds(text, &["@here", "@channel", "@everyone"]))
    {
        return Some("it pings someone");
    }
    let unfurls =
        method == "chat.postMessage" && (arguments["unfurl_links"] == true || arguments["unfurl_media"] != false);
    (unfurls && texts.clone().any(|text| holds(text, &["http"]))).then_some("its links unfurl")
}

fn is_valid_block(block: &Value) -> bool {
    let is_button = |button: &Value| {
        button["type"] == "button"
            && button["text"]["type"] == "plain_text"
            && has_length(&button["text"]["text"], 75)
            && has_length(&button["value"], 2_000)
    };
    let has_content = match block["type"].as_str() {
        Some("section") => has_length(&block["text"]["text"], 3_000),
        Some("actions") => {
            block["elements"].as_array().is_some_and(|all| (1..=25).contains(&all.len()) && all.iter().all(is_button))
        }
        _ => false,
    };
    has_content && (block["block_id"].is_null() || has_length(&block["block_id"], 255))
}

fn has_length(text: &Value, limit: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=limit).contains(&text.chars().count()))
}

pub(super) fn ensure(condition: bool, error: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(error) }
}
