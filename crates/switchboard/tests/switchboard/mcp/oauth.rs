//! The authorization server.

use std::collections::HashMap;

use serde_json::{Value, json};
use switchboard_store::sql;
use switchboard_testkit::{
    client::{Answer, Client, http},
    database::Database,
    server::Server,
};
use url::{Url, form_urlencoded};

use super::{Mcp, alter, workspace};
use crate::support::notes;

/// The example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
const REDIRECT: &str = "https://client.example.test/callback";

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// A client and a person. No redirect is ever followed.
struct Flow<'a> {
    server: &'a Server,
    person: &'a Client,
    id: String,
}

async fn register(server: &Server, metadata: Value) -> Answer {
    server.anonymous().post("/mcp/oauth/register", metadata).await
}

/// `changes` replace `usual`, and an empty one takes its name away.
fn encode(usual: Pairs, changes: Pairs) -> String {
    let pairs: HashMap<_, _> = usual.iter().chain(changes).copied().collect();
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

fn query_of(url: &str) -> HashMap<String, String> {
    Url::parse(url).unwrap().query_pairs().into_owned().collect()
}

fn header<'a>(answer: &'a Answer, name: &str) -> &'a str {
    answer.headers.get(name).map_or("", |value| value.to_str().unwrap())
}

#[track_caller]
fn assert_refused(answer: &Answer, status: u16, code: &str) {
    assert_eq!((answer.status, answer.body["error"].as_str()), (status, Some(code)), "{}", answer.body);
    assert_eq!(header(answer, "location"), "");
}

impl<'a> Flow<'a> {
    async fn new(server: &'a Server, person: &'a Client) -> Self {
        let registered = register(server, json!({"client_name": "Tester", "redirect_uris": [REDIRECT]})).await;
        Self { server, person, id: registered.body["client_id"].as_str().unwrap().into() }
    }

    async fn authorize(&self, changes: Pairs<'_>) -> Answer {
        let usual = [
            ("response_type", "code"),
            ("client_id", &*self.id),
            ("redirect_uri", REDIRECT),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "a b&c"),
        ];
        self.person.get(&format!("/mcp/oauth/authorize?{}", encode(&usual, changes))).await
    }

    /// Where the browser ends up once the person has decided.
    async fn decide(&self, changes: Pairs<'_>, mut decision: Value) -> String {
        let answer = self.authorize(changes).await;
        assert_eq!(answer.status, 303, "{}", answer.body);
        decision["request"] = query_of(header(&answer, "location"))["request"].as_str().into();
        self.person.action("decide-mcp-authorization", decision).await.ok()["redirect"].as_str().unwrap().into()
    }

    async fn code(&self, changes: Pairs<'_>) -> String {
        query_of(&self.decide(changes, json!({"approve": true})).await).remove("code").unwrap()
    }

    fn form(&self, endpoint: &str, usual: Pairs, changes: Pairs) -> reqwest::RequestBuilder {
        let request = http().post(format!("{}/_agent-native/mcp/oauth/{endpoint}", self.server.url()));
        let form = encode(&[&[("client_id", &*self.id)], usual].concat(), changes);
        request.header("content-type", "application/x-www-form-urlencoded").body(form)
    }

    async fn redeem(&self, code: &str, changes: Pairs<'_>) -> Answer {
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", REDIRECT),
        ];
        Answer::to(self.form("token", &usual, changes)).await
    }

    async fn tokens(&self, changes: Pairs<'_>) -> Value {
        self.redeem(&self.code(changes).await, &[]).await.ok()
    }

    async fn refresh(&self, tokens: &Value) -> Answer {
        let usual = [("grant_type", "refresh_token"), ("refresh_token", tokens["refresh_token"].as_str().unwrap())];
        Answer::to(self.form("token", &usual, &[])).await
    }

    fn mcp(&self, tokens: &Value) -> Mcp {
        Mcp::new(self.server, &tokens["access_token"])
    }

    async fn status_with(&self, tokens: &Value) -> u16 {
        self.mcp(tokens).send("tools/list", json!({})).await.status
    }
}

