//! Markdown as the HTML of a mail. HTML in it stays text, and nothing is loaded from elsewhere.

use pulldown_cmark::{Event, LinkType, Parser, Tag, TagEnd};

use super::flatten::{OPTIONS, safe_url};

pub(crate) fn to_html(markdown: &str) -> String {
    // Whether each open link or image was written as a link.
    let mut links = Vec::new();
    let events = Parser::new_ext(markdown, OPTIONS).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::SoftBreak => Some(Event::HardBreak),
        Event::TaskListMarker(is_done) => Some(Event::Text(if is_done { "☑ " } else { "☐ " }.into())),
        Event::Start(Tag::Link { dest_url, title, id, .. } | Tag::Image { dest_url, title, id, .. }) => {
            let url = safe_url(&dest_url);
            links.push(url.is_some());
            url.map(|url| Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url: url.into(), title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => links.pop()?.then_some(Event::End(TagEnd::Link)),
        event => Some(event),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    // Mail programs drop style sheets.
    html.replace("<table>", "<table border=\"1\" cellpadding=\"6\" style=\"border-collapse:collapse\">")
}
