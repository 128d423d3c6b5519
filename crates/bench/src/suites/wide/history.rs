//! The console's reports, and dreams, over a short history and a long one.

use std::time::Duration;

use serde_json::json;

use super::{Office, helper_app};
use crate::{
    Bench,
    calls::new_id,
    fakes::STANDARD_ANSWER,
    measure::drive,
    seed::{self, Template},
    suites::growth::{compare, few_of},
};

const TURNS: usize = 100_000;

pub(crate) async fn run(bench: &Bench) {
    let mut office = Office::open(bench, [helper_app()]).await;
    let (owner, many) = (office.subject.owner.clone(), bench.scaled(TURNS));
    let few = few_of(many);
    let delegation = office.message(Some(("call-agent", json!({"agent": "helper", "message": office.message(None)}))));
    // A wish makes a turn a dream's candidate, and a write gives the audit log an entry.
    let turn = async |index| {
        owner.say(&new_id(), &format!("Remember {}{delegation}", seed::prose(12, index)), &STANDARD_ANSWER).await;
        owner.action("set-budget", json!({"subject": "workspace", "dailyTokens": 1_000_000_000_000_u64})).await;
    };
    let template = Template::record(&office.subject, few, drive(0..few, bench.options.clients, turn)).await;

    let small = costs(&office).await;
    let many = template.multiply(&mut office.subject, many).await;
    compare("History", (few, small), (many, costs(&office).await));
    office.close().await;
}

async fn costs(office: &Office<'_>) -> Vec<(&'static str, Duration)> {
    office.subject.quieted().await;
    let owner = &office.subject.owner;
    let reads = [
        ("usage over 30 days", "get-usage", json!({"days": 30}), "/apps/1"),
        ("budgets", "list-budgets", json!({}), "/people/0"),
        ("the audit log", "list-audit-log", json!({}), "/entries/49"),
        ("the audit log, an absent action", "list-audit-log", json!({"action": "absent"}), "/entries"),
        ("runs that delegated to an app", "list-runs", json!({"app": "helper"}), "/runs/49"),
        ("runs of an absent surface", "list-runs", json!({"surface": "email"}), "/runs"),
        ("pending approvals", "list-dispatch-approvals", json!({"status": "pending"}), "/approvals"),
        ("`search-history`", "search-history", json!({"query": "remember"}), "/exchanges/9"),
        ("a dream's candidates", "list-dream-candidates", json!({}), "/candidates/0"),
    ];
    let mut costs = Vec::new();
    for (what, action, input, pointer) in reads {
        costs.push((what, office.cost(async |_| office.act(action, &input, pointer).await).await.cpu));
    }
    let tasks = async |_| assert_eq!(office.a2a("ListTasks", json!({})).await["totalSize"], 0);
    costs.push(("A2A's list of tasks", office.cost(tasks).await.cpu));
    let dream = async |_| {
        let started = owner.action("create-dream-report", json!({})).await;
        office.finished(&started["id"]).await;
    };
    costs.push(("a dream pass", office.cost(dream).await.cpu));
    let message = office.message(None);
    costs.push((
        "a turn under a budget",
        office.cost(async |_| owner.say(&new_id(), &message, &STANDARD_ANSWER).await).await.cpu,
    ));
    costs
}
