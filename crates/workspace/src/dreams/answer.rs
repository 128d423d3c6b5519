//! Reads the lessons out of what the model wrote.

use serde::Deserialize;
use serde_json::{Deserializer, Value};
use switchboard_engine::text;

/// As the model wrote it: nothing in it has been checked.
#[derive(Debug, Deserialize)]
pub(super) struct Lesson {
    pub(super) path: String,
    pub(super) add: Option<String>,
    pub(super) replace: Option<String>,
    pub(super) why: Option<String>,
    #[serde(default)]
    pub(super) evidence: Vec<Citation>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Citation {
    pub(super) case: usize,
    pub(super) quote: String,
}

#[derive(Debug)]
pub(super) enum Item {
    Lesson(Lesson),
    /// A lesson that the model found in the notes.
    Known(String),
    Malformed {
        text: String,
        cause: String,
    },
}

/// Takes the first JSON list or object, whatever prose or fence is around it. One bad lesson does not spoil the others.
pub(super) fn read(answer: &str) -> Vec<Item> {
    let malformed = |cause: String| vec![Item::Malformed { text: text::one_line(answer, 300), cause }];
    let fenced = answer.find("```").filter(|fence| !answer[..*fence].contains('{')).map_or(answer, |at| &answer[at..]);
    let Some(start) = fenced.find(['[', '{']) else { return malformed("it holds no JSON".into()) };
    let mut values = Deserializer::from_str(&fenced[start..]).into_iter::<Value>();
    match values.next().expect("the text begins a value") {
        Ok(first) => [first].into_iter().chain(values.map_while(Result::ok)).flat_map(unwrap).map(item).collect(),
        Err(error) => malformed(error.to_string()),
    }
}

fn unwrap(mut value: Value) -> Vec<Value> {
    match value.get_mut("lessons").map(Value::take).unwrap_or(value) {
        Value::Array(items) => items,
        single => vec![single],
    }
}

fn item(value: Value) -> Item {
    if let Some(known) = value["known"].as_str().filter(|known| !known.trim().is_empty()) {
        return Item::Known(known.into());
    }
    match Lesson::deserialize(&value) {
        Ok(lesson) => Item::Lesson(lesson),
        Err(error) => Item::Malformed { text: value.to_string(), cause: error.to_string() },
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const LESSON: &str = r#"{"path": "a", "add": "use ```sql``` [1]", "evidence": [{"case": 1, "quote": "q"}]}"#;

    #[test]
    fn the_list_is_found_however_it_is_wrapped() {
        for answer in [
            format!("[{LESSON}]"),
            LESSON.into(),
            format!("See [case 1]:\n```json\n[{LESSON}]\n```\nDone."),
            format!(r#"{{"lessons": [{LESSON}]}}"#),
        ] {
            assert!(matches!(read(&answer)[..], [Item::Lesson(_)]), "{answer}");
        }
        assert!(read("[]").is_empty());
        let mixed = read(&format!(r#"[7, {{"known": "x"}}, {LESSON}]"#));
        assert!(matches!(mixed[..], [Item::Malformed { .. }, Item::Known(_), Item::Lesson(_)]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), ..Default::default() })]

        #[test]
        fn an_answer_that_is_cut_off_is_reported(cut in 0..LESSON.len(), prose in "[a-zé `\n]{0,12}") {
            let items = read(&format!("{prose}[{}", &LESSON[..cut]));
            let is_reported = matches!(items[..], [Item::Malformed { .. }]);
            prop_assert!(is_reported);
        }
    }
}
