//! What counts as a word, in text that is indexed and in what someone types.

/// Bytes of a word that count.
const LONGEST: usize = 32;

/// The distinct words of `lowercase`. Scripts that use no spaces give each letter with the one after it, so that any
/// stretch of them can be found.
pub(super) fn split(lowercase: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut rest in lowercase.split(|it: char| !it.is_alphanumeric()) {
        while let Some(first) = rest.chars().next() {
            let (end, next) = if is_unspaced(first) {
                let second = rest.chars().nth(1).filter(|&it| is_unspaced(it));
                (first.len_utf8() + second.map_or(0, char::len_utf8), first.len_utf8())
            } else {
                let end = rest.find(is_unspaced).unwrap_or(rest.len());
                (rest.floor_char_boundary(end.min(LONGEST)), end)
            };
            words.push(&rest[..end]);
            rest = &rest[next..];
        }
    }
    words.sort_unstable();
    words.dedup();
    words
}

/// Thai, Lao, Burmese, Khmer, Japanese and Chinese.
fn is_unspaced(letter: char) -> bool {
    matches!(letter as u32, 0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3000..=0x9FFF | 0xF900..=0xFAFF | 0x20000..)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn text_splits_at_signs_and_between_scripts() {
        assert_eq!(split("100% über_sure, sure?"), ["100", "sure", "über"]);
        assert_eq!(split("q3の東京office"), ["office", "q3", "の東", "京", "東京"]);
        assert_eq!(split(&format!("a{}", "é".repeat(40))), [format!("a{}", "é".repeat(15))]);
    }

    #[test]
    fn whatever_starts_at_a_word_is_found() {
        let (letters, mut random) = (['a', 'é', '7', '東', 'の', ' ', '-'], fastrand::Rng::with_seed(1));
        for _ in 0..2_000 {
            let mut text = |length| (0..length).map(|_| random.choice(letters).unwrap()).collect::<String>();
            let (before, typed, after) = (text(5), text(6), text(40));
            let whole = format!("{before} {typed}{after}");
            let indexed = split(&whole);
            assert!(
                split(&typed).iter().all(|word| indexed.iter().any(|it| it.starts_with(word))),
                "{typed} in {whole}"
            );
        }
    }
}
