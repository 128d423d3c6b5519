use serde_json::{Value, json};
use switchboard_testkit::{
    client::{Answer, Client},
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    server::{OWNER, PASSWORD, Server},
    wait::eventually,
};

use super::each;
use crate::support::notes;

const ADA: &str = "ada@example.test";
const NEW_PASSWORD: &str = "a different staple";

async fn login(server: &Server, email: &str, password: &str) -> Answer {
    server.anonymous().post("/auth/login", json!({"email": email, "password": password})).await
}

async fn reset(server: &Server, email: &str, token: &Value) -> Answer {
    server
        .anonymous()
        .post("/auth/reset-password", json!({"email": email, "password": NEW_PASSWORD, "token": token}))
        .await
}

async fn by_token(server: &Server, person: &Client) -> Client {
    let created = person.action("create-access-token", json!({"name": "ci"})).await.ok();
    server.anonymous().with_header("authorization", format!("Bearer {}", created["token"].as_str().unwrap()))
}

on_both_databases! {
    async fn deactivation_ends_sessions_tokens_links_jobs_and_runs(database) {
        let gate = Gate::new();
        let model = FakeModel::script([Reply::text("Never finished").hold(&gate)]).await;
        let server = notes().with_env(model.env()).with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let ada = server.invite(&owner, ADA, "admin").await;
        let program = by_token(&server, &ada).await;
        ada.action("invite-user", json!({"email": "friend@example.test", "role": "admin"})).await.ok();
        let link = owner.action("create-password-reset", json!({"email": ADA})).await.ok();
        let job = "---\nschedule: 0 0 1 1 *\n---\nReport.";
        ada.action("resource-write", json!({"path": "jobs/report.md", "content": job, "scope": "personal"})).await.ok();
        let run_id = ada.say("Take your time").await.run_id;
        model.wait_for_requests(1).await;

        owner.action("deactivate-user", json!({"email": " Ada@example.test"})).await.ok();
        login(&server, ADA, PASSWORD).await.assert_error(401, "wrong");
        let status = async || owner.action("get-run", json!({"id": run_id})).await.ok()["run"]["status"].clone();
        eventually("the run to stop", async || (status().await == "stopped").then_some(())).await;
        assert_eq!(owner.action("list-invitations", json!({})).await.ok()["invitations"], json!([]));

        // Nothing that was ended comes back with her.
        owner.action("reactivate-user", json!({"email": ADA})).await.ok();
        ada.get("/auth/session").await.assert_error(401, "sign in");
        program.get("/auth/session").await.assert_error(401, "sign in");
        reset(&server, ADA, &link["token"]).await.assert_error(400, "link");
        let back = server.anonymous().with_header("cookie", login(&server, ADA, PASSWORD).await.cookie());
        assert_eq!(each(&back.action("list-jobs", json!({})).await.ok()["jobs"], "nextRunAt"), json!([null]));
    }

    async fn a_workspace_always_keeps_an_owner(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        // The command line's own account must not count as one.
        assert_eq!(server.run(&["action", "list-notes"], "").await.code, Some(0));
        let owner = server.owner().await;
        let demote = |email| json!({"email": email, "role": "admin"});
        owner.action("deactivate-user", json!({"email": OWNER})).await.assert_error(409, "last owner");
        owner.action("set-user-role", demote(OWNER)).await.assert_error(409, "last owner");

        let ada = server.invite(&owner, ADA, "owner").await;
        let (first, second) = tokio::join!(owner.action("set-user-role", demote(ADA)), ada.action("set-user-role", demote(OWNER)));
        assert!((first.status == 200) != (second.status == 200), "{first:?} {second:?}");
        let mut roles = each(&ada.action("list-people", json!({})).await.ok()["people"], "role");
        roles.as_array_mut().unwrap().sort_by_key(Value::to_string);
        assert_eq!(roles, json!(["admin", "owner"]));
    }

    async fn lists_of_people_invitations_and_tokens_are_paged(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let ada = server.invite(&owner, "a_a@example.test", "member").await;
        server.invite(&owner, ADA, "member").await;
        for name in ["one", "two", "three"] {
            owner.action("invite-user", json!({"email": format!("{name}@example.test"), "role": "member"})).await.ok();
            by_token(&server, &owner).await;
        }
        for (action, field) in [("list-people", "people"), ("list-invitations", "invitations"), ("list-access-tokens", "tokens")] {
            let whole = owner.action(action, json!({})).await.ok();
            let first = owner.action(action, json!({"limit": 2})).await.ok();
            let rest = owner.action(action, json!({"cursor": first["nextCursor"]})).await.ok();
            assert_eq!(json!([first[field][0], first[field][1], rest[field][0]]), whole[field], "{action}");
        }
        let found = owner.action("list-people", json!({"query": "A_A"})).await.ok();
        assert_eq!(each(&found["people"], "email"), json!(["a_a@example.test"]));

        let program = by_token(&server, &ada).await;
        let id = json!({"id": ada.action("list-access-tokens", json!({})).await.ok()["tokens"][0]["id"]});
        owner.action("revoke-access-token", id.clone()).await.assert_error(404, "no access token");
        ada.action("revoke-access-token", id).await.ok();
        program.get("/auth/session").await.assert_error(401, "sign in");
    }

    async fn a_new_password_ends_the_old_one_and_its_sessions(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let ada = server.invite(&owner, ADA, "member").await;
        let token = &owner.action("create-password-reset", json!({"email": ADA})).await.ok()["token"];
        reset(&server, OWNER, token).await.assert_error(400, "link");
        let after = server.anonymous().with_header("cookie", reset(&server, ADA, token).await.cookie());
        reset(&server, ADA, token).await.assert_error(400, "used");
        ada.get("/auth/session").await.assert_error(401, "sign in");

        let change = |current| json!({"currentPassword": current, "password": PASSWORD});
        after.post("/auth/change-password", change(PASSWORD)).await.assert_error(400, "current password is wrong");
        after.post("/auth/change-password", change(NEW_PASSWORD)).await.ok();
        after.get("/auth/session").await.assert_error(401, "sign in");
        login(&server, ADA, NEW_PASSWORD).await.assert_error(401, "wrong");
        login(&server, ADA, PASSWORD).await.ok();
    }
}

