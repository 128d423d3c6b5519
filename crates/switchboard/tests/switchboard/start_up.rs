use serde_json::json;
use switchboard_testkit::wait::eventually;

use crate::support::{notes, switchboard};

#[tokio::test]
async fn with_no_model_it_starts_and_says_how_to_add_one() {
    let server = switchboard().started().await;
    assert_eq!(server.anonymous().get("/health").await.ok()["status"], "ok");
    eventually("the hint", async || server.log().contains("ANTHROPIC_API_KEY").then_some(())).await;
    let error = server.owner().await.say("hello").await.until("error").await;
    assert!(error["error"].as_str().unwrap().contains("ANTHROPIC_API_KEY"), "{error}");
}

#[tokio::test]
async fn the_printed_link_has_a_token_that_makes_the_owner() {
    let server = notes().with_env([("SETUP_TOKEN", "")]).started().await;
    let token =
        eventually("the link", async || Some(server.log().split_once("#token=")?.1.lines().next()?.to_owned())).await;
    let owner = server.anonymous().register("ada@example.test", &token).await;
    assert_eq!(owner.get("/auth/session").await.ok()["role"], "owner");
}

#[tokio::test]
async fn a_bad_setting_stops_the_start_and_is_named() {
    let running = notes().started().await;
    let taken_port = running.url().rsplit(':').next().unwrap();
    let taken_data = running.dir().join("data");
    for (name, value, words) in [
        ("PORT", taken_port, "is in use"),
        ("PORT", "http", "PORT cannot be"),
        ("DATA_DIR", taken_data.to_str().unwrap(), "another server is using"),
        ("DATABASE_URL", "mysql://app:hunter2@db/x", "postgres://"),
        ("APP_URL", "agent.example.test", "APP_URL"),
        ("AGENT_MAX_STEPS", "0", "AGENT_MAX_STEPS"),
    ] {
        let ran = notes().with_env([(name, value)]).run(&["serve"], "").await;
        assert!(
            ran.code == Some(1) && ran.stderr.contains(words) && !ran.stderr.contains("hunter2"),
            "{name}: {ran:?}"
        );
    }
    running.owner().await.action("add-note", json!({"text": "unharmed"})).await.ok();
}

#[tokio::test]
async fn a_dotenv_file_is_read_as_people_save_it_and_the_environment_wins() {
    let saved = "\u{feff}# Settings\r\nexport DATA_DIR=\"my data\" \r\n\r\nSETUP_TOKEN=from-the-file\r\n";
    let server = notes().with_file(".env", saved).started().await;
    server.owner().await;
    assert!(server.dir().join("my data/switchboard.db").exists());

    let ran = notes().with_file(".env", "A=1\nthis is hunter2\n").run(&["serve"], "").await;
    assert!(ran.stderr.contains(".env: line 2") && !ran.stderr.contains("hunter2"), "{ran:?}");
}
