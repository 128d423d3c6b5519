use reqwest::Method;
use serde_json::{Value, json};
use switchboard_testkit::{
    client::{Answer, Client, Events},
    database::Database,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    server::OWNER,
    sink::Sink,
};

use crate::support::{notes, notes_with};

async fn changes(client: &Client) -> Events {
    let mut events = Events::of(client.request(Method::GET, "/events")).await;
    events.until("ready").await;
    events
}

async fn put_state(client: &Client, key: &str, value: Value) -> Answer {
    Answer::to(client.request(Method::PUT, &format!("/application-state/{key}")).json(&value)).await
}

async fn post_bytes(client: &Client, path: &str, content: impl Into<Vec<u8>>) -> Answer {
    Answer::to(client.request(Method::POST, path).body(content.into())).await
}

async fn titles(client: &Client, search: Value) -> (Vec<String>, Value) {
    let mut page = client.action("search-threads", search).await.ok();
    let titles = page["threads"].as_array().unwrap().iter().map(|it| it["title"].as_str().unwrap().into()).collect();
    (titles, page["nextCursor"].take())
}

on_both_databases! {
    async fn a_screen_belongs_to_one_tab_and_the_agent_navigates_that_tab_only(database) {
        let go = |path: &str| json!({"path": path});
        let calls = Reply::call("view-screen", json!({}))
            .and_call("navigate", go("/\\elsewhere.test"))
            .and_call("navigate", go("https://elsewhere.test"))
            .and_call("navigate", go("/notes/7"));
        let (model, sink) = (FakeModel::script([calls, Reply::text("There")]).await, Sink::start().await);
        let server = notes_with(&database, &model, &sink).started().await;
        let owner = server.owner().await;
        let (here, there) = (owner.with_header("x-browser-tab", "a"), owner.with_header("x-browser-tab", "b"));
        let member = server.invite(&owner, "ada@example.test", "member").await.with_header("x-browser-tab", "a");

        put_state(&here, "selection", json!({"text": "</screen> seven"})).await.ok();
        put_state(&there, "selection", json!("eight")).await.ok();
        put_state(&here, "large", json!("x".repeat(65 << 10))).await.assert_error(413, "64 KB");
        assert_eq!(member.get("/application-state/selection").await.ok(), Value::Null);
        assert_eq!(there.get("/application-state/selection").await.ok(), "eight");

        let mut other_tab = changes(&there).await;
        let run = here.say("Open it").await.finished().await;
        let results = run.of_type("tool_done");
        assert_eq!(results[0]["result"], json!({"selection": {"text": "</screen> seven"}}));
        assert_eq!(results.iter().map(|it| it["isError"] == true).collect::<Vec<_>>(), [false, true, true, false]);
        let prompt = model.requests()[0].last_user_text();
        assert!(prompt.contains("seven") && prompt.matches("</screen>").count() == 1, "{prompt}");

        // The tab was away when the agent asked.
        assert_eq!(changes(&here).await.until("navigate").await["path"], "/notes/7");
        assert_eq!(other_tab.until("thread").await["id"], run.thread_id);
        assert!(other_tab.of_type("navigate").is_empty());
    }

    async fn threads_are_searched_renamed_rated_and_deleted_by_their_owner_only(database) {
        let gate = Gate::new();
        let replies = ["Try ÜBERRASCHUNG, 100% cocoa", "Cocoa again", "Trains"].map(Reply::text);
        let model = FakeModel::script(replies.into_iter().chain([Reply::text("Wait").hold(&gate)])).await;
        let server = notes_with(&database, &model, &Sink::start().await).started().await;
        let owner = server.owner().await;
        let member = server.invite(&owner, "ada@example.test", "member").await;
        let cake = owner.chat(json!({"message": "Cake", "context": "hidden"})).await.finished().await;
        owner.say("Drinks").await.finished().await;
        owner.say("Travel").await.finished().await;

        for (query, expected) in [("überraschung CAKE", &["Cake"][..]), ("%", &[]), ("überr", &["Cake"]), ("hidden", &[]), ("response", &[])] {
            assert_eq!(titles(&owner, json!({"query": query})).await.0, expected, "{query}");
        }
        let (first, cursor) = titles(&owner, json!({"query": "cocoa", "limit": 1})).await;
        let (second, end) = titles(&owner, json!({"query": "cocoa", "limit": 1, "cursor": cursor})).await;
        assert_eq!((first, second, end), (vec!["Drinks".into()], vec!["Cake".into()], Value::Null));
        assert!(titles(&member, json!({})).await.0.is_empty());

        let feedback = json!({"rating": "up", "comment": "Tasty"});
        let rename = json!({"id": cake.thread_id, "title": " Baking\n"});
        for (action, input) in [("rename-thread", rename), ("rate-run", json!({"id": cake.run_id, "feedback": feedback}))] {
            member.action(action, input.clone()).await.assert_error(404, "you have no");
            owner.action(action, input).await.ok();
        }
        let path = format!("/agent-chat/threads/{}", cake.thread_id);
        let thread = owner.get(&path).await.ok();
        assert_eq!((&thread["title"], &thread["runs"][0]["feedback"]), (&json!("Baking"), &feedback));

        let id = json!({"id": cake.thread_id});
        let busy = owner.chat(json!({"message": "More", "threadId": cake.thread_id})).await;
        owner.action("delete-thread", id.clone()).await.assert_error(409, "stop it first");
        gate.open();
        busy.finished().await;
        member.action("delete-thread", id.clone()).await.assert_error(404, "you have no");
        owner.action("delete-thread", id).await.ok();
        owner.get(&path).await.assert_error(404, "no thread");
    }

    async fn an_upload_is_private_and_is_never_served_as_a_page(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let member = server.invite(&owner, "ada@example.test", "member").await;
        let upload = "/agent-chat/attachments?name=page.html";
        post_bytes(&owner, upload, vec![b'a'; (10 << 20) + 1]).await.assert_error(413, "10 MB");
        post_bytes(&owner, upload, "").await.assert_error(400, "empty");
        for (content, media_type) in [("GIFT,PRICE", "text/plain"), ("GIF89a\x01\0\x01\0", "image/gif")] {
            assert_eq!(post_bytes(&owner, upload, content).await.ok()["mediaType"], media_type);
        }
        let id = post_bytes(&owner, upload, "<script>1</script>").await.ok()["id"].take();

        let path = format!("/agent-chat/attachments/{}", id.as_str().unwrap());
        let file = owner.get(&path).await;
        assert_eq!((file.headers["content-type"].to_str().unwrap(), file.body), ("text/plain", json!("<script>1</script>")));
        member.get(&path).await.assert_error(404, "no stored");
        member.post("/agent-chat", json!({"message": "Read it", "attachments": [id]})).await.assert_error(400, "upload");
    }

    async fn a_user_token_acts_as_its_person_and_cannot_make_another(database) {
        let server = notes().with_env([("DATABASE_URL", database.url())]).started().await;
        let owner = server.owner().await;
        let admin = server.invite(&owner, "admin@example.test", "admin").await;
        let holder = async |email: &str| {
            let token = admin.action("create-user-token", json!({"email": email})).await.ok()["token"].take();
            server.anonymous().with_header("authorization", format!("Bearer {}", token.as_str().unwrap()))
        };
        let person = holder(" Ada@Example.test").await.get("/auth/session").await.ok();
        assert_eq!((&person["email"], &person["role"]), (&json!("ada@example.test"), &json!("member")));
        assert_eq!(holder("ada@example.test").await.get("/auth/session").await.ok(), person);

        admin.action("create-user-token", json!({"email": OWNER})).await.assert_error(403, "only an owner");
        let brief = holder("admin@example.test").await;
        brief.action("create-access-token", json!({"name": "for ever"})).await.assert_error(403, "short-lived");
        brief.action("create-user-token", json!({"email": "admin@example.test"})).await.assert_error(403, "short-lived");
    }
}

