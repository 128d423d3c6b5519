use serde_json::{Value, json};
use switchboard_testkit::{client::Client, database::Database, on_both_databases, wait::eventually};

use crate::resources::{Team, read, write};

/// Makes a call that must wait, and returns what names its approval.
async fn request(person: &Client, action: &str, input: Value) -> Value {
    let answer = person.action(action, input).await;
    assert_eq!(answer.status, 202, "{}", answer.body);
    json!({"id": answer.body["approvalId"]})
}

async fn becomes(person: &Client, path: &str, content: Value) {
    eventually("the change", async || (read(person, path).await == content).then_some(())).await;
}

on_both_databases! {
    async fn a_second_admin_decides_and_what_was_shown_is_what_is_applied(database) {
        let Team { mut server, model: _model, owner, member } = Team::on(&database).await;
        let admin = server.invite(&owner, "admin@example.test", "admin").await;
        write(&owner, "all", "AGENTS.md", "one").await;
        owner.action("set-dispatch-approval-policy", json!({"enabled": true})).await.ok();

        let mut chat = owner.say(r#"update-workspace-resource {"path": "AGENTS.md", "content": "two"}"#).await;
        let asked = chat.until("approval_required").await;
        assert_eq!(asked["preview"], json!({"title": "Change AGENTS.md for all apps", "before": "one", "after": "two"}));
        let (first, second) = (json!({"id": asked["id"]}), request(&member, "delete-workspace-resource", json!({"id": "AGENTS.md"})).await);
        owner.action("approve-dispatch-change", first.clone()).await.assert_error(403, "another admin");
        member.action("approve-dispatch-change", second.clone()).await.assert_error(403, "only an admin");
        owner.chat(json!({"message": "approve", "threadId": chat.thread_id})).await;
        server.crash_and_restart().await;
        assert_eq!(read(&owner, "AGENTS.md").await, "one");

        admin.action("approve-dispatch-change", first.clone()).await.ok();
        becomes(&owner, "AGENTS.md", json!("two")).await;
        admin.action("approve-dispatch-change", first).await.ok();
        admin.action("approve-dispatch-change", second.clone()).await.assert_error(409, "has changed since");
        admin.action("reject-dispatch-change", second).await.ok();
        assert_eq!(owner.action("resource-read", json!({"path": "AGENTS.md"})).await.ok()["version"], 2);
    }

    async fn of_two_approvals_of_one_target_only_the_first_applies(database) {
        let Team { server: _server, model: _model, owner, .. } = Team::on(&database).await;
        write(&owner, "all", "a.md", "one").await;
        owner.action("set-dispatch-approval-policy", json!({"enabled": true})).await.ok();
        let mut chat = owner.say(r#"update-workspace-resource {"path": "a.md", "content": "stale"}"#).await;
        chat.until("approval_required").await;
        let newer = request(&owner, "update-workspace-resource", json!({"path": "a.md", "content": "two"})).await;
        owner.action("approve-dispatch-change", newer).await.ok();
        becomes(&owner, "a.md", json!("two")).await;

        // An answer by word is not checked until the call is made.
        let said = owner.chat(json!({"message": "approve", "threadId": chat.thread_id})).await.finished().await.text();
        assert!(said.contains("has changed since"), "{said}");
        assert_eq!(read(&owner, "a.md").await, "two");
    }
}

#[tokio::test]
async fn the_policy_covers_itself_and_whatever_reaches_all_apps() {
    let database = Database::sqlite();
    let Team { server: _server, model: _model, owner, member } = Team::on(&database).await;
    write(&owner, "all", "wide.md", "x").await;
    owner.action("set-dispatch-approval-policy", json!({"enabled": true})).await.ok();
    // No app receives it, so nothing connects to it.
    let content = json!({"url": "https://a.test", "headers": {"X-Key": "typed in"}}).to_string();
    let unused = json!({"path": "mcp-servers/a.json", "content": content, "scope": "selected"});
    owner.action("create-workspace-resource", unused).await.ok();
    let peek = member.action("delete-workspace-resource", json!({"path": "mcp-servers/a.json"})).await;
    peek.assert_error(403, "may hold credentials");
    owner.action("create-workspace-resource", json!({"path": "narrow.md", "content": "x", "apps": ["crm"]})).await.ok();
    write(&owner, "shared", "wide.md", "y").await;
    let broken = json!({"path": "skills/a/SKILL.md", "content": "x"});
    owner.action("create-workspace-resource", broken).await.assert_error(400, "description");

    request(&owner, "update-workspace-resource", json!({"path": "narrow.md", "scope": "all"})).await;
    request(&owner, "update-workspace-resource", json!({"path": "wide.md", "scope": "selected"})).await;
    request(&owner, "resource-restore", json!({"path": "wide.md", "scope": "workspace", "toVersion": 1})).await;
    let starter = request(&owner, "restore-starter-workspace-resources", json!({})).await;
    let off = request(&owner, "set-dispatch-approval-policy", json!({"enabled": false})).await;
    let said = crate::resources::by_agent(&owner, "approve-dispatch-change", off.clone()).await;
    assert!(said.contains("there is no tool"), "{said}");

    owner.action("approve-dispatch-change", off).await.ok();
    let is_off = async || owner.action("get-dispatch-approval-policy", json!({})).await.ok()["enabled"] == false;
    eventually("the policy to end", async || is_off().await.then_some(())).await;
    owner.action("approve-dispatch-change", starter).await.ok();
    eventually("the starter pack", async || read(&owner, "context/brand.md").await.as_str().map(drop)).await;
}
