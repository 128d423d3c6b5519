//! Text as editors save it.

/// `text` with no byte-order mark, and with `\n` for every line ending.
pub(crate) fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
