//! Other people's SDKs and servers, since a fake of our own shares our misreadings.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    sync::LazyLock,
};

use switchboard_testkit::model::Gate;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;

const PACKAGES: [&str; 5] = [
    "@a2a-js/sdk@1.3",
    "express@5",
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@readme/oas-examples@8.2.2",
    "@stoplight/prism-cli@5.12.0",
];
const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";

/// A folder with the partners installed, and our scripts for them.
static PARTNERS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("partners");
    std::fs::create_dir_all(&folder).unwrap();
    let run = |words: &[&str]| {
        let status = std::process::Command::new(words[0]).args(&words[1..]).current_dir(&folder).status();
        assert!(status.is_ok_and(|status| status.success()), "{words:?}");
    };
    run(&[&["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", "."][..], &PACKAGES].concat());
    run(&["python3", "-m", "venv", "python"]);
    run(&["python/bin/python", "-m", "pip", "install", "--quiet", "a2a-sdk[http-server]==1.4.*", "uvicorn"]);
    for script in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/partners").read_dir().unwrap().flatten() {
        std::fs::copy(script.path(), folder.join(script.file_name())).unwrap();
    }
    folder
});

const SDKS: [[&str; 2]; 2] = [["node", "agent.mjs"], ["python/bin/python", "agent.py"]];

fn partner(words: &[&str]) -> Command {
    let mut command = Command::new(if words[0].contains('/') { PARTNERS.join(words[0]) } else { words[0].into() });
    command.args(&words[1..]).current_dir(&*PARTNERS).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

/// Starts a partner's server, and returns it with its address.
async fn listening(words: &[&str]) -> (Child, String) {
    let mut child = partner(words).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    loop {
        if let Some((_, url)) = lines.next_line().await.unwrap().expect("it starts").split_once("listening on ") {
            let url = url.to_owned();
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (child, url);
        }
    }
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn the_official_a2a_sdks_call_us_in_both_versions() {
    let gate = Gate::new();
    let model = FakeModel::start(move |request| match &*request.last_user_text() {
        "wait" => Reply::text("Never").hold(&gate),
        _ => Reply::deltas(["Hello ", "there"]),
    })
    .await;
    let (server, owner) = start(switchboard().with_env(model.env())).await;
    let token = owner.action("create-access-token", json!({"name": "peer"})).await.ok()["token"].clone();
    for (sdk, version) in SDKS.iter().flat_map(|sdk| [(sdk, "1.0"), (sdk, "0.3")]) {
        let output =
            partner(&[sdk[0], sdk[1], "call", version, server.url(), token.as_str().unwrap()]).output().await.unwrap();
        assert!(output.status.success(), "{sdk:?} {version}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(
            serde_json::from_slice::<Value>(&output.stdout).unwrap(),
            json!({"answer": "Hello there", "streamed": "Hello there", "listed": true, "versions": [version],
                   "states": ["TASK_STATE_WORKING", "TASK_STATE_CANCELED"]}),
            "{sdk:?}"
        );
    }
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn we_call_the_official_a2a_sdks_in_both_versions() {
    let model = router("shouter", |_| unreachable!()).await;
    for (sdk, version) in SDKS.iter().flat_map(|sdk| [(sdk, "1.0"), (sdk, "0.3")]) {
        let (_agent, url) = listening(&[sdk[0], sdk[1], "serve", version]).await;
        let server = workspace(&[("apps/shouter/app.toml", format!("a2a = '{url}'"))]);
        let (_server, owner) = start(server.with_env(model.env())).await;
        assert_eq!(owner.say("hello").await.finished().await.text(), r#"{"answer":"HELLO"}"#, "{sdk:?} {version}");
    }
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn the_reference_mcp_server_is_an_app_over_every_transport() {
    let (_new, streamable) = listening(&["node", "--import", "./loopback.mjs", EVERYTHING, "streamableHttp"]).await;
    let (_old, sse) = listening(&["node", "--import", "./loopback.mjs", EVERYTHING, "sse"]).await;
    let server = workspace(&[
        ("apps/stdio/app.toml", format!("command = ['node', '{}', 'stdio']", PARTNERS.join(EVERYTHING).display())),
        ("apps/streamable/app.toml", format!("mcp = '{streamable}/mcp'")),
        ("apps/sse/app.toml", format!("mcp = '{sse}/sse'")),
    ]);
    let (_server, owner) = start(server).await;
    for id in ["stdio", "streamable", "sse"] {
        let app = owner.in_app(id);
        assert_eq!(app.action("echo", json!({"message": "hi"})).await.ok(), "Echo: hi", "{id}");
        assert!(
            app.action("get-structured-content", json!({"location": "Chicago"})).await.ok()["temperature"].is_number()
        );
        assert!(app.action("get-tiny-image", json!({})).await.ok().to_string().contains("image/png"));
        app.action("get-sum", json!({"a": 1})).await.assert_error(400, "\"b\"");
        until_healthy(&owner, id).await;
    }
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn the_petstore_is_an_app_whose_requests_a_validating_mock_accepts() {
    for file in ["3.0/yaml/petstore.yaml", "3.1/json/petstore.json"] {
        let file = PARTNERS.join("node_modules/@readme/oas-examples").join(file).display().to_string();
        let (_mock, url) =
            listening(&["node", "node_modules/.bin/prism", "mock", "-h", "127.0.0.1", "-p", "0", "-m", "false", &file])
                .await;
        let manifest = format!(
            "openapi = '{file}'\nbase_url = '{url}'\nheaders = {{ api_key = 'k', authorization = 'Bearer k' }}"
        );
        let (_server, owner) = start(workspace(&[("apps/pets/app.toml", manifest)])).await;
        let pets = owner.in_app("pets");
        assert_eq!(pets.get("/actions/getPetById?petId=7").await.ok()["name"], "doggie");
        assert!(pets.action("findPetsByStatus", json!({"status": ["sold", "pending"]})).await.ok().is_array());
        let order = json!({"body": {"petId": 7, "quantity": 1, "status": "placed"}});
        assert_eq!(pets.action("placeOrder", order).await.ok()["status"], "placed");
        pets.action("placeOrder", json!({"body": {"status": "lost"}})).await.assert_error(400, "body.status");
        until_healthy(&owner, "pets").await;
    }
}
