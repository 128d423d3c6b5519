//! Slack's markup.

use crate::markdown::{self, BREAK, Dialect, Mark};

/// The limit is that of a section block.
pub(crate) const DIALECT: Dialect = Dialect {
    wrap: |mark, _| match mark {
        Mark::Link(url) => (format!("<{}|", markdown::escape_html(url)), ">".into()),
        mark => markdown::wrap_in_signs(mark),
    },
    escape: |text, is_code| markdown::escape_html(&if is_code { markdown::unfence(text) } else { text.into() }),
    limit: 3_000,
};

/// A piece of streamed Markdown that cannot mention anyone, whatever piece comes next.
pub(super) fn defuse(markdown: &str) -> String {
    markdown.replace('<', &format!("<{BREAK}")).replace('@', &format!("@{BREAK}"))
}

/// What a person typed, from the way Slack sends it, without mentions of the user `own_id`.
pub(super) fn read(text: &str, own_id: Option<&str>) -> String {
    let mut pieces = text.split('<');
    let mut typed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some((tag, rest)) = piece.split_once('>') else {
            typed.extend(["<", piece]);
            continue;
        };
        let (target, label) = tag.split_once('|').unwrap_or((tag, ""));
        match (target.split_at_checked(1).unwrap_or_default(), label) {
            (("@", user), _) if own_id.map_or(typed.trim().is_empty(), |own_id| user == own_id) => {}
            ((sign @ ("@" | "#"), id), label) => typed.extend([sign, if label.is_empty() { id } else { label }]),
            (("!", name), "") => typed.extend(["@", name]),
            (_, "") => typed.push_str(target),
            // Slack made the link from what was typed.
            ((sign, _), label) if sign == "!" || target.trim_end_matches('/').ends_with(label) => typed.push_str(label),
            (_, label) => typed.extend([label, " (", target, ")"]),
        }
        typed.push_str(rest);
    }
    markdown::unescape_html(typed.trim())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_message_reads_as_it_was_typed() {
        let sent = "<@UBOT> mail <mailto:a@b.co|a@b.co> if x &lt; 3 &amp;amp; ask <@U2> in <#C1|ops>, <https://b.co/?a=1&amp;b|docs>";
        let typed = "mail a@b.co if x < 3 &amp; ask @U2 in #ops, docs (https://b.co/?a=1&b)";
        assert_eq!(super::read(sent, Some("UBOT")), typed);
    }
}
