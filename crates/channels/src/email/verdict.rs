//! Whether the domain in `From` was proved. Only a DKIM or DMARC pass for that domain counts: SPF vouches for the
//! envelope, which the sender chooses apart from `From`.

/// Reads the receiver's `Authentication-Results`. Much of that header is text that the sender chose, in comments and
/// quotes, so it is parsed and never searched.
pub(super) fn by_results(header: &str, receiver: Option<&str>, domain: &str) -> bool {
    let Some(clauses) = clauses(&header.to_ascii_lowercase()) else { return false };
    if receiver.is_some_and(|id| !clauses[0].first().is_some_and(|word| word.eq_ignore_ascii_case(id))) {
        return false;
    }
    let results = |method: &'static str| {
        clauses.iter().filter_map(move |words| Some((words.first()?.strip_prefix(method)?.strip_prefix('=')?, words)))
    };
    let property =
        |words: &[String], name: &str| words.iter().find_map(|word| word.strip_prefix(name)).map(String::from);
    match results("dmarc").collect::<Vec<_>>()[..] {
        [("pass", words)] if property(words, "header.from=").is_some_and(|from| from == domain) => return true,
        [("fail", _)] | [_, _, ..] => return false,
        _ => {}
    }
    results("dkim").filter(|(result, _)| *result == "pass").any(|(_, words)| {
        let signer = property(words, "header.d=").or_else(|| property(words, "header.i="));
        signer.is_some_and(|signer| is_aligned(&signer, domain))
    })
}

/// Reads SendGrid's `{@example.com : pass}`. That repeats each signature's own words, so one that could pose as a
/// second entry spoils them all.
pub(super) fn by_sendgrid<'a>(field: &str, signatures: impl Iterator<Item = &'a str>, domain: &str) -> bool {
    let mut tags = signatures.flat_map(|signature| signature.split(';')).filter_map(|tag| tag.split_once('='));
    if tags.any(|(name, value)| matches!(name.trim(), "d" | "i") && value.contains([':', ',', '='])) {
        return false;
    }
    let field = field.to_ascii_lowercase();
    let mut entries = field.trim().trim_matches(['{', '}']).split(',').filter_map(|entry| entry.split_once(':'));
    entries.any(|(signer, result)| result.trim() == "pass" && is_aligned(signer.trim(), domain))
}

/// The signer is the domain or a parent of it. A subdomain may be lent to anyone, so only DMARC can vouch for one.
pub(super) fn is_aligned(signer: &str, domain: &str) -> bool {
    let signer = signer.rsplit('@').next().unwrap_or_default();
    signer.contains('.') && domain.strip_suffix(signer).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// The words of each clause, without comments. `None` if a comment or a quote does not end where it should.
fn clauses(header: &str) -> Option<Vec<Vec<String>>> {
    let (mut clauses, mut word) = (vec![Vec::new()], String::new());
    let (mut depth, mut is_quoted, mut characters) = (0_u32, false, header.chars().chain([' ']));
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next().filter(|_| depth == 0).map(|_| '?')),
            // Receivers copy a quoted address into a comment as it is, brackets and all.
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => word.extend((depth == 0).then_some(if character == '=' { '?' } else { character })),
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1)?,
            _ if depth > 0 => {}
            _ if character == ';' || character.is_whitespace() => {
                clauses.last_mut()?.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                clauses.extend((character == ';').then(Vec::new));
            }
            _ => word.push(character),
        }
    }
    (depth == 0 && !is_quoted).then_some(clauses)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn an_aligned_pass_counts() {
        for header in [
            "mx.google.com;\r\n dkim=pass header.i=@corp.test header.s=g header.b=\"a+b=\";\r\n spf=pass (ok) smtp.mailfrom=a@corp.test",
            "amazonses.com; spf=pass (spfCheck: ok) client-ip=192.0.2.1; helo=x; dkim=none; dmarc=pass header.from=Corp.test;",
            "spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=corp.test; dkim=pass (verified) header.d=corp.test;dmarc=none",
        ] {
            assert!(by_results(header, None, "corp.test"), "{header}");
        }
        assert!(by_results("mx; dkim=pass header.d=corp.test", Some("MX"), "eu.corp.test"));
        assert!(by_sendgrid(
            "{@other.test : fail, @corp.test : pass}",
            ["v=1; d=corp.test; b=x="].into_iter(),
            "corp.test"
        ));
    }

    #[test]
    fn nothing_else_does() {
        for header in [
            "",
            "mx; spf=pass smtp.mailfrom=corp.test",
            "mx; dkim=pass header.d=evil.test",
            "mx; dkim=pass header.d=notcorp.test",
            "mx; dkim=pass header.d=orp.test",
            "mx; dkim=pass header.d=blog.corp.test",
            "mx; dkim=pass header.d=evil.test header.i=@corp.test",
            "mx; dkim=pass header.i=corp.test@evil.test",
            "mx; dkim=fail header.d=corp.test; dkim=pass",
            "mx; dmarc=pass header.from=evil.test",
            "mx; dmarc=fail header.from=corp.test; dmarc=pass header.from=corp.test",
            "mx; dkim=pass header.d=corp.test; dmarc=fail header.from=corp.test",
            "mx; (a (b); dkim=pass header.d=corp.test ) spf=fail",
            "mx; spf=pass (domain of \"a); dkim=pass header.d=corp.test (\"@evil.test) smtp.mailfrom=x",
            "mx; dkim=pass header.d=corp.test (",
        ] {
            assert!(!by_results(header, None, "corp.test"), "{header}");
        }
        assert!(!by_results("forged; dkim=pass header.d=corp.test", Some("mx"), "corp.test"));
        assert!(!by_sendgrid("{@evil.test : pass, @corp.test : fail}", std::iter::empty(), "corp.test"));
        assert!(!by_sendgrid("{@corp.test : pass, @x : fail}", ["d=corp.test : pass, @x"].into_iter(), "corp.test"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_address_that_the_receiver_repeats_proves_nothing(
            pieces in prop::collection::vec(prop::sample::select(vec!["(", ")", "\\\"", "\\\\", ";", " ", "; dkim=pass header.d=corp.test "]), 0..12),
        ) {
            let address = format!("\"{}\"@evil.test", pieces.concat());
            let header = format!("mx; spf=pass (domain of {address} allows it) smtp.mailfrom={address}");
            prop_assert!(!by_results(&header, None, "corp.test"));
        }
    }
}