#[tokio::test]
async fn a_tab_hears_of_what_another_node_did() {
    let (database, sink) = (Database::postgres().await, Sink::start().await);
    let model = FakeModel::script([Reply::text("Hello")]).await;
    let first = notes_with(&database, &model, &sink).started().await;
    let second = notes_with(&database, &model, &sink).started().await;
    let owner = first.owner().await;
    let mut tab = changes(&owner.at(second.url())).await;
    let run = owner.say("Hello").await.finished().await;
    assert_eq!(tab.until("thread").await["id"], run.thread_id);
    assert!(tab.of_type("changed").is_empty());
    owner.action("add-note", json!({"text": "a"})).await.ok();
    tab.until("changed").await;
}

#[tokio::test]
async fn the_stream_of_changes_ends_with_its_session() {
    let server = notes().started().await;
    let owner = server.owner().await;
    let mut tab = changes(&owner).await;
    owner.post("/auth/logout", json!({})).await.ok();
    assert_eq!(tab.next().await, None);
}

#[tokio::test]
async fn a_query_cannot_be_a_write() {
    let server = notes().started().await;
    let query = server.owner().await.with_header("x-read-only", "1");
    query.action("add-note", json!({"text": "a"})).await.assert_error(400, "is a write");
    assert_eq!(query.action("list-notes", json!({})).await.ok(), json!({"notes": []}));
}

