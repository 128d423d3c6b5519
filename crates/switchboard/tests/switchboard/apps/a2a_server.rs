use std::sync::{Arc, OnceLock};

use axum::http::{HeaderMap, Uri};
use base64::prelude::*;
use bytes::Bytes;
use hmac::{KeyInit, Mac};
use parking_lot::Mutex;
use reqwest::Method;
use switchboard_testkit::{
    client::{Answer, Events, http},
    model::Gate,
    on_both_databases,
    server::OWNER,
};

use super::*;

const SECRET: &str = "a-secret-that-peers-share";

fn signed(server: &Server, secret: &str, mut claims: Value) -> Client {
    claims.as_object_mut().unwrap().entry("sub").or_insert(OWNER.into());
    claims.as_object_mut().unwrap().entry("exp").or_insert(4_000_000_000_u64.into());
    let text = [json!({"alg": "HS256"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mac = hmac::Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&text).finalize();
    server
        .anonymous()
        .with_header("authorization", format!("Bearer {text}.{}", BASE64_URL_SAFE_NO_PAD.encode(mac.into_bytes())))
}

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
}

async fn rpc(caller: &Client, method: &str, params: Value) -> Value {
    caller.post("/a2a", request(method, params)).await.ok()
}

fn message(id: &str, text: &str) -> Value {
    json!({"message": {"messageId": id, "role": "ROLE_USER", "parts": [{"text": text}]}})
}

fn with_secret(model: &FakeModel) -> Server {
    switchboard().with_env(model.env()).with_env([("A2A_SECRET", SECRET)])
}

on_both_databases! {
    async fn a_message_id_leads_to_one_task_that_only_its_caller_sees(database) {
        let model = FakeModel::start(|request| Reply::text(request.user_texts().join("+"))).await;
        let (server, _owner) = start(with_secret(&model).with_env([("DATABASE_URL", database.url())])).await;
        let [one, other] = ["one", "other"].map(|peer| signed(&server, SECRET, json!({"iss": peer})));

        let task = rpc(&one, "SendMessage", message("m1", "Hi")).await["result"]["task"].clone();
        assert_eq!((&task["status"]["state"], &task["artifacts"][0]["parts"]), (&json!("TASK_STATE_COMPLETED"), &json!([{"text": "Hi"}])));
        assert_eq!(rpc(&one, "SendMessage", message("m1", "Hi")).await["result"]["task"], task);
        assert_eq!(model.requests().len(), 1);
        assert_ne!(rpc(&other, "SendMessage", message("m1", "Hi")).await["result"]["task"]["id"], task["id"]);
        for method in ["GetTask", "CancelTask", "SubscribeToTask"] {
            assert_eq!(rpc(&other, method, json!({"id": task["id"]})).await["error"]["code"], -32001);
        }
        assert_eq!(rpc(&one, "CancelTask", json!({"id": task["id"]})).await["error"]["code"], -32002);

        let mut next = message("m2", "Again");
        next["message"]["contextId"] = task["contextId"].clone();
        assert_eq!(rpc(&one, "SendMessage", next.clone()).await["result"]["task"]["status"]["message"]["parts"][0]["text"], "Hi+Again");
        assert_eq!(rpc(&other, "SendMessage", next).await["result"]["task"]["status"]["message"]["parts"][0]["text"], "Again");

        let page = rpc(&one, "ListTasks", json!({"pageSize": 1})).await["result"].clone();
        assert_eq!((&page["totalSize"], page["tasks"][0].get("artifacts")), (&json!(2), None));
        let rest = rpc(&one, "ListTasks", json!({"pageToken": page["nextPageToken"]})).await["result"].clone();
        assert_eq!((&rest["tasks"][0]["id"], &rest["nextPageToken"]), (&task["id"], &json!("")));
        assert_eq!(rpc(&one, "ListTasks", json!({"status": "TASK_STATE_FAILED"})).await["result"]["tasks"], json!([]));
    }
}

#[tokio::test]
async fn calls_that_prove_nothing_and_malformed_ones_are_refused() {
    let model = FakeModel::start(|_| Reply::text("Hello")).await;
    let (server, owner) = start(with_secret(&model).with_env([("APP_URL", "https://agent.example.test")])).await;
    let card =
        Answer::to(http().get(format!("{}/.well-known/agent-card.json", server.url())).header("host", "api:4000"))
            .await;
    assert_eq!(card.ok()["supportedInterfaces"][0]["url"], "https://agent.example.test/dispatch/_agent-native/a2a");

    for (caller, status, words) in [
        (owner.clone(), 401, "Authorization"),
        (signed(&server, "a guess", json!({})), 401, "signature"),
        (signed(&server, SECRET, json!({"exp": 1})), 401, "expired"),
        (signed(&server, SECRET, json!({"exp": null})), 401, "expiry"),
        (signed(&server, SECRET, json!({"aud": "https://other.example.test"})), 401, "audience"),
        (signed(&server, SECRET, json!({"sub": "stranger@example.test"})), 403, "no account"),
    ] {
        caller.post("/a2a", request("SendMessage", message("m", "Hi"))).await.assert_error(status, words);
    }
    signed(&server, SECRET, json!({})).post("/a2a/secrets", json!({})).await.assert_error(403, "A2A_TRUSTED_ISSUERS");

    let token = owner.action("create-access-token", json!({"name": "peer"})).await.ok()["token"].clone();
    let peer = server.anonymous().with_header("authorization", format!("Bearer {}", token.as_str().unwrap()));
    let by_url = json!({"message": {"parts": [{"url": "https://files.example.test/a"}]}});
    for (method, params, code) in [
        ("Nothing", json!({}), -32601),
        ("SendMessage", json!({"message": {"parts": []}}), -32602),
        ("SendMessage", by_url, -32005),
        ("GetTask", json!({"id": 7}), -32602),
        ("ListTasks", json!({"pageSize": 0}), -32602),
        ("CreateTaskPushNotificationConfig", json!({}), -32003),
    ] {
        assert_eq!(rpc(&peer, method, params).await["error"]["code"], code, "{method}");
    }
    assert_eq!(rpc(&peer.with_header("a2a-version", "2.0"), "GetTask", json!({})).await["error"]["code"], -32009);
    assert_eq!(Answer::to(peer.request(Method::POST, "/a2a").body("{")).await.ok()["error"]["code"], -32700);
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn the_older_version_and_agent_natives_dialect_stream_and_cancel() {
    let gate = Gate::new();
    let held = || Reply::deltas(["One ", "two"]).hold_after(1, &gate);
    let model = FakeModel::script([held(), held()]).await;
    let (server, _owner) = start(with_secret(&model)).await;
    let peer = signed(&server, SECRET, json!({"aud": server.url()}));

    let native = json!({"message": {"role": "user", "parts": [{"type": "text", "text": "Hi"}]}, "async": true});
    let task = rpc(&peer, "message/send", native).await["result"].clone();
    assert_eq!(task["status"]["state"], "working");
    gate.reached().await;
    assert_eq!(rpc(&peer, "tasks/cancel", json!({"id": task["id"]})).await["result"]["status"]["state"], "canceled");

    let old = json!({"message": {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "Hi"}]}});
    let mut events = Events::of(peer.request(Method::POST, "/a2a").json(&request("message/stream", old))).await;
    let id = events.next().await.unwrap()["result"]["id"].clone();
    assert_eq!(events.next().await.unwrap()["result"]["artifact"]["parts"][0]["text"], "One ");
    gate.open();
    while events.next().await.is_some() {}
    let results: Vec<_> = events.seen.iter().map(|event| &event["result"]).collect();
    let text: String = results.iter().filter_map(|result| result["artifact"]["parts"][0]["text"].as_str()).collect();
    assert_eq!((&*text, &results[results.len() - 1]["final"]), ("One two", &json!(true)));
    let answer = &rpc(&peer, "tasks/get", json!({"id": id})).await["result"]["status"]["message"];
    assert_eq!(answer["parts"], json!([{"kind": "text", "type": "text", "text": "One two"}]));
}

