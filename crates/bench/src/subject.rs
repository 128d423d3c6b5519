//! The server that is measured.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use switchboard_testkit::server::{OWNER, SETUP_TOKEN};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::{
    Bench,
    calls::{Caller, PATIENCE},
    database::Database,
    process,
};

/// How long a server gets to end by itself.
const GRACE: Duration = Duration::from_secs(3);
const LOG: &str = "server.log";

pub(crate) struct Subject {
    pub(crate) owner: Caller,
    pub(crate) database: Database,
    pub(crate) env: Vec<(String, String)>,
    command: Vec<String>,
    process: Option<Child>,
    dir: TempDir,
}

/// A program that was built with this one.
pub(crate) fn beside(name: &str) -> String {
    std::env::current_exe().expect("a path").with_file_name(name).display().to_string()
}

impl Subject {
    /// `notes` or a peer, with its owner signed in.
    pub(crate) async fn started(bench: &Bench) -> Self {
        let command = Some(bench.options.command.clone()).filter(|command| !command.is_empty());
        let mut subject = Self::new(bench, command.unwrap_or_else(|| vec![beside("notes"), "serve".into()])).await;
        subject.start_empty().await;
        // A peer goes on starting after its first answer.
        tokio::time::sleep(bench.span()).await;
        for path in &bench.options.prepare {
            subject.owner.post(path, json!({})).await;
        }
        subject
    }

    pub(crate) async fn new(bench: &Bench, command: Vec<String>) -> Self {
        let parent = bench.options.keep.as_ref().map_or_else(std::env::temp_dir, |dir| absolute(dir));
        let keeps = bench.options.keep.is_some();
        let dir =
            tempfile::Builder::new().prefix("bench-").disable_cleanup(keeps).tempdir_in(parent).expect("a folder");
        let database = Database::create(dir.path().join("data"), bench.postgres.as_ref()).await;
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port").port();
        let own = vec![("PORT".into(), port.to_string()), ("SETUP_TOKEN".into(), SETUP_TOKEN.into())];
        let env = [own, database.env(), bench.model.env(), bench.slack.env()].concat();
        Self { owner: Caller::new(format!("http://127.0.0.1:{port}")), database, env, command, process: None, dir }
    }

    /// Its program with other arguments. Nothing but `PATH` and `HOME` is inherited, so no load can reach a real
    /// database or model.
    pub(crate) fn command(&self, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Command {
        let program = Path::new(&self.command[0]);
        let mut command =
            Command::new(if program.components().count() > 1 { absolute(program) } else { program.into() });
        let inherited = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME");
        command.args(arguments).env_clear().envs(inherited).envs(self.env.iter().cloned());
        command.current_dir(&self.dir).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Writes a file in its folder.
    pub(crate) fn write(&self, path: &str, content: &str) {
        let path = self.dir.path().join(path);
        fs::create_dir_all(path.parent().expect("a folder")).and_then(|()| fs::write(path, content)).expect("a file");
    }

    pub(crate) async fn start_empty(&mut self) {
        self.start_until("/health").await;
        self.owner = self.owner.sign_up(OWNER, SETUP_TOKEN).await;
    }

    /// Returns the time from the start to the answer of a signed-in request.
    pub(crate) async fn restart(&mut self) -> Duration {
        self.stop().await;
        self.start_until("/agent-chat/threads").await
    }

    async fn start_until(&mut self, path: &str) -> Duration {
        let log = File::options().append(true).create(true).open(self.dir.path().join(LOG)).expect("a log");
        let mut command = self.command(&self.command[1..]);
        command.stdout(log.try_clone().expect("a log")).stderr(log);
        let began = Instant::now();
        let process =
            self.process.insert(command.spawn().unwrap_or_else(|error| panic!("{}: {error}", self.command[0])));
        while !self.owner.request(Method::GET, path).send().await.is_ok_and(|answer| answer.status() == 200) {
            assert!(matches!(process.try_wait(), Ok(None)) && began.elapsed() < PATIENCE, "the server did not start");
            tokio::time::sleep(Duration::from_micros(500)).await;
        }
        began.elapsed()
    }

    /// With SIGTERM, so that a profiler around the server writes its file.
    pub(crate) async fn stop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        let pid = process.id().and_then(|id| Pid::from_raw(id as i32)).expect("a running server");
        kill_process(pid, Signal::TERM).expect("a process of our own");
        if tokio::time::timeout(GRACE, process.wait()).await.is_err() {
            process.kill().await.expect("a process of our own");
        }
    }

    /// Waits for the end of what a server does in the background when it starts, so that no request is charged with it.
    pub(crate) async fn quieted(&self) {
        let (cpu, began) = (|| self.cpu() + self.database.cpu(), Instant::now());
        loop {
            let before = cpu();
            tokio::time::sleep(Duration::from_millis(300)).await;
            if cpu() <= before + Duration::from_millis(10) || began.elapsed() > PATIENCE {
                return;
            }
        }
    }

    fn pid(&self) -> u32 {
        self.process.as_ref().and_then(Child::id).expect("a running server")
    }

    pub(crate) fn cpu(&self) -> Duration {
        process::cpu(self.pid())
    }

    pub(crate) fn megabytes(&self) -> f64 {
        process::resident_megabytes(self.pid())
    }

    pub(crate) fn peak_megabytes(&self) -> f64 {
        process::peak_megabytes(self.pid())
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.dir.path().join(LOG)).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- the end of the server's log ---\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).expect("a path")
}
