//! Turns Markdown into a chat platform's dialect, in pieces that fit.
//!
//! An answer is first flattened into plain text and the ranges that are marked. Any range of that can be written by
//! itself, so a piece never ends inside a tag or an escape, and a mark that is cut opens again in the next piece.

mod flatten;
mod html;
mod table;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use html::to_html;
pub(crate) use table::has_table;

/// Keeps two characters from being read as one token, and shows as nothing.
pub(crate) const BREAK: char = '\u{200b}';

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Mark {
    Bold,
    Italic,
    Strike,
    Code,
    CodeBlock,
    /// To a web or mail address, with nothing in it that could end a tag.
    Link(String),
}

/// How a platform writes marks.
pub(crate) struct Dialect {
    /// What goes before and after the marked text.
    pub(crate) wrap: fn(&Mark, &str) -> (String, String),
    /// Writes text so that it stays text. The flag says that it is code.
    pub(crate) escape: fn(&str, bool) -> String,
    /// UTF-16 units in a message, markup included. No platform counts more strictly.
    pub(crate) limit: usize,
}

#[derive(Debug, Default)]
struct Document {
    text: String,
    /// In the order they open. They nest, and none is empty.
    marks: Vec<(Range<usize>, Mark)>,
}

impl Dialect {
    /// The messages that carry `markdown`: at least one, unless it is blank.
    pub(crate) fn render(&self, markdown: &str) -> Vec<String> {
        let document = flatten::flatten(markdown);
        let (text, mut start, mut pieces) = (&document.text, 0, Vec::new());
        while start < text.len() {
            let end = self.cut(&document, start);
            let piece = text[start..end].trim_end();
            if !piece.is_empty() {
                let indent = piece.len() - piece.trim_start_matches('\n').len();
                pieces.push(self.write(&document, start + indent..start + piece.len()));
            }
            start = end;
        }
        pieces
    }

    /// Where the piece that begins at `start` ends: after a paragraph, a line or a word, if one ends in its second half.
    fn cut(&self, document: &Document, start: usize) -> usize {
        let text = &document.text;
        let fits = |end: usize| {
            let inked = start..start + text[start..end].trim_end().len();
            self.write(document, inked).encode_utf16().count() <= self.limit
        };
        // A UTF-16 unit is at most three bytes.
        let (mut low, mut high) = (
            text.ceil_char_boundary(start + 1),
            text.floor_char_boundary(start + self.limit.saturating_mul(3).min(text.len())),
        );
        if high == text.len() && fits(high) {
            return high;
        }
        while low < high {
            let middle = text.ceil_char_boundary(low + (high - low).div_ceil(2));
            if fits(middle) { low = middle } else { high = text.floor_char_boundary(middle - 1) }
        }
        let half = text.ceil_char_boundary(start + (low - start) / 2);
        let after = |gap: &str| text[half..low].rfind(gap).map(|at| half + at + gap.len());
        ["\n\n", "\n", ". ", "。", " "].into_iter().find_map(after).filter(|end| fits(*end)).unwrap_or(low)
    }

    fn write(&self, Document { text, marks }: &Document, range: Range<usize>) -> String {
        let mut writer = Writer { dialect: self, text, at: range.start, open: Vec::new(), output: String::new() };
        let begun = &marks[..marks.partition_point(|(its, _)| its.start < range.end)];
        for (its, mark) in begun.iter().filter(|(its, _)| its.end > range.start) {
            let (start, end) = (its.start.max(range.start), its.end.min(range.end));
            writer.advance(start);
            let (before, after) = (self.wrap)(mark, &text[start..end]);
            writer.output.push_str(&before);
            writer.open.push((end, after, matches!(mark, Mark::Code | Mark::CodeBlock)));
        }
        writer.advance(range.end);
        writer.output
    }
}

struct Writer<'a> {
    dialect: &'a Dialect,
    text: &'a str,
    at: usize,
    /// Where each open mark ends, what closes it, and whether it is code.
    open: Vec<(usize, String, bool)>,
    output: String,
}

impl Writer<'_> {
    fn advance(&mut self, to: usize) {
        while let Some(&(end, ..)) = self.open.last().filter(|(end, ..)| *end <= to) {
            self.copy(end);
            self.output.extend(self.open.pop().map(|(_, after, _)| after));
        }
        self.copy(to);
    }

    fn copy(&mut self, to: usize) {
        let is_code = self.open.last().is_some_and(|(.., is_code)| *is_code);
        self.output.push_str(&(self.dialect.escape)(&self.text[self.at..to], is_code));
        self.at = to;
    }
}

pub(crate) fn escape_html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(crate) fn unescape_html(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// No marks at all. A link is followed by its address.
pub(crate) fn wrap_plainly(mark: &Mark, text: &str) -> (String, String) {
    match mark {
        Mark::Link(url) if url.trim_end_matches('/') != text.trim_end_matches('/') => {
            (String::new(), format!(" ({url})"))
        }
        _ => Default::default(),
    }
}

/// Keeps code from closing a fence of three backticks.
pub(crate) fn unfence(code: &str) -> String {
    code.replace("``", &format!("`{BREAK}`{BREAK}"))
}

/// The marks that Slack and WhatsApp share. Links are left to each.
pub(crate) fn wrap_in_signs(mark: &Mark) -> (String, String) {
    let (before, after) = match mark {
        Mark::Bold => ("*", "*"),
        Mark::Italic => ("_", "_"),
        Mark::Strike => ("~", "~"),
        Mark::Code => ("`", "`"),
        Mark::CodeBlock => ("```\n", "\n```"),
        Mark::Link(_) => ("", ""),
    };
    (before.into(), after.into())
}
