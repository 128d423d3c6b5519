//! `GET /openapi.json`

use super::*;
use crate::support::notes;

/// A recursive schema, whose references have to be moved.
const TREE: &str = r##"
openapi: 3.1.0
servers: [{url: "URL"}]
paths:
  /trees: {post: {operationId: plant, requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}}}}
components:
  schemas:
    Tree: {type: object, properties: {branches: {type: array, items: {$ref: "#/components/schemas/Tree"}}}}
"##;

fn references(value: &Value) -> Vec<&str> {
    let inner = value.as_object().into_iter().flat_map(|it| it.values()).chain(value.as_array().into_iter().flatten());
    inner.flat_map(references).chain(value["$ref"].as_str()).collect()
}

#[tokio::test]
async fn it_has_one_operation_for_each_action_that_the_caller_may_call() {
    let sink = switchboard_testkit::sink::Sink::start().await;
    let tree = TREE.replace("URL", sink.url());
    let (server, owner) =
        start(workspace(&[("apps/trees/app.toml", "openapi = \"api.yaml\""), ("apps/trees/api.yaml", &tree)])).await;
    let member = server.invite(&owner, "ada@example.test", "member").await;
    for (caller, place) in [(&owner, ""), (&member, ""), (&member.in_app("trees"), "/trees")] {
        let (description, listed) = (caller.get("/openapi.json").await.ok(), caller.get("/actions").await.ok());
        assert_eq!(description["servers"][0]["url"], format!("{place}/_agent-native"));
        let paths =
            listed["actions"].as_array().unwrap().iter().map(|it| format!("/actions/{}", it["name"].as_str().unwrap()));
        assert!(description["paths"].as_object().unwrap().keys().cloned().eq(paths));
        assert_eq!(description["paths"].get("/actions/erase-user").is_some(), std::ptr::eq(caller, &owner));
        for reference in references(&description) {
            assert!(description.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
        }
    }
    let paths = owner.get("/openapi.json").await.ok()["paths"].take();
    assert_eq!(paths["/actions/get-run"]["get"]["parameters"][0]["required"], true);
    assert!(paths["/actions/test-model"]["post"].is_object(), "a key must not go in a URL");
}

#[tokio::test]
async fn another_server_makes_an_app_of_it() {
    let (notes, owner) = start(notes()).await;
    let token = owner.action("create-access-token", json!({"name": "test"})).await.ok()["token"].take();
    let manifest = format!(
        "openapi = \"{}/_agent-native/openapi.json\"\ntools = [\"add-note\", \"list-notes\"]\n\
         [headers]\nAuthorization = \"Bearer {}\"",
        notes.url(),
        token.as_str().unwrap()
    );
    let (_server, owner) = start(workspace(&[("apps/notes/app.toml", manifest)])).await;
    until_healthy(&owner, "notes").await;
    let app = owner.in_app("notes");
    app.action("add-note", json!({"body": {"text": 7}})).await.assert_error(400, "text");
    assert_eq!(app.action("add-note", json!({"body": {"text": "milk"}})).await.ok(), json!({"id": 1}));
    assert_eq!(app.get("/actions/list-notes").await.ok(), json!({"notes": [{"id": 1, "text": "milk"}]}));
}
