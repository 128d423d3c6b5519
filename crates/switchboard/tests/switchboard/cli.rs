use serde_json::{Value, json};
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Reply},
    on_both_databases,
    sink::Sink,
};

use crate::support::{notes, notes_with};

on_both_databases! {
    async fn an_action_is_a_command_with_or_without_a_running_server(database) {
        let mut server = notes().with_env([("DATABASE_URL", database.url())]);
        assert_eq!(server.run(&["action", "add-note", "--text", "42"], "").await.stdout, "{\n  \"id\": 1\n}\n");
        server.start().await;
        let owner = server.owner().await;
        server.run(&["action", "add-note", r#"{"text": "json"}"#, "--app", "notes"], "").await;
        server.run(&["action", "add-note", "-"], r#"{"text": "piped"}"#).await;

        let listed: Value = serde_json::from_str(&server.run(&["action", "list-notes"], "").await.stdout).unwrap();
        let texts: Vec<_> = listed["notes"].as_array().unwrap().iter().map(|note| &note["text"]).collect();
        assert_eq!(texts, ["piped", "json", "42"]);

        server.invite(&owner, "ada@example.test", "member").await;
        let invite = ["action", "--as", "ada@example.test", "invite-user", "--email=bo@example.test", "--role=member"];
        assert!(server.run(&invite, "").await.stderr.contains("needs the admin role"));
    }
}

#[tokio::test]
async fn help_after_an_action_shows_its_fields_and_runs_nothing() {
    let server = notes();
    let help = server.run(&["action", "add-note", "--text", "milk", "--help"], "").await;
    assert!(help.code == Some(0) && help.stdout.starts_with("Adds a note\n"), "{help:?}");
    assert!(help.stdout.contains("\"text\""), "{help:?}");
    assert!(!server.run(&["action", "list-notes"], "").await.stdout.contains("milk"));
}

#[tokio::test]
async fn a_mistyped_command_says_what_is_wrong() {
    let server = notes();
    assert!(server.run(&["action"], "").await.stdout.contains("Adds a note"));
    for (arguments, words) in [
        (&["action", "add-nose"][..], "no action \"add-nose\""),
        (&["action", "add-nose", "--help"], "no action \"add-nose\""),
        (&["action", "add-note"], "\"text\""),
        (&["action", "add-note", "{text"], "not valid JSON"),
        (&["action", "add-note", "--txet", "a"], "no field \"txet\""),
        (&["action", "add-note", "--text"], "needs a value"),
        (&["chat", "--app", "nope", "hi"], "no app \"nope\""),
        (&["chat", "--as", "nobody@example.test", "hi"], "nobody here"),
        (&["chat", "hi"], "No model is configured"),
    ] {
        let ran = server.run(arguments, "").await;
        assert!(ran.code == Some(1) && ran.stderr.contains(words), "{arguments:?}: {ran:?}");
    }
}

#[tokio::test]
async fn chat_shows_each_call_and_pipes_only_the_answer() {
    let broken = Reply::text("This breaks off here").cut_after(2);
    let script =
        [Reply::call("add-note", json!({"text": "milk"})), broken, Reply::text("Noted."), Reply::text("Milk.")];
    let model = FakeModel::script(script).await;
    let ran = notes().with_env(model.env()).run(&["chat"], "Note milk\n\nWhat was it?\n").await;
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(0), "Noted.\nMilk.\n"), "{ran:?}");
    assert_eq!(ran.stderr, "→ add-note {\"text\":\"milk\"}\n← {\"id\":1}\n");
    assert!(model.requests()[3].mentions("Note milk"));
}

#[tokio::test]
async fn chat_prompts_about_an_unknown_outcome() {
    for (typed, code, mails) in [("what?\nRun it\n", 0, 2), ("it happened\n", 0, 1), ("", 2, 1)] {
        let (database, sink) = (Database::sqlite(), Sink::start().await);
        let send = || Reply::call("send-email", json!({"to": "ada", "body": "hi"}));
        let model = FakeModel::script([send(), send(), Reply::text("Sent.")]).await;
        sink.answer_next_with(500);
        let ran = notes_with(&database, &model, &sink).run(&["chat", "Tell Ada"], typed).await;
        assert!(ran.stderr.contains("send-email may already have happened"), "{ran:?}");
        assert_eq!((ran.code, sink.received().len()), (Some(code), mails), "{ran:?}");
    }
}