#[tokio::test]
async fn behind_a_proxy_every_document_and_redirect_names_the_public_url() {
    const PUBLIC: &str = "https://agent.example.test";
    let server = workspace().with_env([("APP_URL", PUBLIC)]).started().await;
    let owner = server.owner().await.with_header("host", "api:4000");
    let get = async |path: &str| {
        Answer::to(http().get(format!("{}{path}", server.url())).header("host", "api:4000")).await.ok()
    };

    for app in ["", "/sales"] {
        let endpoint = format!("{app}/_agent-native/mcp");
        let refusal = Answer::to(http().post(format!("{}{endpoint}", server.url())).header("host", "api:4000")).await;
        let path = format!("/.well-known/oauth-protected-resource{endpoint}");
        let challenge = format!(r#"Bearer resource_metadata="{PUBLIC}{path}", scope="mcp:read mcp:write mcp:apps""#);
        assert_eq!((refusal.status, header(&refusal, "www-authenticate")), (401, &*challenge));
        let resource = get(&path).await;
        assert_eq!(resource["resource"], format!("{PUBLIC}{endpoint}"));
        assert_eq!(resource["authorization_servers"], json!([PUBLIC]));
    }
    assert_eq!(get("/.well-known/oauth-protected-resource").await["resource"], format!("{PUBLIC}/_agent-native/mcp"));
    let metadata = get("/.well-known/oauth-authorization-server").await;
    assert_eq!(
        (&metadata["issuer"], &metadata["code_challenge_methods_supported"]),
        (&json!(PUBLIC), &json!(["S256"]))
    );
    for name in ["authorization", "token", "registration", "revocation"] {
        assert!(metadata[format!("{name}_endpoint")].as_str().unwrap().starts_with(PUBLIC));
    }

    let flow = Flow::new(&server, &owner).await;
    assert!(header(&flow.authorize(&[]).await, "location").starts_with(&format!("{PUBLIC}/console/connect?")));
    let answer = query_of(&flow.decide(&[], json!({"approve": true, "origin": "http://api:4000"})).await);
    assert_eq!((&*answer["iss"], &*answer["state"]), (PUBLIC, "a b&c"));
    let mcp = flow.mcp(&flow.redeem(&answer["code"], &[]).await.ok());
    let open = mcp.request("tools/call", json!({"name": "open_app", "arguments": {"app": "sales"}}));
    let opened = Answer::to(open.header("host", "api:4000")).await.ok();
    assert_eq!(opened["result"]["structuredContent"]["url"], format!("{PUBLIC}/console/apps/sales"));
}

#[tokio::test]
async fn with_no_public_url_the_name_for_loopback_that_was_typed_is_kept() {
    let server = notes().started().await;
    let typed = server.url().replace("127.0.0.1", "localhost");
    for (host, issuer) in [(&typed["http://".len()..], &*typed), ("other.example.test", server.url())] {
        let request = http().get(format!("{}/.well-known/oauth-authorization-server", server.url()));
        assert_eq!(Answer::to(request.header("host", host)).await.ok()["issuer"], issuer);
    }
}

#[tokio::test]
async fn each_real_clients_registration_leads_to_a_token() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let clients: Vec<Value> = serde_json::from_str(include_str!("clients.json")).unwrap();
    for client in clients {
        let registered = register(&server, client["registers"].clone()).await;
        assert_eq!(registered.status, 201, "{client}: {}", registered.body);
        let flow = Flow { server: &server, person: &owner, id: registered.body["client_id"].as_str().unwrap().into() };
        let secret = registered.body["client_secret"].as_str().unwrap_or_default();
        for redirect in client["redirectsTo"].as_array().unwrap().iter().map(|uri| uri.as_str().unwrap()) {
            let scope = client["registers"]["scope"].as_str().unwrap_or_default();
            let back = flow.decide(&[("redirect_uri", redirect), ("scope", scope)], json!({"approve": true})).await;
            assert!(back.starts_with(&format!("{redirect}?code=")), "{back}");
            let tokens =
                flow.redeem(&query_of(&back)["code"], &[("redirect_uri", redirect), ("client_secret", secret)]).await;
            assert_eq!(header(&tokens, "cache-control"), "no-store");
            assert_eq!(flow.mcp(&tokens.ok()).call("list-notes", json!({})).await, json!({"notes": []}));
        }
    }
}

