//! A real server process, which can be killed, frozen and restarted.

use std::{
    collections::BTreeMap,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{ExitStatus, Output, Stdio},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader},
    process::{Child, Command},
    sync::mpsc,
};

use crate::{client::Client, wait::PATIENCE};

/// The owner's address.
pub const OWNER: &str = "owner@example.test";
/// Everyone's password.
pub const PASSWORD: &str = "correct horse battery";
/// The setup token of every server.
pub const SETUP_TOKEN: &str = "let-me-in";

/// A program, a scratch workspace and its settings. It gets nothing from this process's environment but `PATH`.
pub struct Server {
    program: PathBuf,
    arguments: Vec<String>,
    dir: TempDir,
    env: BTreeMap<String, String>,
    process: Option<Child>,
    url: String,
    log: Arc<Mutex<String>>,
}

impl Server {
    /// A server that has not been started, in an empty workspace.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let (program, dir) = (program.into(), TempDir::new().expect("a temporary folder"));
        let arguments = vec!["serve".into()];
        let server = Self {
            program,
            arguments,
            dir,
            env: BTreeMap::new(),
            process: None,
            url: String::new(),
            log: Arc::default(),
        };
        // Without this, a server with no model would look for this machine's own Ollama.
        server.with_env([("PORT", "0"), ("SETUP_TOKEN", SETUP_TOKEN), ("OLLAMA_HOST", absent_ollama())])
    }

    /// The same, for a binary that Cargo has built beside the running test.
    pub fn built(name: &str) -> Self {
        let test = std::env::current_exe().expect("a path");
        let program = test.ancestors().nth(2).expect("a target folder").join(name);
        assert!(program.exists(), "{name} is not built; run `cargo build --workspace`");
        Self::new(program)
    }

    /// Replaces `serve` as its arguments.
    pub fn with_arguments(mut self, arguments: &[&str]) -> Self {
        self.arguments = arguments.iter().map(|&argument| argument.into()).collect();
        self
    }

    /// Adds settings.
    pub fn with_env(mut self, env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        env.into_iter().for_each(|(name, value)| self.set_env(name, value));
        self
    }

    /// Changes a setting, from the next start on.
    pub fn set_env(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.env.insert(name.into(), value.into());
    }

    /// Writes a file in the workspace.
    pub fn with_file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.dir().join(path);
        std::fs::create_dir_all(path.parent().expect("a folder"))
            .and_then(|()| std::fs::write(path, content))
            .expect("a file");
        self
    }

    /// The workspace's folder.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Where it listens. A restart keeps the port.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// All that it has printed, across restarts.
    pub fn log(&self) -> String {
        self.log.lock().clone()
    }

    /// Starts it, and returns once it listens.
    pub async fn started(mut self) -> Self {
        self.start().await;
        self
    }

    /// Starts it, for the first time or again.
    pub async fn start(&mut self) {
        assert!(self.try_start().await, "the server did not start:\n{}", self.log());
    }

    /// Starts it, and returns false if it exits before it listens.
    pub async fn try_start(&mut self) -> bool {
        let mut process = self.command(&self.arguments).stdin(Stdio::null()).spawn().expect("a program");
        let (listening, mut urls) = mpsc::unbounded_channel();
        tokio::spawn(record(process.stdout.take().expect("a pipe"), self.log.clone(), listening.clone()));
        tokio::spawn(record(process.stderr.take().expect("a pipe"), self.log.clone(), listening));
        self.process = Some(process);
        let Ok(Some(url)) = tokio::time::timeout(PATIENCE, urls.recv()).await else { return false };
        self.set_env("PORT", url.rsplit(':').next().expect("a port"));
        self.url = url;
        true
    }

    /// The running process's id.
    pub fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.process.as_ref()?.id()? as i32)
    }

    /// Sends the running process a signal.
    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = self.pid() {
            kill_process(pid, signal).expect("a process of our own");
        }
    }

    /// Waits for the process to end.
    pub async fn exited(&mut self) -> ExitStatus {
        self.process.as_mut().expect("a started server").wait().await.expect("an exit status")
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.exited().await;
    }

    /// `kill -9`, and a new start.
    pub async fn crash_and_restart(&mut self) {
        self.kill().await;
        self.start().await;
    }

    /// The program with these arguments, in the workspace and with its settings.
    pub fn command(&self, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .current_dir(self.dir())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(&self.env).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// Runs a command to its end, with `input` on standard input.
    pub async fn run(&self, arguments: &[&str], input: &str) -> Ran {
        let mut process = self.command(arguments).spawn().expect("a program");
        let _ = process.stdin.take().expect("a pipe").write_all(input.as_bytes()).await;
        let ended = tokio::time::timeout(PATIENCE, process.wait_with_output()).await;
        let Output { status, stdout, stderr } = ended.expect("the command ends").expect("its output");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: status.code(), stdout: text(&stdout), stderr: text(&stderr) }
    }

    /// A client that is not signed in.
    pub fn anonymous(&self) -> Client {
        Client::new(self.url())
    }

    /// Registers the owner.
    pub async fn owner(&self) -> Client {
        self.anonymous().register(OWNER, SETUP_TOKEN).await
    }

    /// Has `admin` invite someone, and registers them.
    pub async fn invite(&self, admin: &Client, email: &str, role: &str) -> Client {
        let invitation = admin.action("invite-user", json!({"email": email, "role": role})).await.ok();
        self.anonymous().register(email, invitation["token"].as_str().expect("a token")).await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the server's log ---\n{}", self.log());
        }
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    /// Its exit status.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

async fn record(output: impl AsyncRead + Unpin, log: Arc<Mutex<String>>, listening: mpsc::UnboundedSender<String>) {
    let mut lines = BufReader::new(output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        log.lock().extend([&line, "\n"]);
        if let Some(url) = line.strip_prefix("Listening on ") {
            let _ = listening.send(url.into());
        }
    }
}

/// A port of this process that hangs up on every caller.
fn absent_ollama() -> &'static str {
    static URL: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        std::thread::spawn(move || listener.incoming().for_each(drop));
        url
    });
    &URL
}
