//! The main job with nothing faked but Slack: `./run --local-model`, a signed DM, Dispatch, `call-agent`, SQL, a reply.

use std::{process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use switchboard_testkit::{
    client::Client,
    platform::slack::FakeSlack,
    server::{OWNER, SETUP_TOKEN},
};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

const QUESTION: &str = "summarize last week's signups";
const TRIES: usize = 5;

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn a_real_model_answers_a_slack_question_from_the_sample_database() {
    let (slack, data) = (FakeSlack::start().await, tempfile::tempdir().unwrap());
    slack.add_user("U1", OWNER);
    let mut run = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../run"));
    // Nothing answers on port 0, so the script starts an Ollama of its own.
    run.envs([
        ("OLLAMA_HOST", "127.0.0.1:0"),
        ("LOCAL_MODEL", "smollm2-tools"),
        ("PORT", "0"),
        ("SETUP_TOKEN", SETUP_TOKEN),
    ]);
    let run = run.arg("--local-model").envs(slack.env()).env("DATA_DIR", data.path()).env_remove("DATABASE_URL");
    let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
    let _stop = Terminate(Pid::from_raw(run.id().unwrap() as i32).unwrap());
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    let url = loop {
        if let Some(url) = lines.next_line().await.unwrap().expect("./run serves").strip_prefix("Listening on ") {
            break url.to_owned();
        }
    };
    let owner = Client::new(&url).register(OWNER, SETUP_TOKEN).await;

    let mut successes = 0;
    for number in 1..=TRIES {
        // A thread of its own for each try, so that none learns from the last.
        let thread = format!("1700000000.00000{number}");
        let channel = FakeSlack::direct_channel("U1");
        slack.send(&url, &slack.message("U1", &channel, QUESTION, json!({"thread_ts": thread}))).await.ok();
        let reply = async {
            loop {
                match slack.posts_in(&channel, Some(&thread)).into_iter().find(|post| !post.is_draft) {
                    Some(post) => return post.text,
                    None => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            }
        };
        let reply = tokio::time::timeout(Duration::from_mins(20), reply).await.expect("a reply");

        let id = owner.get("/agent-chat/threads").await.ok()["threads"][0]["id"].as_str().unwrap().to_owned();
        let history = owner.get(&format!("/agent-chat/threads/{id}")).await.ok();
        let events = history["runs"][0]["events"].as_array().unwrap();
        let is_right = quotes_the_database(events, &reply);
        events.iter().for_each(|event| println!("{event}"));
        println!("Try {number}, {}: {reply}\n", if is_right { "from the data" } else { "NOT from the data" });
        successes += usize::from(is_right);
    }
    println!("{successes} of {TRIES} replies quote the database");
    assert!(successes > 0 && slack.refusals().is_empty());
}

/// Whether a query succeeded, and the reply has one of the numbers that it returned.
fn quotes_the_database(events: &[Value], reply: &str) -> bool {
    let queries = events.iter().filter(|event| event["type"] == "child_tool_done" && event["tool"] == "run-query");
    let rows = queries.filter_map(|event| event["result"]["rows"].as_array()).flatten();
    let mut numbers = rows.filter_map(Value::as_array).flatten().filter(|cell| cell.is_number());
    numbers.any(|number| {
        reply.split(|it: char| !it.is_ascii_digit()).any(|word| word.parse::<u64>().is_ok_and(|it| *number == it))
    })
}

struct Terminate(Pid);

impl Drop for Terminate {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::TERM);
    }
}
