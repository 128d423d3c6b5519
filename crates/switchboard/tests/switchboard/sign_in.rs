use serde_json::json;
use switchboard_testkit::{
    client::{Answer, Client},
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

async fn login(from: &Client, password: &str) -> Answer {
    from.post("/auth/login", json!({"email": OWNER, "password": password})).await
}

#[tokio::test]
async fn nobody_locks_out_a_browser_that_has_signed_in_before() {
    let server = notes().with_env([("TRUSTED_PROXIES", "127.0.0.1")]).started().await;
    let owner = server.owner().await;
    server.invite(&owner, "ada@example.test", "member").await;
    let browser_of = async |email: &str| {
        let signed_in = server.anonymous().post("/auth/login", json!({"email": email, "password": PASSWORD})).await;
        let mut cookies = signed_in.headers.get_all("set-cookie").iter().map(|it| it.to_str().unwrap());
        let device = cookies.find(|it| it.starts_with("switchboard_device=")).unwrap().split(';').next().unwrap();
        server.anonymous().with_header("cookie", device)
    };
    let (own, adas) = (browser_of(OWNER).await, browser_of("ada@example.test").await);
    own.get("/auth/session").await.assert_error(401, "sign in");
    for guess in 0..50 {
        let from = if guess < 10 { "127.0.0.1".into() } else { format!("192.0.2.{guess}") };
        assert_eq!(login(&server.anonymous().with_header("x-forwarded-for", from), "wrong").await.status, 401);
    }
    login(&adas.with_header("x-forwarded-for", "192.0.2.99"), PASSWORD).await.assert_error(429, "try again");
    login(&own, PASSWORD).await.ok();
    for _ in 0..10 {
        assert_eq!(login(&own, "wrong").await.status, 401);
    }
    login(&own, PASSWORD).await.assert_error(429, "try again");
}

#[tokio::test]
async fn only_a_trusted_proxy_says_where_a_request_came_from() {
    for (proxies, others_status) in [("127.0.0.1, 10.0.0.0/8", 200), ("10.0.0.0/8", 429)] {
        let server = notes().with_env([("TRUSTED_PROXIES", proxies)]).started().await;
        server.owner().await;
        let through = |hops: String| server.anonymous().with_header("x-forwarded-for", hops);
        for claimed in 0..=10 {
            let guesser = through(format!("198.51.100.{claimed}, 192.0.2.1:{claimed}, 10.0.0.{claimed}"));
            assert_eq!(login(&guesser, "wrong").await.status, if claimed < 10 { 401 } else { 429 });
        }
        assert_eq!(login(&through("192.0.2.2, 10.0.0.1".into()), PASSWORD).await.status, others_status);
    }
    let ran = notes().with_env([("TRUSTED_PROXIES", "proxy.internal")]).run(&["serve"], "").await;
    assert!(ran.stderr.contains("TRUSTED_PROXIES cannot hold \"proxy.internal\""), "{ran:?}");
}
