//! Every route and every action, called as nobody, as a member and as an admin, against the table in access.txt.

use std::collections::{BTreeMap, BTreeSet};

use reqwest::Method;
use serde_json::json;
use switchboard_testkit::{
    client::{Answer, Client, http},
    server::Server,
    wait,
};

use crate::support::switchboard;

const PREFIX: &str = "/_agent-native";

/// Each row's subject, and who may use it.
fn table() -> BTreeMap<&'static str, &'static str> {
    let rows = include_str!("access.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    rows.map(|row| row.split_once(' ').map(|(who, subject)| (subject.trim(), who)).unwrap()).collect()
}

fn url(server: &Server, path: &str) -> String {
    let segments = path.split('/').map(|segment| if segment.starts_with('{') { "x" } else { segment });
    format!("{}{}", server.url(), segments.collect::<Vec<_>>().join("/").replace('~', PREFIX))
}

/// The paths come from the router as the server logs it, and each one's methods from the refusal of another.
async fn routes(server: &Server) -> BTreeSet<String> {
    let log = wait::eventually("the routes", async || Some(server.log()).filter(|log| log.contains("routes: "))).await;
    let router = log.lines().find(|line| line.contains("routes: ")).unwrap();
    let paths = router.split('"').filter(|path| path.starts_with('/') && !path.contains("__private__axum"));
    let mut routes = BTreeSet::new();
    for path in paths.filter(|path| !path.starts_with(&format!("/{{app}}{PREFIX}"))) {
        let path = path.replace(PREFIX, "~");
        let refusal = Answer::to(http().request(Method::TRACE, url(server, &path))).await;
        let methods = refusal.headers.get("allow").map_or("POST", |methods| methods.to_str().unwrap());
        let methods = methods.split(',').map(str::trim).filter(|&method| method != "HEAD");
        routes.extend(methods.map(|method| format!("{method} {path}")));
    }
    routes
}

async fn actions(owner: &Client) -> BTreeSet<String> {
    let listed = owner.get("/actions").await.ok();
    listed["actions"].as_array().unwrap().iter().map(|action| action["name"].as_str().unwrap().into()).collect()
}

/// Sends no input, so a caller who is let in is mostly refused for that instead.
async fn status(server: &Server, subject: &str, token: Option<&str>) -> u16 {
    let as_action = format!("~/actions/{subject}");
    let (method, path) = subject.split_once(' ').unwrap_or(("POST", &as_action));
    let request = http().request(method.parse().unwrap(), url(server, path)).json(&json!({}));
    let request = token.into_iter().fold(request, |request, token| request.bearer_auth(token));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn every_route_and_action_admits_exactly_whom_its_row_says() {
    let server = switchboard().with_file("apps/helper/AGENTS.md", "Help.").with_env([("LOG_LEVEL", "trace")]);
    let server = server.started().await;
    let owner = server.owner().await;
    let table = table();

    let subjects = &routes(&server).await | &actions(&owner).await;
    let unlisted: Vec<_> = subjects.iter().filter(|it| !table.contains_key(it.as_str())).cloned().collect();
    assert!(
        unlisted.is_empty(),
        "Add these rows to crates/switchboard/tests/switchboard/access.txt, with anyone, member, admin, owner or signed \
         in place of WHO:\n\nWHO  {}\n",
        unlisted.join("\nWHO  ")
    );
    let stale: Vec<_> = table.keys().filter(|&&subject| !subjects.contains(subject)).collect();
    assert!(stale.is_empty(), "access.txt has rows for what the server does not have: {stale:?}");

    let mut callers = vec![("nobody", None)];
    for role in ["member", "admin"] {
        let person = server.invite(&owner, &format!("{role}@example.test"), role).await;
        let created = person.action("create-access-token", json!({"name": "test"})).await.ok();
        callers.push((role, created["token"].as_str().map(String::from)));
    }
    let mut wrong = Vec::new();
    for (subject, &who) in &table {
        for (caller, token) in &callers {
            let status = status(&server, subject, token.as_deref()).await;
            let is_right = match (who, *caller) {
                ("signed", _) => status >= 400,
                ("member" | "admin" | "owner", "nobody") => status == 401,
                ("admin", "member") | ("owner", _) => status == 403,
                ("anyone" | "member" | "admin", _) => !matches!(status, 401 | 403 | 500),
                _ => panic!("{who:?} in access.txt is not one of anyone, member, admin, owner and signed"),
            };
            wrong.extend((!is_right).then(|| format!("`{who} {subject}` answered {caller} with {status}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
