//! Markdown as plain text and marks. Blocks become lines; HTML stays text, and an image becomes a link.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{Document, Mark, table};

/// Bytes in a link's address. A longer one would leave no room in a message, so it is shown as text.
const URL_BYTES: usize = 700;
/// Levels of lists and quotes that are shown.
const DEPTH: usize = 8;

pub(super) const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

#[derive(Default)]
struct Flattener {
    document: Document,
    /// For each inline tag that is open: the index of its mark, and text to add after it.
    open: Vec<(Option<usize>, String)>,
    /// What begins a line, for each quote and item that is open.
    margins: Vec<&'static str>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// Line breaks that are due before more text.
    gap: usize,
    /// An item's bullet was the last thing written.
    is_after_bullet: bool,
}

pub(super) fn flatten(markdown: &str) -> Document {
    let (mut flattener, mut events) = (Flattener::default(), Parser::new_ext(markdown, OPTIONS));
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => {
                let code = events.by_ref().map_while(|it| if let Event::Text(code) = it { Some(code) } else { None });
                flattener.code_block(&code.map(|code| code.into_string()).collect::<String>());
            }
            Event::Start(Tag::Table(_)) => flattener.table(&table::read(&mut events)),
            event => flattener.push(event),
        }
    }
    let mut document = flattener.document;
    document.marks.retain(|(range, _)| !range.is_empty());
    if document.text.trim().is_empty() {
        return Document { text: markdown.trim().into(), marks: Vec::new() };
    }
    document
}

/// The address, if following it can only open a page or a mail.
pub(super) fn safe_url(address: &str) -> Option<String> {
    let url = url::Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"))?;
    let encode = |it: char| if "<>|\"` ".contains(it) { format!("%{:02X}", it as u8) } else { it.into() };
    Some(url.as_str().chars().map(encode).collect())
}

impl Flattener {
    fn push(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Code(code) => self.marked(Mark::Code, &code),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            // Most dialects end a mark at the end of a line.
            Event::SoftBreak | Event::HardBreak if !self.open.is_empty() => self.write(" "),
            Event::SoftBreak | Event::HardBreak => self.gap = 1,
            Event::TaskListMarker(is_done) => self.write(if is_done { "☑ " } else { "☐ " }),
            Event::Rule => {
                self.part(2);
                self.write("———");
                self.part(2);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.part(2),
            Tag::Heading { .. } => {
                self.part(2);
                self.open(Mark::Bold);
            }
            Tag::BlockQuote(_) => {
                self.part(2);
                self.margins.push("> ");
            }
            Tag::List(first) => {
                self.part(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push(first);
            }
            Tag::Item => {
                self.is_after_bullet = false;
                self.part(1);
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                self.write(&number.map_or("• ".into(), |number| format!("{number}. ")));
                self.margins.push("    ");
                self.is_after_bullet = true;
            }
            Tag::Strong => self.open(Mark::Bold),
            Tag::Emphasis => self.open(Mark::Italic),
            Tag::Strikethrough => self.open(Mark::Strike),
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => self.open.push(Default::default()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => match safe_url(&dest_url) {
                Some(url) if url.len() <= URL_BYTES => self.open(Mark::Link(url)),
                Some(url) => self.open.push((None, format!(" ({url})"))),
                None => self.open.push(Default::default()),
            },
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image => self.close(),
            TagEnd::Heading(_) => {
                self.close();
                self.part(2);
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => drop(self.margins.pop()),
            TagEnd::List(_) => drop(self.lists.pop()),
            _ => {}
        }
    }

    /// A mark inside one of its own sort adds nothing.
    fn open(&mut self, mark: Mark) {
        self.begin_line();
        let Document { text, marks } = &mut self.document;
        let sort = std::mem::discriminant(&mark);
        if self.open.iter().filter_map(|(index, _)| *index).any(|index| std::mem::discriminant(&marks[index].1) == sort)
        {
            return self.open.push(Default::default());
        }
        self.open.push((Some(marks.len()), String::new()));
        marks.push((text.len()..text.len(), mark));
    }

    fn close(&mut self) {
        let (index, suffix) = self.open.pop().unwrap_or_default();
        let Document { text, marks } = &mut self.document;
        if let Some((range, mark)) = index.map(|index| &mut marks[index]) {
            if let (Mark::Link(url), true) = (mark, range.start == text.len()) {
                text.push_str(url);
            }
            range.end = text.len();
        }
        text.push_str(&suffix);
    }

    fn marked(&mut self, mark: Mark, text: &str) {
        self.open(mark);
        self.document.text.push_str(text);
        self.close();
    }

    /// Code starts at the edge, wherever it is nested.
    fn code_block(&mut self, code: &str) {
        let margins = std::mem::take(&mut self.margins);
        self.gap = 2;
        self.marked(Mark::CodeBlock, code.trim_end());
        (self.margins, self.gap) = (margins, 2);
    }

    fn table(&mut self, rows: &[Vec<String>]) {
        if let Some(grid) = table::as_grid(rows) {
            return self.code_block(&grid);
        }
        for record in table::as_records(rows) {
            self.part(2);
            self.write(&record);
        }
        self.part(2);
    }

    fn part(&mut self, lines: usize) {
        if !self.is_after_bullet {
            self.gap = self.gap.max(lines);
        }
    }

    fn write(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            self.gap = self.gap.max(index.min(1));
            if !line.is_empty() {
                self.begin_line();
                self.document.text.push_str(line);
            }
        }
    }

    fn begin_line(&mut self) {
        let (text, gap) = (&mut self.document.text, std::mem::take(&mut self.gap));
        self.is_after_bullet = false;
        if gap > 0 {
            text.push_str(&"\n".repeat(if text.is_empty() { 0 } else { gap }));
            text.extend(self.margins.iter().take(DEPTH).copied());
        }
    }
}