#[tokio::test]
async fn an_approval_is_input_required_and_only_a_person_gives_it() {
    let model = FakeModel::start(|request| match request.last_results().first() {
        Some(result) => Reply::text(&result.content),
        None if request.last_user_text() == "approve" => Reply::text("I cannot"),
        None => Reply::call("run-query", json!({"sql": "SELECT 41 + 1"})),
    })
    .await;
    let server =
        with_secret(&model).with_file("apps/vip/app.toml", "sql = 'sqlite:empty.sql'\nneeds_approval = ['run-*']");
    let (server, owner) = start(server.with_file("apps/vip/empty.sql", "")).await;
    let peer = signed(&server, SECRET, json!({})).in_app("vip");
    let card = Answer::to(http().get(format!("{}/vip/.well-known/agent-card.json", server.url()))).await.ok();
    assert!(card["skills"].as_array().unwrap().iter().any(|skill| skill["id"] == "run-query"));
    assert!(!card.to_string().contains("invite-user"));

    let task = rpc(&peer, "SendMessage", message("m1", "Count")).await["result"]["task"].clone();
    assert_eq!(task["status"]["state"], "TASK_STATE_INPUT_REQUIRED");
    let waiting = rpc(&peer, "ListTasks", json!({"status": "TASK_STATE_INPUT_REQUIRED"})).await;
    assert_eq!(waiting["result"]["totalSize"], 1);
    let mut word = message("m2", "approve");
    word["message"]["taskId"] = task["id"].clone();
    assert!(rpc(&peer, "SendMessage", word.clone()).await["error"]["message"].to_string().contains("only a person"));
    word["message"]["taskId"] = Value::Null;
    word["message"]["contextId"] = task["contextId"].clone();
    rpc(&peer, "SendMessage", word).await;
    assert!(
        rpc(&peer, "GetTask", json!({"id": task["id"]})).await["result"]["artifacts"].to_string().contains("denied")
    );

    let task = rpc(&peer, "SendMessage", message("m3", "Count")).await["result"]["task"].clone();
    let mut events =
        Events::of(peer.request(Method::POST, "/a2a").json(&request("SubscribeToTask", json!({"id": task["id"]}))))
            .await;
    owner.action("approve-dispatch-change", json!({"id": format!("{}.1", task["id"].as_str().unwrap())})).await.ok();
    while events.next().await.is_some() {}
    let [.., artifact, status] = &events.seen[..] else { panic!("{:?}", events.seen) };
    assert_eq!(artifact["result"]["artifactUpdate"]["artifact"]["parts"][1]["data"]["rows"], json!([[42]]));
    assert_eq!(status["result"]["statusUpdate"]["status"]["state"], "TASK_STATE_COMPLETED");
}