#[tokio::test]
async fn a_bad_registration_is_refused_by_name_and_many_are_slowed() {
    let server = notes().started().await;
    for uri in ["http://client.example.test/cb", "javascript:alert(1)", "https://a.example.test/#b", "/relative"] {
        assert_refused(&register(&server, json!({"redirect_uris": [uri]})).await, 400, "invalid_redirect_uri");
    }
    for metadata in [
        json!("text"),
        json!({"redirect_uris": [REDIRECT], "grant_types": ["client_credentials"]}),
        json!({"redirect_uris": [REDIRECT], "token_endpoint_auth_method": "tls_client_auth"}),
        json!({"redirect_uris": [REDIRECT], "client_name": "x".repeat(20_000)}),
    ] {
        assert_refused(&register(&server, metadata).await, 400, "invalid_client_metadata");
    }
    let answers =
        futures::future::join_all((0..60).map(|_| register(&server, json!({"redirect_uris": [REDIRECT]})))).await;
    let slowed = answers.iter().find(|answer| answer.status == 429).expect("a limit");
    assert_eq!(header(slowed, "retry-after"), "60");
}

#[tokio::test]
async fn a_bad_request_for_authorization_reaches_only_a_registered_redirect() {
    let server = notes().started().await;
    let (owner, nobody) = (server.owner().await, server.anonymous());
    let flow = Flow::new(&server, &owner).await;
    assert_refused(&flow.authorize(&[("client_id", "unknown")]).await, 400, "invalid_client");
    for uri in ["https://other.example.test/callback", &format!("{REDIRECT}/more")] {
        assert_refused(&flow.authorize(&[("redirect_uri", uri)]).await, 400, "invalid_request");
        let request = encode(&[("client_id", &flow.id), ("redirect_uri", uri)], &[]);
        owner
            .action("decide-mcp-authorization", json!({"request": request, "approve": true}))
            .await
            .assert_error(400, "redirect_uri");
    }
    for (change, code) in [
        (("code_challenge", ""), "invalid_request"),
        (("code_challenge_method", "plain"), "invalid_request"),
        (("response_type", "token"), "unsupported_response_type"),
        (("scope", "admin"), "invalid_scope"),
        (("resource", "https://other.example.test/_agent-native/mcp"), "invalid_target"),
    ] {
        let answer = flow.authorize(&[change]).await;
        let told = query_of(header(&answer, "location"));
        assert_eq!(
            (answer.status, &*told["error"], &*told["state"], &*told["iss"]),
            (303, code, "a b&c", server.url())
        );
        assert_refused(
            &Flow { person: &nobody, server: &server, id: flow.id.clone() }.authorize(&[change]).await,
            400,
            code,
        );
    }
    let denied = query_of(&flow.decide(&[], json!({"approve": false})).await);
    assert_eq!((&*denied["error"], denied.get("code")), ("access_denied", None));
}

#[tokio::test]
async fn a_code_works_once_for_its_own_client_and_verifier() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let (flow, other) = (Flow::new(&server, &owner).await, Flow::new(&server, &owner).await);
    let code = flow.code(&[]).await;
    let notes_endpoint = format!("{}/notes/_agent-native/mcp", server.url());
    for (change, status, error) in [
        (("code_verifier", CHALLENGE), 400, "invalid_grant"),
        (("code_verifier", ""), 400, "invalid_request"),
        (("redirect_uri", "https://client.example.test/other"), 400, "invalid_grant"),
        (("client_id", &other.id), 400, "invalid_grant"),
        (("client_id", "unknown"), 401, "invalid_client"),
        (("grant_type", "password"), 400, "unsupported_grant_type"),
        (("resource", &notes_endpoint), 400, "invalid_target"),
    ] {
        assert_refused(&flow.redeem(&code, &[change]).await, status, error);
    }
    let tokens = flow.redeem(&code, &[]).await.ok();
    assert_eq!(flow.status_with(&tokens).await, 200);
    assert_refused(&flow.redeem(&code, &[]).await, 400, "invalid_grant");
    assert_eq!(flow.status_with(&tokens).await, 401, "a replay ends what the code led to");
}

