use serde_json::json;
use switchboard_testkit::{
    on_both_databases,
    server::{OWNER, PASSWORD, SETUP_TOKEN},
};

use crate::support::notes;

fn registration(email: &str, token: &serde_json::Value) -> serde_json::Value {
    json!({"email": email, "password": PASSWORD, "token": token})
}

on_both_databases! {
    async fn the_setup_token_makes_one_owner(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let nobody = server.anonymous();
        nobody.post("/auth/register", registration(OWNER, &json!("guess"))).await.assert_error(403, "token is wrong");

        let register = async |email| nobody.post("/auth/register", registration(email, &json!(SETUP_TOKEN))).await;
        let (first, second) = tokio::join!(register("a@example.test"), register("b@example.test"));
        let (winner, loser) = if first.status == 200 { (first, second) } else { (second, first) };
        assert_eq!(winner.ok()["role"], "owner");
        loser.assert_error(403, "already has an owner");
    }

    async fn an_invitation_works_once_and_for_its_address_only(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let (owner, nobody) = (server.owner().await, server.anonymous());
        let token = &owner.action("invite-user", json!({"email": " Ada@Example.test", "role": "admin"})).await.ok()["token"];

        nobody.post("/auth/register", registration("eve@example.test", token)).await.assert_error(403, "another address");
        let short = json!({"email": "ada@example.test", "password": "short", "token": token});
        nobody.post("/auth/register", short).await.assert_error(400, "password");
        assert_eq!(nobody.post("/auth/register", registration("ADA@example.test", token)).await.ok()["role"], "admin");
        nobody.post("/auth/register", registration("ada@example.test", token)).await.assert_error(403, "used");
    }

    async fn wrong_passwords_are_limited_even_across_a_restart(database) {
        let mut server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        server.invite(&owner, "ada@example.test", "member").await;
        let nobody = server.anonymous();
        let login = async |email, password| nobody.post("/auth/login", json!({"email": email, "password": password})).await;

        login("nobody@example.test", "wrong").await.assert_error(401, "the address or the password is wrong");
        for _ in 0..10 {
            login(OWNER, "wrong").await.assert_error(401, "the address or the password is wrong");
        }
        server.crash_and_restart().await;
        login(OWNER, PASSWORD).await.assert_error(429, "try again");
        login("ada@example.test", PASSWORD).await.ok();
    }
}

#[tokio::test]
async fn nobody_invites_above_their_role() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let admin = server.invite(&owner, "admin@example.test", "admin").await;
    let member = server.invite(&admin, "member@example.test", "member").await;
    let invitation = |role| json!({"email": "new@example.test", "role": role});
    admin.action("invite-user", invitation("owner")).await.assert_error(403, "only an owner");
    member.action("invite-user", invitation("member")).await.assert_error(403, "admin role");
}

#[tokio::test]
async fn a_session_ends_with_logout() {
    let server = notes().with_env([("APP_URL", "https://agent.example.test")]).started().await;
    server.owner().await;
    let login = server.anonymous().post("/auth/login", json!({"email": OWNER, "password": PASSWORD})).await;
    let attributes = login.headers["set-cookie"].to_str().unwrap();
    assert!(["HttpOnly", "SameSite=Lax", "Secure"].iter().all(|it| attributes.contains(it)), "{attributes}");

    let session = server.anonymous().with_header("cookie", format!("theme=dark; {}", login.cookie()));
    assert_eq!(session.get("/auth/session").await.ok()["email"], OWNER);
    session.post("/auth/logout", json!({})).await.ok();
    session.get("/auth/session").await.assert_error(401, "sign in");
}

#[tokio::test]
async fn a_write_by_cookie_from_another_site_is_refused() {
    let server = notes().with_env([("APP_URL", "https://agent.example.test")]).started().await;
    let owner = server.owner().await;
    let note = || json!({"text": "hello"});
    for (header, value) in [
        ("origin", "https://evil.example.test"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        owner.with_header(header, value).action("add-note", note()).await.assert_error(403, "another site");
        let login = json!({"email": OWNER, "password": PASSWORD});
        server
            .anonymous()
            .with_header(header, value)
            .post("/auth/login", login)
            .await
            .assert_error(403, "another site");
    }
    assert_eq!(owner.get("/actions/list-notes").await.ok()["notes"], json!([]));
    for origin in [server.url(), "https://agent.example.test"] {
        owner.with_header("origin", origin).action("add-note", note()).await.ok();
    }
}

#[tokio::test]
async fn no_secret_is_stored_or_logged() {
    let mut server = notes().started().await;
    let owner = server.owner().await.with_header("idempotency-key", "once");
    let created = owner.action("create-access-token", json!({"name": "ci"})).await.ok();
    let token = created["token"].as_str().unwrap();
    let program = server.anonymous().with_header("authorization", format!("Bearer {token}"));
    program.action("add-note", json!({"text": "by token"})).await.ok();
    owner.action("create-access-token", json!({"name": "ci"})).await.assert_error(409, "was not kept");
    server.kill().await;

    let files =
        std::fs::read_dir(server.dir().join("data")).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let everything = String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned() + &server.log();
    assert!(everything.contains("by token"));
    for secret in [token, PASSWORD, SETUP_TOKEN] {
        assert!(!everything.contains(secret), "{secret} was kept");
    }
}