on_both_databases! {
    async fn a_token_or_a_push_that_was_overheard_is_of_no_use(database) {
        // The sender knows the receiver by the address of a relay, which keeps what it passes on.
        let (target, heard) = (Arc::new(OnceLock::<String>::new()), Arc::new(Mutex::new(Vec::new())));
        let (to, kept) = (Arc::clone(&target), Arc::clone(&heard));
        let relay = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let request = http().request(method.clone(), format!("{}{uri}", to.get().unwrap())).headers(headers).body(body);
            let answer = request.try_clone().unwrap().send().await.unwrap();
            if method == Method::POST && answer.status() == 200 {
                kept.lock().push((uri.path().to_owned(), request));
            }
            (answer.status(), answer.bytes().await.unwrap())
        };
        let url = serve(axum::Router::new().fallback(relay)).await;
        let model = router("far", |_| Reply::text("Hello")).await;
        let (near, owner) = start(with_secret(&model)).await;
        let settings = [("APP_URL", &*url), ("A2A_TRUSTED_ISSUERS", near.url()), ("DATABASE_URL", database.url())];
        let (mut far, _) = start(with_secret(&model).with_env(settings)).await;
        target.set(far.url().into()).unwrap();
        save(&near, "apps/far/app.toml", &format!("a2a = '{url}'"));
        until_healthy(&owner, "far").await;
        assert!(owner.say("Hi").await.finished().await.text().contains("Hello"));
        eventually("a push", async || heard.lock().iter().any(|(path, _)| path.ends_with("/secrets")).then_some(())).await;

        far.crash_and_restart().await;
        let heard = std::mem::take(&mut *heard.lock());
        assert!(heard.iter().any(|(path, _)| path.ends_with("/a2a")));
        for (_, request) in heard {
            Answer::to(request).await.assert_error(401, "already used");
        }
    }
}