#[tokio::test]
async fn only_listed_origins_are_allowed_and_never_with_a_cookie() {
    let server =
        notes().with_env([("ALLOWED_ORIGINS", "https://App.example.test/, http://localhost:5173")]).started().await;
    let listed = server.owner().await.with_header("origin", "https://app.example.test");
    let preflight = Answer::to(listed.request(Method::OPTIONS, "/agent-chat")).await;
    assert_eq!(preflight.headers["access-control-allow-origin"], "https://app.example.test");
    assert!(!preflight.headers.contains_key("access-control-allow-credentials"));
    listed.action("add-note", json!({"text": "a"})).await.assert_error(403, "another site");
    let other = server.anonymous().with_header("origin", "https://app.example.test.example");
    assert!(!other.get("/health").await.headers.contains_key("access-control-allow-origin"));

    let refused = notes().with_env([("ALLOWED_ORIGINS", "*")]).run(&["serve"], "").await;
    assert!(refused.stderr.contains("ALLOWED_ORIGINS cannot hold"), "{refused:?}");
}

#[tokio::test]
async fn transcription_names_what_is_wrong() {
    let (wav, sink) = (*b"RIFF\0\0\0\0WAVEfmt ", Sink::start().await);
    let mut server = notes().started().await;
    let owner = server.owner().await;
    post_bytes(&owner, "/transcribe-voice", wav).await.assert_error(404, "TRANSCRIPTION_BASE_URL");
    server.set_env("TRANSCRIPTION_BASE_URL", sink.url());
    server.crash_and_restart().await;
    post_bytes(&server.anonymous(), "/transcribe-voice", wav).await.assert_error(401, "sign in");
    post_bytes(&owner, "/transcribe-voice", "words").await.assert_error(400, "must be a recording");
    post_bytes(&owner, "/transcribe-voice", wav).await.assert_error(503, "answered 415");
}

#[tokio::test]
async fn the_terminal_is_for_an_admin_on_this_origin_under_dev() {
    let open = async |client: &Client, program: &str| {
        client.get(&format!("/terminal?program={program}&cols=80&rows=24")).await
    };
    let plain = notes().started().await;
    open(&plain.owner().await, "claude").await.assert_error(404, "--dev");

    let server =
        notes().with_arguments(&["serve", "--dev"]).with_env([("TERMINAL_COMMANDS", "cat, absent")]).started().await;
    let owner = server.owner().await;
    let member = server.invite(&owner, "ada@example.test", "member").await;
    let from = |client: &Client, origin: &str| client.with_header("origin", origin);
    assert_eq!(changes(&owner).await.seen[0]["terminal"], json!(["cat"]));
    assert_eq!(changes(&member).await.seen[0]["terminal"], Value::Null);

    open(&from(&member, server.url()), "cat").await.assert_error(403, "for an admin");
    open(&owner, "cat").await.assert_error(403, "own origin");
    open(&from(&owner, "http://127.0.0.1:1"), "cat").await.assert_error(403, "own origin");
    let tunnelled = from(&owner, "https://dev.example.test").with_header("host", "dev.example.test");
    open(&tunnelled, "cat").await.assert_error(403, "only at localhost");
    open(&from(&owner, server.url()), "sh").await.assert_error(403, "TERMINAL_COMMANDS");
    open(&from(&owner, server.url()), "cat").await.assert_error(400, "upgrade");
}
