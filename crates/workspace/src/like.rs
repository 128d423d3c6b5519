//! What someone types into a search box, as SQL takes it.

/// A pattern for `LIKE … ESCAPE '\'` that finds the words in their order. `None` if there are none.
pub(crate) fn pattern(typed: Option<&str>) -> Option<String> {
    let escaped = typed?.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    let words: Vec<_> = escaped.split_whitespace().collect();
    (!words.is_empty()).then(|| format!("%{}%", words.join("%")))
}