#[tokio::test]
async fn a_client_with_a_secret_must_show_it() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let metadata = json!({"redirect_uris": [REDIRECT], "token_endpoint_auth_method": "client_secret_basic"});
    let registered = register(&server, metadata).await.body;
    let flow = Flow { server: &server, person: &owner, id: registered["client_id"].as_str().unwrap().into() };
    let code = flow.code(&[]).await;
    assert_refused(&flow.redeem(&code, &[]).await, 401, "invalid_client");
    let form = [("grant_type", "authorization_code"), ("code", &code), ("code_verifier", VERIFIER), ("client_id", "")];
    let with = |secret| Answer::to(flow.form("token", &form, &[]).basic_auth(&flow.id, secret));
    assert_refused(&with(Some("wrong")).await, 401, "invalid_client");
    with(registered["client_secret"].as_str()).await.ok();
}

switchboard_testkit::on_both_databases! {
    async fn a_refresh_token_works_twice_at_once_and_a_minute_later_ends_the_grant(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let flow = Flow::new(&server, &owner).await;
        let first = flow.tokens(&[]).await;
        let (one, two) = tokio::join!(flow.refresh(&first), flow.refresh(&first));
        let (one, two) = (one.ok(), two.ok());
        assert_ne!(one["refresh_token"], first["refresh_token"]);
        assert_eq!((flow.status_with(&one).await, flow.status_with(&two).await), (200, 200));
        assert_eq!(owner.action("list-mcp-connections", json!({})).await.ok()["connections"][0]["client"], "Tester");

        alter(&database, sql!("UPDATE oauth_tokens SET used_at = used_at - 60000")).await;
        let latest = flow.refresh(&two).await.ok();
        assert_refused(&flow.refresh(&first).await, 400, "invalid_grant");
        assert_eq!((flow.status_with(&one).await, flow.status_with(&latest).await), (401, 401));
        assert_refused(&flow.refresh(&latest).await, 400, "invalid_grant");
    }
}

#[tokio::test]
async fn a_token_works_at_its_own_endpoint_until_it_expires_and_nowhere_else() {
    let database = Database::sqlite();
    let server = workspace().with_env([("DATABASE_URL", database.url())]).started().await;
    let owner = server.owner().await;
    let flow = Flow::new(&server, &owner).await;
    let tokens = flow.tokens(&[("resource", &format!("{}/sales/_agent-native/mcp", server.url()))]).await;
    let mcp = flow.mcp(&tokens);
    assert!(mcp.in_app("sales").has_tool("run-query").await);
    let assert_invalid = async |mcp: Mcp| {
        let answer = mcp.send("tools/list", json!({})).await;
        assert!(
            answer.status == 401 && header(&answer, "www-authenticate").contains(r#"error="invalid_token""#),
            "{answer:?}"
        );
    };
    assert_invalid(mcp.clone()).await;
    assert_invalid(mcp.in_app("stock")).await;
    assert_invalid(Mcp::new(&server, &tokens["refresh_token"]).in_app("sales")).await;

    let as_bearer = server.anonymous().with_header("authorization", format!("Bearer {}", mcp.token));
    assert_eq!(as_bearer.action("create-access-token", json!({"name": "more"})).await.status, 401);
    assert_eq!(as_bearer.in_app("sales").get("/actions").await.status, 401);

    alter(&database, sql!("UPDATE oauth_tokens SET expires_at = expires_at - 3600001")).await;
    assert_invalid(mcp.in_app("sales")).await;
    assert!(flow.mcp(&flow.refresh(&tokens).await.ok()).in_app("sales").has_tool("run-query").await);
}

#[tokio::test]
async fn too_little_scope_is_a_403_that_names_what_is_needed() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let flow = Flow::new(&server, &owner).await;
    let asked = [("scope", "mcp:read mcp:write offline_access")];
    let code = &query_of(&flow.decide(&asked, json!({"approve": true, "readOnly": true})).await)["code"];
    let tokens = flow.redeem(code, &asked).await.ok();
    assert_eq!(tokens["scope"], "mcp:read");
    let mcp = flow.mcp(&tokens);
    assert_eq!(
        mcp.list("tools", "name").await.iter().filter(|it| it.contains("note") || *it == "ask_app").collect::<Vec<_>>(),
        ["list-notes"]
    );
    for (answer, scope) in [
        (mcp.try_call("add-note", json!({"text": "no"})).await, "mcp:write"),
        (mcp.try_call("ask_app", json!({"message": "add a note"})).await, "mcp:write"),
        (mcp.send("resources/read", json!({"uri": "ui://switchboard/view"})).await, "mcp:apps"),
    ] {
        let ending = format!(r#"scope="mcp:read {scope}", error="insufficient_scope""#);
        assert!(answer.status == 403 && header(&answer, "www-authenticate").ends_with(&ending), "{answer:?}");
    }
    assert_eq!(mcp.call("list-notes", json!({})).await, json!({"notes": []}));
}

#[tokio::test]
async fn a_connection_is_ended_by_its_client_its_person_or_an_admin() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let (ada, bob) = (
        server.invite(&owner, "ada@example.test", "member").await,
        server.invite(&owner, "bob@example.test", "member").await,
    );
    let flow = Flow::new(&server, &ada).await;
    let listed =
        async |person: &Client| person.action("list-mcp-connections", json!({})).await.ok()["connections"].take();
    for person in [&ada, &owner] {
        let tokens = flow.tokens(&[]).await;
        let id = json!({"id": listed(person).await[0]["id"]});
        assert_eq!(listed(&bob).await, json!([]));
        bob.action("revoke-mcp-connection", id.clone()).await.assert_error(404, "no connection");
        person.action("revoke-mcp-connection", id).await.ok();
        assert_eq!(flow.status_with(&tokens).await, 401);
        assert_refused(&flow.refresh(&tokens).await, 400, "invalid_grant");
    }
    let (tokens, stranger) = (flow.tokens(&[]).await, Flow::new(&server, &bob).await);
    for (client, status) in [(&stranger, 200), (&flow, 401), (&flow, 401)] {
        Answer::to(client.form("revoke", &[("token", tokens["refresh_token"].as_str().unwrap())], &[])).await.ok();
        assert_eq!(flow.status_with(&tokens).await, status);
    }
}

