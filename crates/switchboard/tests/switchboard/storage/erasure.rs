use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use switchboard_testkit::{
    model::{FakeModel, Reply},
    on_both_databases,
    platform::slack::FakeSlack,
    server::OWNER,
    wait::eventually,
};

use super::*;
use crate::{resources, support::switchboard};

const ADA: &str = "ada@example.test";
/// In all that she writes.
const WORD: &str = "zeppelin";

async fn traces(server: &Server) -> Vec<String> {
    let file = BASE64_STANDARD.encode(WORD);
    let is_trace = |row: &String| [ADA, WORD].iter().any(|it| row.to_lowercase().contains(it)) || row.contains(&file);
    rows(server).await.into_iter().filter(is_trace).collect()
}

on_both_databases! {
    async fn no_table_keeps_a_persons_address_or_words_and_others_keep_theirs(database) {
        let model = FakeModel::start(|request| match request.last_user_text().lines().last().unwrap_or_default() {
            _ if !request.last_results().is_empty() => Reply::text(format!("The CRM knows the {WORD}")),
            "ask about the zeppelin" => Reply::call("call-agent", json!({"agent": "crm", "message": WORD})),
            said => Reply::text(format!("Re: {said}")),
        });
        let (model, slack) = (model.await, FakeSlack::start().await);
        let server = switchboard().with_file("apps/crm/AGENTS.md", "").with_env(model.env()).with_env(slack.env());
        let server = server.with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let invitation = json!({"email": "Ada@Example.test", "role": "member"});
        let ada = server.anonymous().register(ADA, owner.action("invite-user", invitation).await.ok()["token"].as_str().unwrap()).await;
        let id = ada.get("/auth/session").await.ok()["id"].take();
        let by_key = owner.with_header("idempotency-key", "role");
        by_key.action("set-user-role", json!({"email": ADA, "role": "member"})).await.ok();
        server.anonymous().post("/auth/login", json!({"email": ADA, "password": "not her password"})).await;

        let file = upload(&ada, WORD).await;
        upload(&ada, WORD).await;
        let turn = json!({"message": "ask about the zeppelin", "turnId": WORD, "attachments": [file]});
        let run_id = ada.chat(turn).await.finished().await.run_id;
        ada.action("rate-run", json!({"id": run_id, "feedback": {"rating": "down", "comment": WORD}})).await.ok();
        ada.action("create-access-token", json!({"name": WORD})).await.ok();
        ada.action("request-vault-secret", json!({"credentialKey": "CRM_TOKEN", "appId": "crm", "reason": WORD})).await.ok();
        Answer::to(ada.request(Method::PUT, "/application-state/navigation").json(&json!({"view": WORD}))).await.ok();
        resources::write(&ada, "personal", "memory/MEMORY.md", WORD).await;
        resources::write(&ada, "personal", "jobs/daily.md", &format!("---\nschedule: 0 9 29 2 *\n---\n{WORD}")).await;

        slack.add_user("U1", OWNER);
        slack.add_user("U2", ADA);
        slack.add_channel("C1");
        let opening = slack.mention("U2", "C1", None, "a zeppelin for all");
        let thread = opening["event"]["ts"].as_str();
        for (message, reply) in [
            (&slack.direct_message("U2", "my zeppelin"), "Re: my zeppelin"),
            (&opening, "for all"),
            (&slack.mention("U1", "C1", thread, "a balloon will do"), "balloon"),
        ] {
            slack.send(server.url(), message).await.ok();
            slack.wait_for_text(reply).await;
        }
        let tables: std::collections::BTreeSet<_> = traces(&server).await.iter().map(|row| row.split(':').next().unwrap().to_owned()).collect();
        assert!(tables.len() >= 13, "{tables:?}");

        owner.action("erase-user", json!({"id": id})).await.assert_error(409, "deactivate them first");
        owner.action("erase-user", json!({"id": ADA.replace("ada", "bo")})).await.assert_error(404, "list-people");
        owner.action("deactivate-user", json!({"email": ADA})).await.ok();
        let alias = eventually("the erasure", async || {
            Some(owner.action("erase-user", json!({"id": id})).await).filter(|answer| answer.status != 409)
        });
        let alias = alias.await.ok()["alias"].take();
        assert_eq!(traces(&server).await, [""; 0]);

        let log = owner.action("list-audit-log", json!({})).await.ok()["entries"].take();
        assert_eq!((&log[0]["action"], &log[0]["input"]), (&json!("erase-user"), &json!(json!({"id": id}).to_string())));
        assert!(log.as_array().unwrap().iter().any(|entry| entry["person"] == alias && entry["action"] == "resource-write"));
        assert_eq!(owner.action("list-people", json!({})).await.ok()["people"].as_array().unwrap().len(), 1);
        assert!(rows(&server).await.iter().any(|row| row.starts_with("events") && row.contains("a balloon will do")));
        slack.send(server.url(), &slack.mention("U1", "C1", thread, "or a kite")).await.ok();
        slack.wait_for_text("kite").await;
        let newcomer = server.invite(&owner, ADA, "member").await;
        assert_eq!(newcomer.get("/agent-chat/threads").await.ok()["threads"], json!([]));
        assert!(!model.requests().iter().any(|request| request.has_tool("erase-user")));
    }
}
