//! Whether the everyday requests cost the same with a long history as with a short one.

use std::time::Duration;

use serde_json::{Value, json};

use super::loads::time_to_start;
use crate::{
    Bench,
    calls::{Caller, length, new_id},
    fakes::Script,
    measure::{Cost, drive, ms, row},
    seed::{self, Template},
    subject::Subject,
};

/// Fills a page of any list.
const FEWEST: usize = 60;
const PAGE: usize = 50;

pub(crate) async fn run(bench: &Bench) {
    let mut subject = Subject::started(bench).await;
    let (few, stamp) = (few_of(bench.options.stored), seed::stamp());
    let ticket = |index: usize| format!("t{stamp}n{index:04}");
    let turn = async |index| {
        let answer = seed::prose(200, index);
        let script = bench.model.learn(Script::answer(&answer).after_note());
        let fifth = if index % 5 == 4 { "fifth " } else { "" };
        let message = format!("Note {fifth}ticket {}: {}{script}", ticket(index), seed::prose(12, few + index));
        subject.owner.say(&new_id(), &message, &answer).await;
    };
    let template = Template::record(&subject, few, drive(0..few, bench.options.clients, turn)).await;
    let member = subject.owner.invite("member@example.test").await;
    member.standard_turn().await;

    let small = costs(bench, &mut subject, &member, few, &ticket(0)).await;
    let many = template.multiply(&mut subject, bench.options.stored).await;
    compare("Growth", (few, small), (many, costs(bench, &mut subject, &member, many, &ticket(0)).await));
    let stored = subject.database.bytes().await as f64 / many as f64;
    row("Stored for a turn of varied text", format_args!("{:.2} KB", stored / 1e3), format_args!("Over {many} turns"));
    subject.stop().await;
}

/// The real turns that a history of `many` is made from.
pub(super) fn few_of(many: usize) -> usize {
    (many / 10 * 5).clamp(FEWEST, 1_000)
}

/// A number of stored turns, and what each request cost with them.
type Costs = (usize, Vec<(&'static str, Duration)>);

pub(super) fn compare(suite: &str, (few, small): Costs, (many, large): Costs) {
    for ((what, small), (_, large)) in small.into_iter().zip(large) {
        let detail = format!("{} with {few} stored turns, {} with {many}", ms(small), ms(large));
        row(format_args!("{suite}: {what}"), format_args!("{:.2} times", large.div_duration_f64(small)), detail);
    }
}

/// The CPU of each request, and the time of a restart. `rare` is a word of one early turn.
async fn costs(
    bench: &Bench,
    subject: &mut Subject,
    member: &Caller,
    stored: usize,
    rare: &str,
) -> Vec<(&'static str, Duration)> {
    let mut costs = vec![("a restart", time_to_start(subject).await)];
    subject.quieted().await;
    let owner = &subject.owner;
    let list = async |_| assert_eq!(length(&owner.get("/agent-chat/threads").await["threads"]), PAGE);
    costs.push(("the thread list", Cost::repeated(subject, bench.span(), list).await.cpu));

    let (common, query) = (seed::word(1), |words: &str| json!({"query": words}));
    let lists: [(_, _, _, Value, _); 10] = [
        ("search, a common word", owner, "search-threads", query(&common), PAGE),
        ("search, a word of one turn in five", owner, "search-threads", query("fifth"), (stored / 5).min(PAGE)),
        ("search, a rare word", owner, "search-threads", query(rare), 1),
        ("search, both words", owner, "search-threads", query(&format!("{common} {rare}")), 1),
        ("search, an absent word", owner, "search-threads", query("absent"), 0),
        ("the Runs page", owner, "list-runs", json!({}), PAGE),
        ("the Runs page of a new member", member, "list-runs", json!({}), 1),
        ("the Runs page, failed runs", owner, "list-runs", json!({"status": "failed"}), 0),
        ("the Runs page, a common word", owner, "list-runs", query("ticket"), PAGE),
        ("the Runs page, a rare word", owner, "list-runs", query(rare), 1),
    ];
    for (what, caller, action, input, expected) in lists {
        let field = if action == "list-runs" { "runs" } else { "threads" };
        costs.push((
            what,
            Cost::repeated(subject, bench.span(), async |_| find(caller, action, &input, field, expected).await)
                .await
                .cpu,
        ));
    }
    let turns =
        Cost::counted(subject, bench.options.count, bench.options.clients, async |_| owner.standard_turn().await);
    costs.push(("a turn", turns.await.cpu));
    costs
}

/// A search may stop early with a cursor, so this follows it to a full page or to the end.
async fn find(caller: &Caller, action: &str, input: &Value, field: &str, expected: usize) {
    let (mut input, mut found) = (input.clone(), 0);
    loop {
        let mut page = caller.action(action, input.clone()).await;
        found += length(&page[field]);
        input["cursor"] = page["nextCursor"].take();
        if found >= PAGE || input["cursor"].is_null() {
            return assert_eq!(found.min(PAGE), expected, "{action} {input}");
        }
    }
}
