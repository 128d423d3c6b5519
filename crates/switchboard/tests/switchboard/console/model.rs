use serde_json::json;
use switchboard_testkit::model::{FakeModel, Reply};

use crate::support::switchboard;

const KEY: &str = "fake-anthropic-key";

#[tokio::test]
async fn a_pasted_key_is_tried_then_stored_encrypted_and_goes_to_no_other_address() {
    let model =
        FakeModel::script([Reply::error(401), Reply::text("OK"), Reply::text("Hello"), Reply::text("Again")]).await;
    let mut server = switchboard().started().await;
    let owner = server.owner().await;
    assert_eq!(owner.action("get-model-settings", json!({})).await.ok()["model"], json!(null));
    owner.action("test-model", json!({"provider": "anthropic"})).await.assert_error(400, "paste a key");

    let choice = json!({"provider": "anthropic", "model": FakeModel::MODEL, "apiKey": format!(" {KEY}\n"), "baseUrl": model.url()});
    owner.action("test-model", choice.clone()).await.assert_error(400, "the test call failed");
    assert_eq!(owner.action("test-model", choice.clone()).await.ok()["reply"], "OK");
    owner.action("connect-model", choice).await.ok();
    assert_eq!(owner.say("Hi").await.finished().await.text(), "Hello");

    let elsewhere = FakeModel::start(|_| Reply::text("OK")).await;
    owner.action("test-model", json!({"provider": "anthropic", "model": "x", "baseUrl": elsewhere.url()})).await;
    assert!(!format!("{:?}", elsewhere.requests()).contains(KEY) && format!("{:?}", model.requests()).contains(KEY));

    server.crash_and_restart().await;
    assert_eq!(owner.say("Hi").await.finished().await.text(), "Again");
    server.kill().await;
    for file in std::fs::read_dir(server.dir().join("data")).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default()).contains(KEY));
    }
}

#[tokio::test]
async fn a_model_of_a_running_ollama_can_be_picked() {
    let model = FakeModel::start(|_| Reply::text("OK")).await;
    let server = switchboard().with_env([("OLLAMA_HOST", model.url())]).started().await;
    let owner = server.owner().await;
    let listed = owner.action("list-ollama-models", json!({})).await.ok();
    let choice = json!({"provider": "ollama", "model": listed["models"][0]});
    assert_eq!(owner.action("test-model", choice.clone()).await.ok()["reply"], "OK");
    let connected = owner.action("connect-model", choice).await.ok();
    assert!(connected["model"].as_str().unwrap().starts_with("ollama/fake-model"));
    assert_eq!(owner.action("get-model-settings", json!({})).await.ok()["model"], connected["model"]);
}

#[tokio::test]
async fn what_the_environment_sets_is_not_saved_in_vain() {
    let model = FakeModel::start(|_| Reply::text("OK")).await;
    let server = switchboard().with_env(model.env()).started().await;
    let owner = server.owner().await;
    let connect = async |choice| owner.action("connect-model", choice).await;
    connect(json!({"provider": "anthropic", "apiKey": KEY}))
        .await
        .assert_error(409, "ANTHROPIC_API_KEY is set in the environment");
    connect(json!({"provider": "gemini", "apiKey": KEY})).await.assert_error(409, "AGENT_MODEL");
}
