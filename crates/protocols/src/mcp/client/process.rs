//! A server that is a child process.

use std::{collections::VecDeque, pin::pin, process::Stdio, time::Duration};

use async_trait::async_trait;
use rmcp::{
    model::ProtocolVersion,
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt},
};
use rustix::process::{Pid, Signal, kill_process_group};
use switchboard_engine::{Error, Result, text};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::watch,
    time::timeout,
};

use super::{Listener, Session, failure};

/// How long a process has to end by itself once its input is closed, and again after `SIGTERM`.
const GRACE: Duration = Duration::from_secs(3);
/// Bytes in a line of its log. A longer one is split.
const LINE_BYTES: u64 = 16 << 10;
/// Lines of its log that explain its end.
const LAST_LINES: usize = 8;

/// Says how to start a server.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// The command, with its folder and its environment.
    async fn command(&self) -> Result<Command>;

    /// Asked before each call. When it changes, the call goes to a new process.
    async fn version(&self) -> Result<u64>;
}

/// A running process. Dropping this ends it, with whatever it started.
pub(super) struct Process {
    /// How it ended, once it has.
    ending: watch::Receiver<Option<String>>,
}

/// The process group, which is killed however its keeper ends.
struct Group(Pid);

/// Most servers know the handshake, and some die on anything else; so a new process is asked for the later revisions.
pub(super) async fn connect(label: &str, launcher: &dyn Launcher, listener: Listener) -> Result<Session> {
    let mut lifecycle = ClientLifecycleMode::Initialize;
    loop {
        let is_first = matches!(lifecycle, ClientLifecycleMode::Initialize);
        let (process, pipes) = Process::start(label, launcher.command().await?, &listener)?;
        match listener.clone().serve_with_lifecycle(pipes, lifecycle).await {
            Ok(service) => return Ok(Session { service, process: Some(process) }),
            Err(ClientInitializeError::JsonRpcError(_)) if is_first => {
                lifecycle = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            }
            Err(error) => {
                return Err(process.last_words().await.map_or_else(|| failure::of_handshake(error), Error::other));
            }
        }
    }
}

impl Process {
    fn start(label: &str, mut command: Command, listener: &Listener) -> Result<(Self, (ChildStdout, ChildStdin))> {
        // In a group of its own, it is spared the Ctrl-C that begins our graceful stop.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().map_err(|error| {
            Error::unavailable(format!("cannot start {}: {error}", command.as_std().get_program().display()))
        })?;
        let pipes = child.stdout.take().zip(child.stdin.take()).expect("both are piped");
        let group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)).expect("it has not been waited for"));
        let (report, ending) = watch::channel(None);
        tokio::spawn(keep(label.to_owned(), child, group, report, listener.clone()));
        Ok((Self { ending }, pipes))
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ending.borrow().is_some()
    }

    /// How it ended and what it last logged, unless it goes on running.
    pub(super) async fn last_words(&self) -> Option<String> {
        let mut ending = self.ending.clone();
        timeout(GRACE, ending.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }
}

async fn keep(
    label: String,
    mut child: Child,
    group: Group,
    report: watch::Sender<Option<String>>,
    listener: Listener,
) {
    let log = tokio::spawn(forward_log(label, child.stderr.take().expect("it is piped")));
    let mut exit = pin!(child.wait());
    let status = tokio::select! {
        status = &mut exit => status,
        () = report.closed() => {
            if timeout(GRACE, &mut exit).await.is_err() {
                let _ = kill_process_group(group.0, Signal::TERM);
                let _ = timeout(GRACE, &mut exit).await;
            }
            return;
        }
    };
    drop(group);
    let lines = timeout(GRACE, log).await.ok().and_then(Result::ok).unwrap_or_default();
    let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
    report.send_replace(Some(format!("its process ended ({status}). {}", Vec::from(lines).join(" ")).trim().into()));
    listener.changed.notify_one();
}

/// Returns the last lines, without those of a stack trace.
async fn forward_log(label: String, log: ChildStderr) -> VecDeque<String> {
    let (mut log, mut bytes, mut last) = (BufReader::new(log), Vec::new(), VecDeque::new());
    while let Ok(1..) = (&mut log).take(LINE_BYTES).read_until(b'\n', &mut bytes).await {
        let line = text::one_line(&String::from_utf8_lossy(&bytes), LINE_BYTES as usize);
        bytes.clear();
        if !line.is_empty() {
            tracing::info!(app = label, "{line}");
            last.extend((!line.starts_with("at ")).then(|| text::shorten(&line, 300).into_owned()));
            last.drain(..last.len().saturating_sub(LAST_LINES));
        }
    }
    last
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}
