//! `${keys.NAME}`, by which a text asks for a secret.

use switchboard_engine::{Error, Result};

const OPENING: &str = "${keys.";

/// Whether `text` holds one, or the start of one.
pub(crate) fn names_keys(text: &str) -> bool {
    text.contains(OPENING)
}

/// The `NAME` of each.
pub(crate) fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(OPENING).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.trim()))
}

/// `text` with each one filled in. A value stays as it is, even if it looks like one.
pub(crate) fn fill<'a>(text: &str, value_of: impl Fn(&str) -> Result<&'a str>) -> Result<String> {
    let mut pieces = text.split(OPENING);
    let mut filled = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (name, rest) = piece.split_once('}').ok_or_else(|| Error::invalid("${keys.NAME} lacks its closing }"))?;
        filled.extend([value_of(name.trim())?, rest]);
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_not_filled_in_again() {
        let (text, value_of) = ("${keys.A}:${keys. B }", |name: &str| Ok(if name == "A" { "${keys.B}" } else { "b" }));
        assert_eq!(names_in(text).collect::<Vec<_>>(), ["A", "B"]);
        assert_eq!(fill(text, value_of).unwrap(), "${keys.B}:b");
        assert!(fill("${keys.A", value_of).unwrap_err().to_string().contains("closing"));
    }
}
