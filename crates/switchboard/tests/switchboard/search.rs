use serde_json::{Value, json};
use switchboard_testkit::{
    client::Client,
    database::Database,
    model::{FakeModel, Reply},
    on_both_databases,
    platform::slack::FakeSlack,
    server::OWNER,
    sink::Sink,
};

use crate::support::notes_with;

/// The titles on every page, two to a page.
async fn found(client: &Client, list: &str, query: &str) -> Vec<String> {
    let (action, mut cursor, mut titles) =
        (if list == "runs" { "list-runs" } else { "search-threads" }, Value::Null, Vec::new());
    loop {
        let mut page = client.action(action, json!({"query": query, "limit": 2, "cursor": cursor})).await.ok();
        titles.extend(page[list].as_array().unwrap().iter().map(|it| it["title"].as_str().unwrap_or("?").to_owned()));
        cursor = page["nextCursor"].take();
        if cursor.is_null() {
            return titles;
        }
    }
}

on_both_databases! {
    async fn words_are_found_across_turns_once_each_until_their_thread_is_renamed_or_deleted(database) {
        let model = FakeModel::start(|_| Reply::text("Noted: 東京の天気")).await;
        let server = notes_with(&database, &model, &Sink::start().await).started().await;
        let owner = server.owner().await;
        let say = async |thread: &str, message: &str| owner.chat(json!({"threadId": thread, "message": message})).await.finished().await;
        for (thread, message) in [("a", "Invoice one"), ("b", "Invoice two"), ("c", "Invoice three"), ("a", "That invoice is overdue"), ("b", "Paid")] {
            say(thread, message).await;
        }
        // Long enough to push those rows into the index, and out of the part that is read directly.
        let filler: String = (0..80_000).map(|number| format!("w{number} ")).collect();
        for thread in ["t1", "t2", "t3", "t4", "t5", "t6", "t7"] {
            say(thread, &format!("{filler} zebra")).await;
            owner.action("rename-thread", json!({"id": thread, "title": "Filler"})).await.ok();
        }

        for (query, expected) in [
            ("INVO", &["Invoice one", "Invoice three", "Invoice two"][..]),
            ("paid invoice", &["Invoice two"]),
            ("noted 京の天 overdue", &["Invoice one"]),
            ("w79999 zebra w1", &["Filler"; 7]),
            ("voice", &[]),
            ("paid overdue", &[]),
            ("\"* OR ' & :*", &[]),
        ] {
            assert_eq!(found(&owner, "threads", query).await, expected, "{query}");
        }
        assert_eq!(found(&owner, "runs", "invoice noted").await, ["That invoice is overdue", "Invoice three", "Invoice two", "Invoice one"]);

        let file = server.dir().join("backup").display().to_string();
        assert_eq!(server.run(&["backup", &file], "").await.code, Some(0));
        for target in [Database::sqlite(), Database::postgres().await] {
            let restored = notes_with(&target, &model, &Sink::start().await);
            assert_eq!(restored.run(&["restore", &file], "").await.code, Some(0));
            let restored = restored.started().await;
            assert_eq!(found(&owner.at(restored.url()), "threads", "paid invoice").await, ["Invoice two"]);
        }

        for title in ["Draft", "Receipts"] {
            owner.action("rename-thread", json!({"id": "b", "title": title})).await.ok();
        }
        assert_eq!((found(&owner, "threads", "receipt two").await, found(&owner, "threads", "draft").await), (vec!["Receipts".into()], vec![]));
        owner.action("delete-thread", json!({"id": "a"})).await.ok();
        assert_eq!(found(&owner, "threads", "invoice").await, ["Invoice three", "Receipts"]);
        owner.action("search-threads", json!({"query": "invoice", "cursor": "5:9"})).await.assert_error(400, "another search");
    }

    async fn a_shared_thread_is_found_by_those_in_it_and_never_by_what_was_said_in_private(database) {
        let (model, slack) = (FakeModel::start(|_| Reply::text("Noted")).await, FakeSlack::start().await);
        slack.add_user("U1", OWNER);
        slack.add_user("U2", "ada@example.test");
        let server = notes_with(&database, &model, &Sink::start().await).with_env(slack.env()).started().await;
        let owner = server.owner().await;
        let (ada, bob) = (server.invite(&owner, "ada@example.test", "member").await, server.invite(&owner, "bob@example.test", "admin").await);
        let first = slack.mention("U1", "C1", None, "Budget");
        slack.send(server.url(), &first).await.ok();
        slack.wait_for_posts(1).await;
        slack.send(server.url(), &slack.mention("U2", "C1", first["event"]["ts"].as_str(), "Forecast")).await.ok();
        slack.wait_for_posts(2).await;
        let thread_id = ada.get("/agent-chat/threads").await.ok()["threads"][0]["id"].take();
        ada.chat(json!({"threadId": thread_id, "message": "Resignation"})).await.finished().await;

        for (person, shared, private) in [(&owner, 1, 0), (&ada, 1, 1), (&bob, 0, 0)] {
            assert_eq!(found(person, "threads", "budget forecast").await.len(), shared);
            for (list, query) in [("threads", "resignation"), ("threads", "forecast resign"), ("runs", "resignation")] {
                assert_eq!(found(person, list, query).await.len(), private, "{list} {query}");
            }
        }
        assert_eq!((found(&ada, "runs", "forecast").await.len(), found(&bob, "runs", "forecast").await.len()), (1, 0));
    }
}