#[tokio::test]
async fn a_metadata_document_is_never_fetched_from_inside_and_a_recent_one_is_used() {
    let database = Database::sqlite();
    let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
    let owner = server.owner().await;
    let inside = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    inside.set_nonblocking(true).unwrap();
    let port = inside.local_addr().unwrap().port();
    let flow = Flow { server: &server, person: &owner, id: format!("https://127.0.0.1:{port}/client.json") };
    for id in [flow.id.clone(), flow.id.replace("127.0.0.1", "localhost")] {
        let answer = flow.authorize(&[("client_id", &id)]).await;
        assert_refused(&answer, 400, "invalid_client");
        assert!(answer.body["error_description"].as_str().unwrap().contains("internal address"), "{}", answer.body);
    }

    // As a fetch leaves it.
    let stored = "INSERT INTO oauth_clients (id, name, redirect_uris, seen_at) VALUES ($1, 'Published', $2, {now})";
    alter(&database, sql!(stored, flow.id, json!([REDIRECT]).to_string())).await;
    let request = &query_of(header(&flow.authorize(&[]).await, "location"))["request"];
    let shown = owner.action("describe-mcp-authorization", json!({"request": request})).await.ok();
    assert_eq!((&shown["client"], &shown["publisher"]), (&json!("Published"), &json!(format!("127.0.0.1:{port}"))));
    assert_eq!(flow.status_with(&flow.tokens(&[]).await).await, 200);
    assert!(inside.accept().is_err());
}

#[tokio::test]
async fn deactivating_a_person_ends_their_connections_for_good() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let ada = server.invite(&owner, "ada@example.test", "member").await;
    let flow = Flow::new(&server, &ada).await;
    let tokens = flow.tokens(&[]).await;
    for action in ["deactivate-user", "reactivate-user"] {
        owner.action(action, json!({"email": "ada@example.test"})).await.ok();
        assert_eq!(flow.status_with(&tokens).await, 401);
        assert_refused(&flow.refresh(&tokens).await, 400, "invalid_grant");
    }
}
