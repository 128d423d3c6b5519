//! The operating system really refuses SQLite's writes here.

use std::process::Command;

use serde_json::json;
use switchboard_testkit::{
    model::{FakeModel, Gate, Reply},
    platform::slack::FakeSlack,
    server::OWNER,
};

use super::*;

/// `notes`, started by `program` with these arguments and then its path.
fn notes_under(program: &str, arguments: &[&str]) -> Server {
    let notes = std::path::Path::new(env!("CARGO_BIN_EXE_switchboard")).with_file_name("notes");
    Server::new(program).with_arguments(&[arguments, &[notes.to_str().unwrap()]].concat())
}

async fn refuses_input_and_recovers(server: Server, set_full: impl Fn(i32, bool)) {
    let (gate, slack) = (Gate::new(), FakeSlack::start().await);
    slack.add_user("U1", OWNER);
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("Answered.").hold(&held)).await;
    let server = server.with_env(model.env()).with_env(slack.env()).started().await;
    let (owner, pid) = (server.owner().await, server.pid().unwrap().as_raw_pid());
    let add = async || owner.action("add-note", json!({"text": "milk"})).await;
    let under_way = owner.say("Begun before").await;
    gate.reached().await;

    set_full(pid, true);
    let mut added = 0;
    // Its files may have a little room left in them.
    let refusal = loop {
        match add().await {
            answer if answer.status == 200 && added < 1_000 => added += 1,
            answer => break answer,
        }
    };
    refusal.assert_error(503, "disk is full");
    owner.post("/agent-chat", json!({"message": "Refused"})).await.assert_error(503, "disk is full");
    let webhook = slack.direct_message("U1", &"Refused, and sent again. ".repeat(1_000));
    slack.send(server.url(), &webhook).await.assert_error(503, "disk is full");
    assert_eq!(owner.get("/agent-chat/threads").await.ok()["threads"].as_array().unwrap().len(), 1);
    gate.open();
    switchboard_testkit::wait::eventually("the run to meet the full disk", async || {
        server.log().contains("the run was interrupted").then_some(())
    })
    .await;

    set_full(pid, false);
    assert_eq!(add().await.ok()["id"], added + 1);
    assert_eq!(owner.watch(&under_way.run_id, 0).await.finished().await.text(), "Answered.");
    slack.send(server.url(), &webhook).await.ok();
    slack.wait_for_text("Answered.").await;

    server.signal(rustix::process::Signal::STOP);
    let copy = tempfile::tempdir().unwrap();
    for name in ["switchboard.db", "switchboard.db-wal"] {
        std::fs::copy(format!("/proc/{pid}/cwd/data/{name}"), copy.path().join(name)).unwrap();
    }
    let store = Store::open(&Location::Sqlite(copy.path().join("switchboard.db"))).await.unwrap();
    assert_eq!(sql!("PRAGMA integrity_check").one::<String>(&store).await.unwrap(), "ok");
    assert_eq!(count(&store, "SELECT COUNT(*) FROM notes").await, added + 1);
    assert_eq!(count(&store, "SELECT COUNT(*) FROM runs").await, 2);
}

#[tokio::test]
async fn with_a_limit_on_the_size_of_files() {
    let server = notes_under("sh", &["-c", r#"trap '' XFSZ; exec "$0" serve"#]);
    refuses_input_and_recovers(server, |pid, is_full| {
        let limit = if is_full { "--fsize=1:" } else { "--fsize=unlimited:" };
        assert!(Command::new("prlimit").args(["--pid", &pid.to_string(), limit]).status().unwrap().success());
    })
    .await;
}

/// It needs user namespaces, which many containers forbid.
#[tokio::test]
#[ignore = "run by ./test --full"]
async fn on_a_small_file_system() {
    let script = r#"mkdir data && mount -t tmpfs -o size=8m tmpfs data && exec "$0" serve"#;
    let server = notes_under("unshare", &["--map-root-user", "--mount", "sh", "-c", script]);
    refuses_input_and_recovers(server, |pid, is_full| {
        let ballast = format!("/proc/{pid}/cwd/data/ballast");
        match is_full {
            true => assert!(std::fs::write(ballast, vec![1; 8 << 20]).is_err()),
            false => std::fs::remove_file(ballast).unwrap(),
        }
    })
    .await;
}
