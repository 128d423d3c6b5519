//! The example does what its documentation says.

use serde_json::json;
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Reply},
    on_both_databases,
    server::Server,
    sink::Sink,
};

fn notes(database: &Database) -> Server {
    Server::new(env!("CARGO_BIN_EXE_notes")).with_env([("DATABASE_URL", database.url())])
}

on_both_databases! {
    async fn the_newest_twenty_notes_are_listed(database) {
        let server = notes(&database).started().await;
        let owner = server.owner().await;
        for number in 1..=21 {
            let added = owner.action("add-note", json!({"text": format!("note {number}")})).await.ok();
            assert_eq!(added, json!({"id": number}));
        }
        let listed = owner.get("/actions/list-notes").await.ok();
        assert_eq!(listed["notes"].as_array().unwrap().len(), 20);
        assert_eq!(listed["notes"][0], json!({"id": 21, "text": "note 21"}));
    }

    async fn the_agent_adds_a_note_and_sends_a_mail(database) {
        let (sink, mail) = (Sink::start().await, json!({"to": "ada@example.test", "body": "Milk is noted"}));
        let calls = Reply::call("add-note", json!({"text": "milk"})).and_call("send-email", mail.clone());
        let model = FakeModel::script([calls, Reply::text("Noted and sent.")]).await;
        let server = notes(&database).with_env(model.env()).with_env([("EMAIL_SINK_URL", sink.url())]).started().await;
        let owner = server.owner().await;

        assert_eq!(owner.say("Note milk, and tell Ada").await.finished().await.text(), "Noted and sent.");
        assert_eq!(sink.received(), [mail]);
        assert_eq!(owner.get("/actions/list-notes").await.ok(), json!({"notes": [{"id": 1, "text": "milk"}]}));
        assert_eq!(model.requests()[0].tool_names(), ["add-note", "list-notes", "navigate", "send-email", "view-screen"]);
    }
}
