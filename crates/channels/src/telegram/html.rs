//! Telegram's HTML.

use crate::markdown::{self, BREAK, Dialect, Mark};

pub(crate) const DIALECT: Dialect = Dialect { wrap, escape, limit: 4_096 };

fn wrap(mark: &Mark, _: &str) -> (String, String) {
    let tag = match mark {
        Mark::Bold => "b",
        Mark::Italic => "i",
        Mark::Strike => "s",
        Mark::Code => "code",
        Mark::CodeBlock => "pre",
        Mark::Link(url) => return (format!("<a href=\"{}\">", markdown::escape_html(url)), "</a>".into()),
    };
    (format!("<{tag}>"), format!("</{tag}>"))
}

/// Outside code, Telegram makes a mention of any `@name` that begins a word.
fn escape(text: &str, is_code: bool) -> String {
    let (mut escaped, mut is_in_word) = (String::new(), is_code);
    for character in markdown::escape_html(text).chars() {
        escaped.push(character);
        escaped.extend((character == '@' && !is_in_word).then_some(BREAK));
        is_in_word = is_code || character.is_alphanumeric() || character == '/';
    }
    escaped
}

/// The text of what [`DIALECT`] wrote.
pub(super) fn strip(html: &str) -> String {
    let text: String = html.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text)).collect();
    markdown::unescape_html(&text)
}
