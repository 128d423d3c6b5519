//! Tables for platforms that have none.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::flatten::{OPTIONS, safe_url};

/// Characters in a line of fixed-width text that a chat shows without wrapping.
const WIDTH: usize = 56;

pub(crate) fn has_table(markdown: &str) -> bool {
    markdown.contains('|')
        && Parser::new_ext(markdown, OPTIONS).any(|event| matches!(event, Event::Start(Tag::Table(_))))
}

/// Reads to the end of a table. The first row is its head.
pub(super) fn read<'a>(events: impl Iterator<Item = Event<'a>>) -> Vec<Vec<String>> {
    let (mut rows, mut row, mut cell, mut link) = (Vec::new(), Vec::new(), String::new(), None);
    for event in events {
        match event {
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => cell.push_str(&text),
            Event::Start(Tag::Link { dest_url, .. }) => link = safe_url(&dest_url),
            Event::End(TagEnd::Link) => {
                cell.extend(link.take().filter(|url| *url != cell).map(|url| format!(" ({url})")))
            }
            Event::End(TagEnd::TableCell) => row.push(std::mem::take(&mut cell)),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => rows.push(std::mem::take(&mut row)),
            Event::End(TagEnd::Table) => break,
            _ => {}
        }
    }
    rows
}

/// Aligned columns, if they are narrow enough.
pub(super) fn as_grid(rows: &[Vec<String>]) -> Option<String> {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    if widths.iter().map(|width| width + 2).sum::<usize>() > WIDTH + 2 && rows.len() > 1 {
        return None;
    }
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count());
        row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned()
    };
    let (head, body) = rows.split_first()?;
    Some([head, &rule].into_iter().chain(body).map(line).collect::<Vec<_>>().join("\n"))
}

/// Each row as lines of `heading: value`.
pub(super) fn as_records(rows: &[Vec<String>]) -> impl Iterator<Item = String> {
    rows.iter().skip(1).map(|row| {
        let fields = rows[0].iter().zip(row).filter(|(_, value)| !value.is_empty());
        let field = |(heading, value): (&String, &String)| match heading.as_str() {
            "" => value.clone(),
            _ => format!("{heading}: {value}"),
        };
        fields.map(field).collect::<Vec<_>>().join("\n")
    })
}
