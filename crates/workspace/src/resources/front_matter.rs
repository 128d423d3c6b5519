//! Markdown that opens with YAML between two lines of `---`.

use std::{borrow::Cow, fmt::Display};

use serde::de::DeserializeOwned;
use switchboard_engine::{Error, Result};

/// People leave these unquoted, though YAML would take `*/5 * * * *` for an alias and `Use when: …` for a mapping.
const PROSE_KEYS: [&str; 3] = ["description", "name", "schedule"];

pub(crate) struct Document<'a> {
    /// Everything before the closing line, so that its lines are numbered as the file's are.
    head: &'a str,
    pub(crate) body: &'a str,
}

impl<'a> Document<'a> {
    pub(crate) fn split(text: &'a str) -> Result<Self> {
        let lines =
            text.split_inclusive('\n').scan(0, |end, line| Some((std::mem::replace(end, *end + line.len()), line)));
        let mut lines = lines.enumerate().filter(|(_, (_, line))| !line.trim().is_empty());
        let Some((opening, _)) = lines.next().filter(|(_, (_, line))| line.trim() == "---") else {
            return Ok(Self { head: "", body: text.trim() });
        };
        let closing = lines.find(|(_, (_, line))| line.trim_end() == "---");
        let unclosed = || Error::invalid(format!("line {}: the front matter has no closing ---", opening + 1));
        let (_, (start, line)) = closing.ok_or_else(unclosed)?;
        Ok(Self { head: &text[..start], body: text[start + line.len()..].trim() })
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let yaml = self.head.lines().map(as_yaml).collect::<Vec<_>>().join("\n");
        yaml_serde::from_str(&yaml).map_err(|error| {
            let (line, message) = (error.location().map_or(1, |place| place.line()), error.to_string());
            Error::invalid(format!(
                "line {line}: in the front matter, {}",
                message.split(" at line ").next().unwrap_or_default()
            ))
        })
    }

    /// The file, with `key` set to `value`. It must have front matter.
    pub(crate) fn with(&self, key: &str, value: impl Display) -> String {
        let others: String = self.head.split_inclusive('\n').filter(|line| !sets(line, key)).collect();
        format!("{others}{key}: {value}\n---\n{}\n", self.body)
    }

    /// An error about `key`, with its line.
    pub(crate) fn refuse(&self, key: &str, cause: impl Display) -> Error {
        let line = self.head.lines().position(|line| sets(line, key));
        Error::invalid(format!("line {}: {cause}", line.unwrap_or(0) + 1))
    }
}

fn sets(line: &str, key: &str) -> bool {
    line.split(':').next().is_some_and(|it| it.trim_matches([' ', '"', '\'']) == key)
}

fn as_yaml(line: &str) -> Cow<'_, str> {
    let Some((key, value)) = line.split_once(':').filter(|(key, _)| key.chars().all(|it| it.is_ascii_alphabetic()))
    else {
        return if line.trim() == "---" { "".into() } else { line.trim_end().into() };
    };
    let value = value.trim();
    let curly = value.strip_prefix(['“', '‘']).and_then(|it| it.strip_suffix(['”', '’']));
    let is_misread =
        value.starts_with(['*', '@', '`']) || value.contains(": ") && !value.starts_with(['"', '\'', '[', '{', '#']);
    let prose = (PROSE_KEYS.contains(&key) && is_misread).then(|| value.split(" #").next().unwrap_or_default().trim());
    match curly.or(prose) {
        Some(text) => format!("{key}: '{}'", text.replace('\'', "''")).into(),
        None => format!("{key}: {value}").into(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn read(text: &str) -> Result<BTreeMap<String, String>> {
        Document::split(text)?.read()
    }

    #[test]
    fn values_are_read_as_they_were_meant() {
        for (head, value) in [
            ("schedule: */5 * * * *  # often", "*/5 * * * *"),
            ("schedule:“0 9 * * 1”\u{a0}", "0 9 * * 1"),
            ("description: Use when: it's late", "Use when: it's late"),
            ("description: >-\n  two\n  lines", "two lines"),
            ("name: \"a: b\"\t", "a: b"),
        ] {
            let text = format!("\n--- \n{head}\n---\t\n\nbody\n---\nmore\n");
            assert_eq!(read(&text).unwrap().into_values().collect::<Vec<_>>(), [value]);
            assert_eq!(Document::split(&text).unwrap().body, "body\n---\nmore");
        }
    }

    #[test]
    fn a_refusal_gives_the_line_in_the_file() {
        assert!(read("\n---\na: b\nc: [d]\n---").unwrap_err().to_string().starts_with("line 4: "));
        assert_eq!(read("\n---\na: b\n").unwrap_err().to_string(), "line 2: the front matter has no closing ---");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn the_body_survives_any_front_matter(head in "([a-z*&:'\"“é \\[#]{0,12}\n){0,4}", body in "[a-z:\n-]{0,20}") {
            let text = format!("---\n{head}---\n{body}");
            prop_assert_eq!(Document::split(&text).unwrap().body, body.trim());
            prop_assert!(read(&text).err().is_none_or(|error| error.to_string().starts_with("line ")));
        }
    }
}
