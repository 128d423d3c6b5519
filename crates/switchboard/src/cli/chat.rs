//! `switchboard chat`

use std::{io::IsTerminal, process::ExitCode};

use clap::Args;
use serde_json::json;
use switchboard_engine::{Result, new_id};

use super::{
    Target,
    connection::Connection,
    follow::{Terminal, header},
};
use crate::Switchboard;

#[derive(Args)]
pub(super) struct Chat {
    #[command(flatten)]
    target: Target,
    /// The thread to continue [default: a new one]
    #[arg(long)]
    thread: Option<String>,
    /// One message. Without it, each line that you type is one
    message: Vec<String>,
}

impl Chat {
    pub(super) async fn run(self, program: Switchboard) -> Result<ExitCode> {
        self.target.connect(program, async |connection| self.converse(connection).await).await
    }

    async fn converse(&self, connection: &Connection) -> Result<ExitCode> {
        let thread_id = self.thread.clone().unwrap_or_else(new_id);
        let mut terminal = Terminal::new(connection);
        let say = async |terminal: &mut Terminal<'_>, message: &str| -> Result<ExitCode> {
            let stream = connection.post("/agent-chat", &json!({"message": message, "threadId": thread_id})).await?;
            Ok(terminal.follow(&header(&stream, "x-run-id")?, Some(stream)).await?.exit_code())
        };
        if !self.message.is_empty() {
            return say(&mut terminal, &self.message.join(" ")).await;
        }

        let (prompt, mut exit_code) = (if std::io::stdin().is_terminal() { "> " } else { "" }, ExitCode::SUCCESS);
        while let Some(line) = terminal.read_line(prompt).await? {
            if !line.trim().is_empty() {
                exit_code = say(&mut terminal, &line).await?;
            }
        }
        Ok(exit_code)
    }
}
