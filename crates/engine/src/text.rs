//! Small operations on text that came from outside.

use std::borrow::Cow;

use serde_json::Value;

/// At most `bytes` of `text`, with an ellipsis if it was cut.
pub fn shorten(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]).into() }
}

/// The start of `text` on one line, without control characters.
pub fn one_line(text: &str, bytes: usize) -> String {
    let start = shorten(text.trim(), bytes);
    let words = start.split(|it: char| it.is_whitespace() || it.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// A result as a model reads it: a string as itself, and anything else as JSON.
pub fn plain(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// A block of a prompt that `text` cannot close from inside.
pub fn prompt_block(tag: &str, text: &str) -> String {
    let mut pieces = text.split("</");
    let mut block = format!("<{tag}>\n{}", pieces.next().unwrap_or_default());
    for piece in pieces {
        let closes = piece.trim_start().get(..tag.len()).is_some_and(|name| name.eq_ignore_ascii_case(tag));
        block.push_str(if closes { "<\\/" } else { "</" });
        block.push_str(piece);
    }
    block + "\n</" + tag + ">"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(shorten("añb", 2), "a…");
        assert_eq!(one_line(" two\r\n\0lines ", 80), "two lines");
    }

    #[test]
    fn a_block_cannot_be_closed_from_inside() {
        assert_eq!(prompt_block("context", "<b>a</b></ CONTEXT>"), "<context>\n<b>a</b><\\/ CONTEXT>\n</context>");
    }
}
