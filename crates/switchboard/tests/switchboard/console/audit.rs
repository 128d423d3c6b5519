use serde_json::json;
use switchboard_testkit::{
    model::{FakeModel, Reply},
    on_both_databases,
};

use super::each;
use crate::support::notes;

on_both_databases! {
    async fn the_log_says_who_did_what_and_where_and_exports_as_text(database) {
        let model = FakeModel::script([Reply::call("add-note", json!({"text": "a private note"})), Reply::text("Saved")]).await;
        let server = notes().with_env(model.env()).with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let member = server.invite(&owner, "=1+1@example.test", "member").await;
        member.say("Note this").await.finished().await;
        assert_eq!(server.run(&["action", "add-note", "--text", "a \"quoted\", note"], "").await.code, Some(0));

        let entries = async |filters| owner.action("list-audit-log", filters).await.ok()["entries"].take();
        let notes = entries(json!({"action": "Note", "app": "notes", "outcome": "succeeded"})).await;
        assert_eq!(each(&notes, "surface"), json!(["cli", "chat"]));
        assert_eq!(each(&notes, "input"), json!([r#"{"text":"a \"quoted\", note"}"#, null]));
        assert_eq!(each(&entries(json!({"person": "=1+1@example.test"})).await, "action"), json!(["add-note", "register"]));
        assert_eq!(entries(json!({"action": "invite"})).await[0]["input"], r#"{"email":"=1+1@example.test","role":"member"}"#);
        assert_eq!(entries(json!({"since": i64::MAX})).await, json!([]));
        let first = owner.action("list-audit-log", json!({"limit": 1})).await.ok();
        assert_eq!(entries(json!({"cursor": first["nextCursor"]})).await[0], notes[1]);

        member.action("resource-write", json!({"path": "diary.md", "content": "private", "scope": "personal"})).await.ok();
        assert_eq!(entries(json!({})).await[0]["input"], r#"{"path":"diary.md"}"#);

        let export = owner.action("export-audit-log", json!({"action": "add-note"})).await.ok();
        let lines: Vec<_> = export["csv"].as_str().unwrap().split_terminator("\r\n").collect();
        assert_eq!((lines.len(), lines[0]), (3, "time,person,surface,app,action,outcome,run,input"));
        assert!(lines[1].ends_with(r#","{""text"":""a \""quoted\"", note""}""#), "{}", lines[1]);
        assert!(lines[2].contains(r#","'=1+1@example.test","#) && !lines[2].contains("private"), "{}", lines[2]);
        assert_eq!(entries(json!({})).await[0]["action"], "export-audit-log");
    }
}
