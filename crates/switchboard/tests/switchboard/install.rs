//! What people install. `INSTALL_PROFILE` names the cargo profile of the slow tests, by default `release`.

use std::{path::Path, process::Command};

use serde_json::json;
use switchboard_testkit::{
    client::{Answer, http},
    model::{FakeModel, Reply},
    platform::slack::FakeSlack,
    server::{OWNER, Server},
};

use crate::support::{notes, switchboard};

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// One build at a time.
static BUILDING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

fn profile() -> String {
    std::env::var("INSTALL_PROFILE").unwrap_or("release".into())
}

/// Runs a command that must succeed, and returns what it printed.
fn output(command: &mut Command) -> String {
    let output = command.stderr(std::process::Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// A new workspace, a Slack question, Dispatch, the analyst's SQL and a reply; then what the binary has to carry.
async fn the_main_job_runs(program: &Path) {
    let model = FakeModel::start(|request| match (request.has_tool("run-query"), request.last_results().first()) {
        (false, None) => Reply::call("call-agent", json!({"agent": "analytics", "message": "Count the days"})),
        (true, None) => Reply::call("run-query", json!({"sql": "SELECT COUNT(*) > 0 FROM signups"})),
        (true, Some(result)) => Reply::text(format!("Signups found: {}", result.json()["rows"][0][0])),
        (false, Some(result)) => Reply::text(result.json()["answer"].as_str().unwrap()),
    });
    let (model, slack) = (model.await, FakeSlack::start().await);
    slack.add_user("U1", OWNER);
    let server =
        Server::new(program).with_env(model.env()).with_env(slack.env()).with_env([("SWITCHBOARD_DIR", "acme")]);
    assert_eq!(server.run(&["create", "acme"], "").await.code, Some(0));
    let server = server.started().await;
    let owner = server.owner().await;
    slack.send(server.url(), &slack.direct_message("U1", "summarize last week's signups")).await.ok();
    slack.wait_for_text("Signups found: 1").await;

    assert!(owner.in_app("mail").action("list-mail", json!({})).await.ok()["mails"][0].is_object());
    let console = Answer::to(http().get(format!("{}/console", server.url()))).await.ok();
    assert!(console.as_str().unwrap().contains("/assets/"));
    let doctor = server.run(&["doctor"], "").await;
    assert!(doctor.stdout.contains("App mail: ready"), "{doctor:?}");
    // A working copy's debug build reads these folders, which would hide a file that was left out.
    let binary = std::fs::read(program).unwrap();
    assert!(!String::from_utf8_lossy(&binary).contains("/../../web/kit/dist"));
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn from_the_archive() {
    let (_turn, folder) = (BUILDING.lock().await, tempfile::tempdir().unwrap());
    let mut package = Command::new(format!("{TOP}/scripts/package"));
    let archive = output(package.args(["--profile", &profile(), "--out"]).arg(folder.path()));
    output(Command::new("tar").args(["-xzf", &archive, "--strip-components=1"]).current_dir(&folder));
    let tarball = format!("switchboard-agent-{}.tgz", env!("CARGO_PKG_VERSION"));
    for file in ["LICENSE", "completions/switchboard.bash", "deploy/switchboard.service", "docs/install.md"] {
        assert!(folder.path().join(file).is_file(), "the archive has no {file}");
    }
    assert!(output(Command::new("tar").args(["-tzf", &tarball]).current_dir(&folder)).contains("dist/client.js"));
    the_main_job_runs(&folder.path().join("switchboard")).await;
}

/// It installs what is committed.
#[tokio::test]
#[ignore = "run by ./test --full"]
async fn from_cargo_install() {
    let (_turn, folder) = (BUILDING.lock().await, tempfile::tempdir().unwrap());
    let clone = folder.path().join("clone");
    output(Command::new("git").args(["clone", "--quiet", TOP]).arg(&clone));
    let mut install = Command::new(env!("CARGO"));
    install.args(["install", "--locked", "--profile", &profile(), "--git", &format!("file://{}", clone.display())]);
    // In the working copy's target folder, Cargo would take that copy's binary for the clone's.
    install.arg("--target-dir").arg(folder.path().join("target"));
    output(install.args(["--root", ".", "switchboard"]).current_dir(&folder));
    std::fs::remove_dir_all(clone).unwrap();
    the_main_job_runs(&folder.path().join("bin/switchboard")).await;
}

#[tokio::test]
async fn completions_complete_in_a_real_shell_and_take_the_programs_name() {
    let script = switchboard().run(&["completions", "bash"], "").await.stdout;
    let complete =
        "COMP_WORDS=(switchboard res); COMP_CWORD=1; _switchboard switchboard res switchboard; echo $COMPREPLY";
    assert_eq!(output(Command::new("bash").args(["-c", &format!("{script}\n{complete}")])), "restore");
    assert!(notes().run(&["completions", "zsh"], "").await.stdout.starts_with("#compdef notes"));
}
