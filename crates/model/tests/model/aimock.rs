//! Our fake shares our reading of the formats, so they are also tried against a mock written by others.

use std::path::Path;
use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::{Chat, calls, open};

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn parallel_calls_and_an_answer_on_every_format() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("aimock");
    let mut npm = Command::new("npm");
    npm.args(["install", "--no-audit", "--no-fund", "--ignore-scripts", "@copilotkit/aimock@1.44.0", "--prefix"]);
    assert!(npm.arg(&folder).status().await.expect("npm is installed").success());

    let (cities, answer) =
        ([json!({ "city": "Oslo" }), json!({ "city": "Rome" })], "It is mild in both of those cities.");
    let tool_calls = cities.each_ref().map(|city| json!({ "name": "get-weather", "arguments": city }));
    let fixtures = json!({ "fixtures": [
        { "match": { "hasToolResult": true }, "response": { "content": answer } },
        { "match": { "userMessage": "Weather?" }, "response": { "toolCalls": tool_calls } },
    ]});
    std::fs::write(folder.join("fixtures.json"), fixtures.to_string()).unwrap();
    let mut node = Command::new("node");
    node.args(["node_modules/@copilotkit/aimock/dist/cli.js", "-h", "127.0.0.1", "-p", "0", "-f", "fixtures.json"]);
    let mut server = node.current_dir(&folder).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let url = loop {
        if let Some((_, url)) = lines.next_line().await.unwrap().expect("aimock starts").split_once("listening on ") {
            break url.to_owned();
        }
    };

    let v1 = format!("{url}/v1");
    let addresses = ["ANTHROPIC_BASE_URL", "GEMINI_BASE_URL", "OLLAMA_HOST"].map(|name| (name.into(), url.clone()));
    for (name, api) in [
        ("anthropic/claude-sonnet-5-5", ""),
        ("openai/gpt-5.6", "responses"),
        ("openai/gpt-4.1", "chat"),
        ("gemini/gemini-3.8-flash", ""),
        ("ollama/llama3.2", ""),
    ] {
        let choice = [("AGENT_MODEL", name), ("OPENAI_BASE_URL", &v1), ("OPENAI_API", api)];
        let mut chat = Chat::new(open(addresses.to_vec(), &choice).await.unwrap());
        let response = chat.say("Weather?").await.expect(name);
        assert_eq!(calls(&response).iter().map(|call| call.input.clone()).collect::<Vec<_>>(), cities, "{name}");
        assert_eq!(chat.answer(&response, "12").await.expect(name).text(), answer, "{name}");
    }
}
