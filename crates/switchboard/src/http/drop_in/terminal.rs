//! A coding CLI in a real terminal, over a WebSocket. It can do all that the server's user can, so it is for an admin
//! who sits at this computer, under `serve --dev`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use axum::{
    extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code, rejection::WebSocketUpgradeRejection},
    http::{HeaderMap, header, uri::Authority},
    response::Response,
    routing::get,
};
use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use pty_process::{Command, Pty, Size};
use serde::Deserialize;
use serde_json::json;
use switchboard_engine::{AuditEntry, Error, Result, web};
use switchboard_workspace::{Settings, people::tokens::TokenKind};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
};

use crate::http::{
    HttpResult, Routes, State,
    caller::Caller,
    extract::{InApp, Query},
};

const PROGRAMS: &str = "claude,codex,gemini,opencode";
/// All that a program gets of the server's environment, which holds the server's keys.
const INHERITED: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "SSH_AUTH_SOCK", "TMPDIR", "USER", "XDG_CONFIG_HOME"];
const MESSAGE_BYTES: usize = 1 << 20;
/// How long a program gets to end by itself once its terminal has hung up.
const GRACE: Duration = Duration::from_secs(2);

pub(super) fn routes() -> Routes {
    Routes::new().route("/terminal", get(open))
}

pub(super) struct Terminal {
    programs: Vec<String>,
    dir: PathBuf,
}

impl Terminal {
    pub(super) fn new(settings: &Settings, address: SocketAddr) -> Result<Self> {
        if !address.ip().is_loopback() {
            return Err(Error::invalid("--dev opens a terminal, so HOST must be a loopback address"));
        }
        let listed = settings.get("TERMINAL_COMMANDS").unwrap_or(PROGRAMS).split(',').map(str::trim);
        Ok(Self { programs: listed.map(Into::into).collect(), dir: settings.dir().into() })
    }

    /// The listed programs that this computer has.
    pub(super) fn installed(&self) -> Vec<String> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let exists = |program: &&String| std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
        self.programs.iter().filter(exists).cloned().collect()
    }

    /// Listening on loopback is not enough: a tunnel, or a name that resolves here, brings in pages from elsewhere.
    pub(super) fn admit(&self, caller: &Caller, headers: &HeaderMap) -> Result<()> {
        if !caller.person.is_admin() || caller.kind != TokenKind::Session {
            return Err(Error::forbidden("the terminal is for an admin who is signed in"));
        }
        let host = text(headers, header::HOST).and_then(|host| host.parse::<Authority>().ok());
        let is_local = host.is_some_and(|host| web::is_loopback(host.host()));
        is_local.then_some(()).ok_or_else(|| Error::forbidden("the terminal opens only at localhost"))
    }
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

#[derive(Deserialize)]
struct Program {
    program: String,
}

#[derive(Deserialize)]
struct Window {
    cols: u16,
    rows: u16,
}

async fn open(
    server: State,
    caller: Caller,
    InApp(app): InApp,
    headers: HeaderMap,
    Query(Program { program }): Query<Program>,
    Query(window): Query<Window>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> HttpResult<Response> {
    let terminal = server.drop_in.terminal.as_ref();
    let terminal = terminal.ok_or_else(|| Error::not_found("there is a terminal only under `serve --dev`"))?;
    terminal.admit(&caller, &headers)?;
    // Any page can open a WebSocket, and a cookie goes to every port of its host.
    let page = text(&headers, header::ORIGIN).and_then(|origin| origin.split_once("://")).map(|(_, host)| host);
    if page != text(&headers, header::HOST) {
        return Err(Error::forbidden("the terminal opens only from a page on this server's own origin").into());
    }
    if !terminal.programs.contains(&program) {
        return Err(Error::forbidden(format!("{program:?} is not in TERMINAL_COMMANDS")).into());
    }
    let upgrade = upgrade.map_err(|rejection| Error::invalid(rejection.body_text()))?;

    let mut tx = server.engine.store().begin().await?;
    let entry = AuditEntry {
        person: &caller.person.id,
        surface: "http",
        app: app.id(),
        action: "open-terminal",
        input: Some(&json!({"program": program})),
        outcome: "succeeded",
        run_id: None,
    };
    entry.record(&mut tx).await?;
    tx.commit().await?;

    let dir = terminal.dir.clone();
    Ok(upgrade.max_message_size(MESSAGE_BYTES).on_upgrade(async move |mut socket| {
        let spawned = spawn(&program, &dir, &window);
        let (child, reason) = match spawned {
            Ok((pty, child)) => {
                relay(&mut socket, pty).await;
                (Some(child), String::new())
            }
            // A close frame has room for 123 bytes.
            Err(error) => (None, switchboard_engine::text::one_line(&format!("It could not start: {error}"), 110)),
        };
        let _ = socket.send(Message::Close(Some(CloseFrame { code: close_code::NORMAL, reason: reason.into() }))).await;
        if let Some(mut child) = child {
            let _ = tokio::time::timeout(GRACE, child.wait()).await;
        }
    }))
}

fn spawn(program: &str, dir: &Path, window: &Window) -> pty_process::Result<(Pty, Child)> {
    let (pty, pts) = pty_process::open()?;
    pty.resize(Size::new(window.rows, window.cols))?;
    let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let command = Command::new(program).current_dir(dir).env_clear().envs(inherited).env("TERM", "xterm-256color");
    Ok((pty, command.kill_on_drop(true).spawn(pts)?))
}

/// Until either side ends. The directions do not wait for each other, or a large paste would block on its own echo.
async fn relay(socket: &mut WebSocket, mut pty: Pty) {
    let ((mut to_page, mut from_page), (mut output, mut input)) = (socket.split(), pty.split());
    let show = async {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            to_page.send(Message::Binary(Bytes::copy_from_slice(&buffer[..length]))).await.ok()?;
        }
        Some(())
    };
    let typed = async {
        loop {
            match from_page.next().await?.ok()? {
                Message::Binary(keys) => input.write_all(&keys).await.ok()?,
                Message::Text(size) => {
                    let Window { cols, rows } = serde_json::from_str(&size).ok()?;
                    input.resize(Size::new(rows, cols)).ok()?;
                }
                Message::Close(_) => return Some(()),
                _ => {}
            }
        }
    };
    tokio::select! {
        _ = show => {}
        _ = typed => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dev_is_refused_on_an_address_that_others_can_reach() {
        let terminal = |address: &str| Terminal::new(&Settings::new(".".into(), []), address.parse().unwrap());
        assert!(terminal("0.0.0.0:3000").is_err());
        assert!(terminal("[::1]:3000").is_ok());
    }
}
