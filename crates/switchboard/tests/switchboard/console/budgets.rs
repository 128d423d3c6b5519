use serde_json::json;
use switchboard_testkit::{
    client::Client,
    model::{FakeModel, Reply},
    on_both_databases,
};

use super::each;
use crate::support::notes;

/// Why a message was refused, or nothing if it was answered.
async fn refusal(person: &Client) -> String {
    let events = person.say("Hello").await.finished().await;
    events.of_type("error").first().map(|event| event["error"].as_str().unwrap().into()).unwrap_or_default()
}

on_both_databases! {
    async fn a_daily_limit_stops_the_model_and_says_whose_it_is(database) {
        let model = FakeModel::start(|_| Reply::text("Hi").usage(90, 0, 10)).await;
        let server = notes().with_env(model.env()).with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let ada = server.invite(&owner, "ada@example.test", "member").await;
        let set = async |subject, tokens: Option<u32>| owner.action("set-budget", json!({"subject": subject, "dailyTokens": tokens})).await;

        let first = ada.say("Before any limit").await.finished().await;
        set("each-person", Some(100)).await.ok();
        ada.action("delete-thread", json!({"id": first.thread_id})).await.ok();
        assert!(refusal(&ada).await.starts_with("your daily limit of 100 tokens is used up"));
        assert_eq!((refusal(&owner).await.as_str(), model.requests().len()), ("", 2));

        set("Ada@example.test", Some(1_000)).await.ok();
        set("workspace", Some(300)).await.ok();
        assert_eq!(refusal(&ada).await, "");
        assert!(refusal(&ada).await.starts_with("the workspace's daily limit of 300 tokens"));
        assert_eq!(ada.action("get-my-budget", json!({})).await.ok(), json!({"usedToday": 200, "dailyTokens": 1_000}));
        let page = owner.action("list-budgets", json!({"limit": 1})).await.ok();
        assert_eq!((&page["workspace"]["usedToday"], &page["eachPerson"]), (&json!(300), &json!(100)));
        let next = owner.action("list-budgets", json!({"cursor": page["nextCursor"]})).await.ok();
        assert_eq!([each(&page["people"], "usedToday"), each(&next["people"], "usedToday")], [json!([200]), json!([100])]);

        set("workspace", None).await.ok();
        assert_eq!(refusal(&ada).await, "");
        set("everyone", Some(1)).await.assert_error(404, "each-person");
    }
}
