//! A real model in a real Ollama, set up by the script that users run.

use std::process::Stdio;

use switchboard_model::ModelError;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::{Chat, calls, open};

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn a_real_model_calls_a_tool_and_reads_its_result() {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/local-model"));
    // Nothing answers on port 0, so the script starts an Ollama of its own, and stops it when our pipe closes.
    script.envs([("OLLAMA_HOST", "127.0.0.1:0"), ("LOCAL_MODEL", "smollm2-tools")]);
    script.args(["sh", "-c", "echo $AGENT_MODEL $OLLAMA_HOST; cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut script = script.spawn().unwrap();
    let ready = BufReader::new(script.stdout.take().unwrap()).lines().next_line().await.unwrap();
    let (name, host) = ready.as_deref().and_then(|line| line.split_once(' ')).expect("the script gets a model ready");
    let settings = [("AGENT_MODEL", name), ("OLLAMA_HOST", host), ("AGENT_MODEL_TIMEOUT", "900")];
    let mut chat = Chat::new(open(vec![], &settings).await.unwrap());

    let response = chat.say("What is the weather in Oslo?").await.unwrap();
    let [call] = calls(&response)[..] else { panic!("{response:?}") };
    assert_eq!((&*call.name, call.input["city"].as_str()), ("get-weather", Some("Oslo")));
    let answer = chat.answer(&response, r#"{"celsius": 17, "sky": "clear"}"#).await.unwrap();
    println!("{response:?}\n{answer:?}");
    assert!(answer.text().contains("17") && answer.usage.input > response.usage.input, "{answer:?}");

    let outcome = chat.say(&"and so on ".repeat(5000)).await;
    assert!(matches!(outcome, Err(ModelError::Overflow(_))), "{outcome:?}");

    assert!(script.wait().await.unwrap().success());
    assert!(tokio::net::TcpStream::connect(host).await.is_err(), "the script stops what it started");
}
