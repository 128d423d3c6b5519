//! Keeps known secrets out of results, errors, messages and logs.
//!
//! A secret is secret to the whole process, so there is one list. A value stays on it after it is rotated out.

use std::{borrow::Cow, collections::BTreeMap, ops::Range, sync::Arc};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::*;
use parking_lot::RwLock;
use serde_json::Value;
use url::form_urlencoded;

/// An encoded form that is shorter than this would turn up by chance.
const SHORTEST_ENCODING: usize = 8;
/// The shortest line of a value of several, such as a private key, that is hidden by itself.
const SHORTEST_LINE: usize = 20;

static KNOWN: RwLock<Option<Arc<Scrubber>>> = RwLock::new(None);

struct Scrubber {
    /// Each spelling with its secret's name, in the matcher's order.
    spellings: Vec<(String, Arc<str>)>,
    matcher: AhoCorasick,
    has_numbers: bool,
}

/// From now on, hides each value and its usual encodings behind its name.
pub fn conceal<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) {
    // Readers go on while the matcher is built.
    let known = KNOWN.upgradable_read();
    let mut all: BTreeMap<_, _> = known.iter().flat_map(|it| it.spellings.iter().cloned()).collect();
    let count = all.len();
    for (name, value) in secrets.into_iter().filter(|(_, value)| !value.is_empty()) {
        let name = Arc::<str>::from(name);
        spellings(value).for_each(|spelling| _ = all.entry(spelling).or_insert_with(|| Arc::clone(&name)));
    }
    if all.len() > count {
        let matcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(all.keys());
        let has_numbers = all.keys().any(|spelling| spelling.parse::<f64>().is_ok());
        let matcher = matcher.expect("secrets are limited in number and size");
        let scrubber = Scrubber { spellings: all.into_iter().collect(), matcher, has_numbers };
        *parking_lot::RwLockUpgradableReadGuard::upgrade(known) = Some(Arc::new(scrubber));
    }
}

/// `text`, with `[secret NAME]` in place of each known secret.
pub fn text(text: &str) -> Cow<'_, str> {
    known().map_or(text.into(), |scrubber| scrubber.text(text))
}

/// The same for every string, key and number in `value`.
pub fn json(value: &mut Value) {
    if let Some(scrubber) = known() {
        scrubber.json(value);
    }
}

/// The name of a secret that `text` holds, and the byte at which it starts.
pub fn find(text: &str) -> Option<(Arc<str>, usize)> {
    let scrubber = known()?;
    let found = scrubber.matcher.find(text)?;
    Some((Arc::clone(&scrubber.spellings[found.pattern().as_usize()].1), found.start()))
}

fn known() -> Option<Arc<Scrubber>> {
    KNOWN.read().clone()
}

impl Scrubber {
    /// Most keys, and many values, are shorter than any secret.
    fn is_in(&self, text: &str) -> bool {
        text.len() >= self.matcher.min_pattern_len() && self.matcher.is_match(text)
    }

    fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.is_in(text) {
            return text.into();
        }
        // Matches come in the order of their ends. Those that overlap are hidden as one, so that no part is left.
        let mut spans: Vec<(Range<usize>, &str)> = Vec::new();
        for found in self.matcher.find_overlapping_iter(text) {
            let mut span = found.range();
            while let Some((earlier, _)) = spans.pop_if(|(earlier, _)| earlier.end > span.start) {
                span.start = span.start.min(earlier.start);
            }
            spans.push((span, &self.spellings[found.pattern().as_usize()].1));
        }
        let (mut scrubbed, mut from) = (String::with_capacity(text.len()), 0);
        for (span, name) in spans {
            scrubbed.extend([&text[from..span.start], "[secret ", name, "]"]);
            from = span.end;
        }
        (scrubbed + &text[from..]).into()
    }

    fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.is_in(text) => *text = self.text(text).into_owned(),
            Value::Number(number) if self.has_numbers && self.is_in(&number.to_string()) => {
                *value = self.text(&number.to_string()).into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                if fields.keys().any(|key| self.is_in(key)) {
                    *fields =
                        std::mem::take(fields).into_iter().map(|(key, it)| (self.text(&key).into(), it)).collect();
                }
                fields.values_mut().for_each(|field| self.json(field));
            }
            _ => {}
        }
    }
}

fn spellings(value: &str) -> impl Iterator<Item = String> {
    let quoted = Value::from(value).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    let in_form: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let in_url = in_form.replace('+', "%20");
    let in_html = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    let mut encoded = vec![in_json.replace('/', "\\/"), in_json.into(), in_html];
    // A log line quotes an error, which may itself quote JSON.
    let requoted = [value, in_json].map(|text| format!("{text:?}"));
    encoded.extend(requoted.iter().map(|quoted| quoted[1..quoted.len() - 1].into()));
    encoded.extend([in_url.replace("%7E", "~").replace('*', "%2A"), in_url.replace("%2F", "/"), in_url, in_form]);
    encoded.extend([hex::encode(value), hex::encode_upper(value), BASE64_STANDARD.encode(value)]);
    // Inside longer base64, as in a Basic header, a value starts at any of three offsets and shares its edge digits.
    for offset in 0..3 {
        let shifted = [&[0, 0][..offset], value.as_bytes()].concat();
        let own = &BASE64_STANDARD.encode(&shifted)[(offset * 8).div_ceil(6)..shifted.len() * 8 / 6];
        encoded.extend([own.replace('+', "-").replace('/', "_"), own.into()]);
    }
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE && !line.starts_with("-----"));
    encoded.retain(|spelling| spelling.len() >= SHORTEST_ENCODING);
    encoded.into_iter().chain(lines.chain([value]).map(Into::into))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_hidden_in_its_usual_encodings() {
        conceal([("A", "p@ss/\"w0rd\" é"), ("PIN", "73914268")]);
        for spelling in
            ["p@ss/\"w0rd\" é", r#"p@ss\/\"w0rd\" é"#, "p%40ss%2F%22w0rd%22%20%C3%A9", "cEBzcy8idzByZCIgw6k="]
        {
            assert_eq!(text(&format!("<{spelling}>")), "<[secret A]>");
        }
        let mut value = json!({"73914268": [73914268, 7]});
        json(&mut value);
        assert_eq!(value, json!({"[secret PIN]": ["[secret PIN]", 7]}));
    }

    #[test]
    fn values_that_overlap_leave_no_part() {
        conceal([("B", "first-and-shared"), ("B", "shared-and-second"), ("B", "and-sha")]);
        assert_eq!(text("1 first-and-shared-and-second 2"), "1 [secret B] 2");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn a_value_is_found_anywhere_in_base64(before in ".{0,9}", value in "[!-~]{12,30}", after in ".{0,9}") {
            conceal([("C", value.as_str())]);
            for engine in [BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD] {
                let encoded = engine.encode([&*before, &*value, &*after].concat());
                prop_assert!(text(&encoded).contains("[secret C]"));
            }
        }
    }
}