#[tokio::test]
async fn an_admin_has_no_way_to_become_an_owner() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let admin = server.invite(&owner, "admin@example.test", "admin").await;
    server.invite(&owner, ADA, "member").await;
    for action in ["deactivate-user", "create-password-reset", "set-user-role"] {
        admin.action(action, json!({"email": OWNER, "role": "member"})).await.assert_error(403, "only an owner");
    }
    let promotion = json!({"email": ADA, "role": "owner"});
    admin.action("set-user-role", promotion.clone()).await.assert_error(403, "only an owner");

    let kept = admin.action("create-password-reset", json!({"email": ADA})).await.ok();
    let vouched = admin.action("create-user-token", json!({"email": ADA})).await.ok();
    owner.action("set-user-role", promotion).await.ok();
    reset(&server, ADA, &kept["token"]).await.assert_error(400, "link");
    let holder = |made: &Value| {
        server.anonymous().with_header("authorization", format!("Bearer {}", made["token"].as_str().unwrap()))
    };
    holder(&vouched).get("/auth/session").await.assert_error(401, "sign in");

    let vouched = admin.action("create-user-token", json!({"email": "new@example.test"})).await.ok();
    owner.action("deactivate-user", json!({"email": "admin@example.test"})).await.ok();
    holder(&vouched).get("/auth/session").await.assert_error(401, "sign in");
}

#[tokio::test]
async fn a_locked_out_owner_recovers_from_the_command_line() {
    let server = notes().started().await;
    assert!(server.run(&["recover"], "").await.stderr.contains("no owner yet"));
    server.owner().await;
    for _ in 0..10 {
        login(&server, OWNER, "forgotten").await;
    }
    let printed = server.run(&["recover"], "").await.stdout;
    let (link, token) = printed.trim().rsplit_once("&token=").unwrap();
    assert!(link.ends_with(&format!("{}/console/reset#email=owner%40example.test", server.url())), "{link}");
    reset(&server, OWNER, &json!(token)).await.ok();
    login(&server, OWNER, NEW_PASSWORD).await.ok();
}

#[tokio::test]
async fn an_admin_has_no_way_to_act_as_another() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let admin = server.invite(&owner, "admin@example.test", "admin").await;
    server.invite(&owner, ADA, "admin").await;
    for action in ["create-user-token", "create-password-reset"] {
        admin.action(action, json!({"email": ADA})).await.assert_error(403, "only an owner");
        owner.action(action, json!({"email": ADA})).await.ok();
    }
}

on_both_databases! {
    async fn nothing_that_came_of_an_admins_reset_link_outlives_a_promotion(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let admin = server.invite(&owner, "admin@example.test", "admin").await;
        for (issuer, email, is_ended) in [(&admin, ADA, true), (&owner, "bo@example.test", false)] {
            server.invite(&owner, email, "member").await;
            let link = issuer.action("create-password-reset", json!({"email": email})).await.ok();
            let session = server.anonymous().with_header("cookie", reset(&server, email, &link["token"]).await.cookie());
            let program = by_token(&server, &session).await;
            let changed = session.post("/auth/change-password", json!({"currentPassword": NEW_PASSWORD, "password": PASSWORD})).await;
            let session = server.anonymous().with_header("cookie", changed.cookie());

            let promoted = owner.action("set-user-role", json!({"email": email, "role": "admin"})).await.ok();
            assert_eq!(promoted["needsPasswordReset"], is_ended);
            let ways_in = [program.get("/auth/session").await, session.get("/auth/session").await, login(&server, email, PASSWORD).await];
            assert_eq!(ways_in.map(|answer| answer.status), [if is_ended { 401 } else { 200 }; 3]);
        }
        let link = owner.action("create-password-reset", json!({"email": ADA})).await.ok();
        assert_eq!(reset(&server, ADA, &link["token"]).await.ok()["role"], "admin");
    }
}
