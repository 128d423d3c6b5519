//! Tells what a mail says from what it quotes.

use crate::platform::Message;

/// How mail programs begin the line above a quotation, and the verb in it.
const OPENINGS: [&str; 6] = ["On ", "Am ", "Le ", "El ", "Il giorno ", "Op "];
const VERBS: [&str; 9] = ["wrote", "schrieb", "écrit", "escribió", "scritto", "escreveu", "schreef", "skrev", "写道"];
/// How Outlook begins the block above one.
const FROM_LABELS: [&str; 6] = ["From:", "Von:", "De :", "De:", "Da:", "Van:"];
const SIGN_OFFS: [&str; 6] = ["thank", "regards", "best", "cheers", "kind regards", "many thanks"];

/// The new text without its signature, and the earlier messages. Answers between quoted lines are kept.
pub(super) fn split(body: &str) -> (String, String) {
    let lines: Vec<_> = body.lines().collect();
    let (mut new, mut quoted) = (Vec::<&str>::new(), Vec::<&str>::new());
    let (mut at, mut is_in_quotation, mut is_in_signature) = (0, false, false);
    while let [line, after @ ..] = &lines[at..] {
        let intro = attribution(&lines[at..]);
        let is_marked =
            lines[at + intro..].iter().find(|it| !it.trim().is_empty()).is_some_and(|it| it.starts_with('>'));
        // With no marks to confirm it, only the usual wording counts, lest a person's own sentence cut their mail short.
        let intro = if is_marked || OPENINGS.iter().any(|it| line.starts_with(it)) { intro } else { 0 };
        if intro > 0 && !is_marked || begins_copy(line, after) {
            quoted.extend(&lines[at..]);
            break;
        }
        is_in_quotation |= intro > 0;
        is_in_signature |= *line == "-- " || is_app_footer(line);
        let taken = &lines[at..at + intro.max(1)];
        if intro > 0 || is_in_quotation && line.starts_with('>') {
            quoted.extend(taken);
        } else if !is_in_signature {
            new.extend(taken);
        }
        at += taken.len();
    }
    // A quotation with no introduction counts if it ends the mail, unless the line above points to it.
    let end = new.iter().rposition(|line| !line.starts_with('>') && !line.trim().is_empty());
    if let Some(end) = end.filter(|end| !new[*end].trim_end().ends_with(':')) {
        quoted.splice(..0, new.drain(end + 1..));
    }
    (bare_answer(new.join("\n").trim()).into(), quoted.join("\n").trim().into())
}

/// How many of the first lines are "On Monday, Ada wrote:", which may be wrapped.
fn attribution(lines: &[&str]) -> usize {
    let is_one = |text: &str| {
        let is_dated = text.starts_with("On ") || text.contains(|it: char| it.is_ascii_digit());
        let names_writer = VERBS.iter().any(|verb| text.contains(verb)) || text.contains('@') && text.contains('<');
        text.len() < 300 && text.trim_end().ends_with([':', '：']) && !text.starts_with('>') && is_dated && names_writer
    };
    match lines {
        [line, ..] if is_one(line) => 1,
        [line, next, ..] if OPENINGS.iter().any(|it| line.starts_with(it)) && !is_one(next) => {
            2 * usize::from(is_one(&format!("{line} {next}")))
        }
        _ => 0,
    }
}

/// Whether a whole earlier message follows, with no marks on its lines.
fn begins_copy(line: &str, after: &[&str]) -> bool {
    let is_header = |line: &&&str| line.split_once(':').is_some_and(|(name, _)| (1..12).contains(&name.len()));
    let is_from = |line: &str| FROM_LABELS.iter().any(|label| line.trim_start_matches('*').starts_with(label));
    line.starts_with("-----") && line.contains("Original Message")
        || line.starts_with("_____") && after.first().is_some_and(|next| is_from(next))
        || is_from(line) && after.iter().take(3).filter(is_header).count() == 3
}

fn is_app_footer(line: &str) -> bool {
    line.len() < 40 && ["Sent from my ", "Get Outlook for "].iter().any(|start| line.starts_with(start))
}

/// "Approve" stays an answer when it is signed.
fn bare_answer(text: &str) -> &str {
    let is_sign_off =
        |rest: &str| rest.len() < 60 && SIGN_OFFS.iter().any(|it| rest.trim().to_lowercase().starts_with(it));
    text.split_once('\n')
        .filter(|(first, rest)| Message::is_answer(first) && is_sign_off(rest))
        .map_or(text, |(first, _)| first)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::split;

    #[test]
    fn history_is_trimmed_however_it_was_quoted() {
        for history in [
            "On Mon, 4 Jan 2027 at 09:00, Agent <agent@corp.test> wrote:\n\n> old\n> older",
            "On Mon, 4 Jan 2027 at 09:00, A Long Name <\nagent@corp.test> wrote:\n> old",
            "Am 04.01.2027 um 09:00 schrieb Agent:\n> old",
            "On Monday, Agent wrote:\nold",
            "-----Original Message-----\nFrom: Agent\n\nold",
            "________________________________\nFrom: Agent\nSent: Monday\nTo: Ada\nSubject: Hi\n\nold",
            "Von: Agent\nGesendet: Montag\nAn: Ada\nBetreff: Hi\n\nold",
            "-- \nAda\nCEO\n\nOn 4 Jan, Agent wrote:\n> old",
            "Sent from my iPhone\n\n> On 4 Jan, Agent wrote:\n> old\nOn 3 Jan, Ada wrote:\n> old",
            "> old",
        ] {
            let (new, quoted) = split(&format!("Yes please.\r\n\r\n{history}\n"));
            assert_eq!(new, "Yes please.", "{history}");
            assert!(quoted.contains("old"), "{history}");
        }
    }

    #[test]
    fn what_the_person_wrote_is_kept() {
        assert_eq!(split("On 4 Jan, Agent wrote:\n> Which?\nThe first.\n> When?\nNow.").0, "The first.\nNow.");
        for text in [
            "Translate this:\n> Bonjour",
            "From: Oslo\nTo: Rome\n\nFind a flight.",
            "Here is what I wrote:\nA poem",
            "Fix the 2 lines I wrote:\nA poem",
            "Send this to Bob <bob@corp.test> by 5:\nHello",
            "approve\nunless it is late",
        ] {
            assert_eq!(split(text).0, text);
        }
        assert_eq!(split("Approve.\n\nThanks,\nAda").0, "Approve.");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_line_is_either_new_or_quoted(
            lines in prop::collection::vec(prop::sample::select(vec!["hi", "", "> q", "On 4 Jan, A <", "a@b.c> wrote:", "From: A", "To: é", "so:"]), 0..12),
        ) {
            let (new, quoted) = split(&lines.join("\n"));
            let count = |text: &str| text.lines().filter(|line| !line.is_empty()).count();
            prop_assert_eq!(count(&new) + count(&quoted), count(&lines.join("\n")));
        }
    }
}
