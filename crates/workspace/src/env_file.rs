//! `.env` files, as people write them. The format has no standard; docs/vault.md gives the rules.

use switchboard_engine::{Error, Result};

const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];

type Entries = Vec<(String, String)>;

/// The names and values in `text`, in order. An error gives the line, and never a value.
pub(crate) fn parse(text: &str) -> Result<Entries> {
    let text = crate::saved_text::normalize(text);
    let (mut rest, mut entries) = (text.trim_start(), Entries::new());
    while !rest.is_empty() {
        let refuse = |cause| {
            let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
            Error::invalid(format!("line {line} {cause}"))
        };
        let after =
            if rest.starts_with('#') { split_line(rest).1 } else { entry(rest, &mut entries).map_err(refuse)? };
        rest = after.trim_start();
    }
    Ok(entries)
}

/// Whether this can name a setting or a secret.
pub(crate) fn is_name(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it))
}

/// Reads one entry, and returns what follows it.
fn entry<'a>(text: &'a str, entries: &mut Entries) -> Result<&'a str, &'static str> {
    let line = split_line(text).0;
    let separator = [line.find('='), line.find(": ")].into_iter().flatten().min().ok_or("is not NAME=value")?;
    let name = match line[..separator].split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export" | "set", name] if is_name(name) => name,
        _ => return Err("is not NAME=value; a name has only letters, digits, and _ . -"),
    };
    let typed = &line[separator + 1..];
    let (value, rest) = match QUOTES.iter().find(|(open, _)| typed.trim_start().starts_with(*open)) {
        Some(&(open, close)) => {
            let (value, after) = quoted(&text[separator + 1..].trim_start()[open.len_utf8()..], close, entries)?;
            let (tail, rest) = split_line(after);
            if !without_comment(tail).is_empty() && !tail.starts_with('#') {
                return Err("has text after its closing quote, or a quote that is not closed");
            }
            (value, rest)
        }
        None => (expand(without_comment(typed), false, entries)?, split_line(text).1),
    };
    entries.push((name.into(), value));
    Ok(rest)
}

fn quoted<'a>(text: &'a str, close: char, earlier: &Entries) -> Result<(String, &'a str), &'static str> {
    let mut is_escaped = false;
    let ends = |it: char| {
        let ends = it == close && !is_escaped;
        is_escaped = close == '"' && it == '\\' && !is_escaped;
        ends
    };
    let (inside, after) = text.split_once(ends).ok_or("has a quote that is not closed")?;
    Ok((if close == '"' { expand(inside, true, earlier)? } else { inside.into() }, after))
}

/// Replaces `${NAME}`. Any other dollar sign is itself, since passwords are full of them.
fn expand(text: &str, has_escapes: bool, earlier: &Entries) -> Result<String, &'static str> {
    let (mut value, mut rest) = (String::new(), text.chars());
    while let Some(next) = rest.next() {
        let ahead = rest.as_str();
        let reference = ahead.strip_prefix('{').filter(|_| next == '$').and_then(|inner| inner.split_once('}'));
        if let Some((name, after)) = reference.filter(|(name, _)| is_name(name)) {
            let found = earlier.iter().rfind(|(earlier, _)| earlier == name);
            value +=
                &found.ok_or("uses ${…} with a name that no line above sets; use single quotes to keep it as text")?.1;
            rest = after.chars();
        } else if has_escapes && next == '\\' && ahead.starts_with(['n', 'r', '"', '\\', '$']) {
            value.extend(rest.next().map(|it| match it {
                'n' => '\n',
                'r' => '\r',
                other => other,
            }));
        } else {
            value.push(next);
        }
        if value.len() > 1 << 20 {
            return Err("has a value of more than 1 MB");
        }
    }
    Ok(value)
}

/// A comment starts at a `#` that follows a space.
fn without_comment(text: &str) -> &str {
    let comment = text.match_indices('#').find(|(at, _)| text[..*at].ends_with(char::is_whitespace));
    text[..comment.map_or(text.len(), |(at, _)| at)].trim()
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn values_are_read_as_they_were_meant() {
        for (text, value) in [
            ("\u{feff}# note\r\n\r\n  export A = two words  # why\r\n", "two words"),
            ("A=pa$$w0rd$HOME#1", "pa$$w0rd$HOME#1"),
            ("A=it's=fine==", "it's=fine=="),
            ("A= # later", ""),
            ("A: https://example.test/?a=b", "https://example.test/?a=b"),
            (r"A=C:\new\table", r"C:\new\table"),
            (r#"A="say \"hi\"\n\$5 \d" # note"#, "say \"hi\"\n$5 \\d"),
            (r"A='${B} \n # kept'", r"${B} \n # kept"),
            ("A=“curly”\u{a0}", "curly"),
            ("A=\"one\r\ntwo\"\r", "one\ntwo"),
            ("B=host\nA=https://${B}/x", "https://host/x"),
            (r#"A={"a": "b"}"#, r#"{"a": "b"}"#),
        ] {
            assert_eq!(parse(text).unwrap().pop(), Some(("A".into(), value.into())), "{text}");
        }
    }

    #[test]
    fn a_refusal_gives_the_line_and_no_value() {
        for (bad, cause) in [
            ("hunter2", "is not NAME=value"),
            ("my key=hunter2", "is not NAME=value"),
            ("B=\"hunter2", "not closed"),
            ("B=\"hunter2\nC=\"x\"", "not closed"),
            ("B=a${hunter2}", "single quotes"),
        ] {
            let error = parse(&format!("A='1\n2'\r\n\n{bad}\n")).unwrap_err().to_string();
            assert!(error.starts_with("line 4 ") && error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn any_value_survives_quoting_and_no_text_panics(value in "[a\n\"'\\\\$#{}=: “é]{0,20}") {
            let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
            prop_assert_eq!(&parse(&format!("A=\"{escaped}\"")).unwrap()[0].1, &value);
            let _ = (parse(&value), parse(&format!("A={value}")));
        }
    }
}
