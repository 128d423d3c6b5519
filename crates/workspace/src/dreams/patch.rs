//! Carries a change over to a file that has moved on since.

/// `current`, changed as `from` was to give `to`. `None` is no file. The outer `None` means that the lines which the
/// change touches are no longer there, or are there twice.
pub(super) fn carry(from: Option<&str>, to: Option<&str>, current: Option<&str>) -> Option<Option<String>> {
    if current == from {
        return Some(to.map(Into::into));
    }
    let [from, to, mut lines] = [from, to, current].map(|text| text.unwrap_or_default().lines().collect::<Vec<_>>());
    let head = from.iter().zip(&to).take_while(|(old, new)| old == new).count();
    let tail = from[head..].iter().rev().zip(to[head..].iter().rev()).take_while(|(old, new)| old == new).count();
    let (removed, added) = (&from[head..from.len() - tail], &to[head..to.len() - tail]);
    let start = if removed.is_empty() {
        lines.len()
    } else {
        let mut places = lines.windows(removed.len()).enumerate().filter(|(_, window)| *window == removed);
        places.next().filter(|_| places.next().is_none())?.0
    };
    lines.splice(start..start + removed.len(), added.iter().copied());
    Some((!lines.is_empty()).then(|| lines.join("\n") + "\n"))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::carry;

    #[test]
    fn a_change_to_lines_that_are_gone_is_not_carried() {
        assert_eq!(carry(Some("a\nb\n"), Some("a\nc\n"), Some("z\nb\n")), Some(Some("z\nc\n".into())));
        assert_eq!(carry(Some("a\nb\n"), Some("a\nc\n"), Some("a\nB\n")), None);
        assert_eq!(carry(Some("a\nb\n"), Some("a\n"), Some("b\nb\n")), None);
        assert_eq!(carry(Some("a\n"), None, None), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), ..Default::default() })]

        #[test]
        fn undoing_a_change_keeps_what_was_written_later(old in "([a-c]\n){0,4}", new in "([x-z]\n){1,3}", later in "([m-o]\n){1,3}") {
            let applied = format!("{old}{new}");
            let undone = carry(Some(&applied), Some(&old), Some(&format!("{applied}{later}")));
            prop_assert_eq!(undone, Some(Some(format!("{old}{later}"))));
        }
    }
}
