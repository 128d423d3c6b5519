//! Five scopes that are full of files. An agent sees three of them.

use serde_json::json;

use super::{Office, file};
use crate::{Bench, calls::new_id, fakes::STANDARD_ANSWER, measure::drive, seed};

/// A scope's limit.
const FILES: usize = 1_000;

/// The action that writes to each, and the `scope` that it takes.
const SCOPES: [(&str, Option<&str>); 5] = [
    ("create-workspace-resource", None),
    ("resource-write", Some("personal")),
    ("resource-write", Some("shared")),
    ("one/resource-write", Some("shared")),
    ("two/resource-write", Some("shared")),
];

pub(crate) async fn run(bench: &Bench) {
    for each in [1, bench.scaled(FILES)] {
        let office =
            Office::open(bench, ["one", "two"].map(|id| file(&format!("apps/{id}/AGENTS.md"), "You help."))).await;
        let write = async |index: usize| {
            let (action, scope) = SCOPES[index % SCOPES.len()];
            let mut input = json!({"path": format!("context/{index}.md"), "content": seed::prose(300, index)});
            scope.into_iter().for_each(|scope| input["scope"] = scope.into());
            office.act(action, &input, "/version").await;
        };
        let count = each * SCOPES.len();
        drive(0..count, bench.options.clients, write).await;

        let (what, message) = (|measure| format!("{count} resources: {measure}"), office.message(None));
        office.time_action(&what("a read"), "resource-read", json!({"path": "context/0.md"}), "/content").await;
        office.time_action(&what("the list"), "resource-list", json!({}), "/resources/0").await;
        office.time_mcp(&what("MCP's list"), "resources/list", json!({}), "/resources/0").await;
        office.time_turn(&what("a turn"), "dispatch", &message).await;
        let edit = async |_| {
            office.act("resource-write", &json!({"path": "context/1.md", "content": new_id()}), "/version").await
        };
        office.time(&what("an edit"), &edit).await;
        let both = async |index| {
            edit(index).await;
            office.subject.owner.say(&new_id(), &message, &STANDARD_ANSWER).await;
        };
        office.time(&what("an edit and a turn"), both).await;
        let member = office.subject.owner.invite("member@example.test").await;
        let elsewhere = async |index| {
            edit(index).await;
            member.say(&new_id(), &message, &STANDARD_ANSWER).await;
        };
        office.time(&what("an edit, and someone else's turn"), elsewhere).await;
        office.close().await;
    }
}
