//! Shows a run in the terminal: the answer on standard output, and calls and questions on standard error.

use std::{
    io::{IsTerminal, Write, stdout},
    pin::pin,
    time::Duration,
};

use futures::StreamExt;
use reqwest::Response;
use serde_json::{Value, json};
use sse_stream::SseStream;
use switchboard_engine::{
    Answer, ChatEvent, ChatEventKind as Kind, Error, QuestionKind, Result, Status, ToolDone, text,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines, Stdin},
    signal::ctrl_c,
};

use super::connection::Connection;

/// Tries to reconnect to a server that is restarting, half a second apart.
const RECONNECTS: u32 = 60;

pub(super) struct Terminal<'a> {
    connection: &'a Connection,
    lines: Lines<BufReader<Stdin>>,
}

/// What was seen of a run.
#[derive(Default)]
pub(super) struct Seen {
    /// How it ended. `None` if it waits for an answer that nobody here can give.
    pub(super) status: Option<Status>,
    /// Its own last call.
    pub(super) last_call: Option<ToolDone>,
    seq: i64,
    /// Text that may yet be cleared, and so is held back from a pipe.
    held: String,
    is_mid_line: bool,
    questions: Vec<(String, QuestionKind, String)>,
}

impl<'a> Terminal<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self { connection, lines: BufReader::new(tokio::io::stdin()).lines() }
    }

    /// The next line that is typed, or `None` at the end of input or on Ctrl-C.
    pub(super) async fn read_line(&mut self, prompt: &str) -> Result<Option<String>> {
        eprint!("{prompt}");
        tokio::select! {
            line = self.lines.next_line() => Ok(line?),
            _ = ctrl_c() => Ok(None),
        }
    }

    /// Follows a run to its end, across restarts of the server. Ctrl-C stops the run.
    pub(super) async fn follow(&mut self, run_id: &str, mut stream: Option<Response>) -> Result<Seen> {
        let (mut seen, mut failures) = (Seen::default(), 0);
        while seen.status.is_none() {
            let path = format!("/agent-chat/runs/{run_id}/events?after={}", seen.seq);
            let response = match stream.take() {
                Some(response) => Ok(response),
                None => self.connection.get(&path).await,
            };
            match response {
                Ok(response) => match self.show(run_id, response, &mut seen).await? {
                    true => failures = 0,
                    false => break,
                },
                Err(error) if error.is_refusal() || failures == RECONNECTS => return Err(error),
                Err(_) => failures += 1,
            }
            if seen.status.is_none() {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
        seen.end_line();
        Ok(seen)
    }

    /// Shows one stream until it ends. Returns false if the person left a question open.
    async fn show(&mut self, run_id: &str, response: Response, seen: &mut Seen) -> Result<bool> {
        let mut events = pin!(SseStream::from_bytes_stream(response.bytes_stream()));
        loop {
            let question = seen.questions.first().cloned();
            let prompt = question.as_ref().map_or("", |(.., prompt)| prompt);
            tokio::select! {
                biased;
                event = events.next() => match event {
                    Some(Ok(event)) => event.data.iter().try_for_each(|data| serde_json::from_str(data).map(|it| seen.show(it)))?,
                    _ => return Ok(true),
                },
                line = self.read_line(prompt), if question.is_some() => {
                    let (id, kind, _) = question.expect("there is a question");
                    let Some(line) = line? else {
                        eprintln!("\nThe run is waiting. To answer later: switchboard action {}", later(&id, kind));
                        return Ok(false);
                    };
                    if let Some(answer) = kind.read_answer(&line) {
                        seen.questions.remove(0);
                        self.answer(&id, answer).await.unwrap_or_else(|error| eprintln!("{error}"));
                    }
                }
                _ = ctrl_c() => drop(self.connection.post("/actions/stop-run", &json!({"id": run_id})).await?),
            }
        }
    }

    async fn answer(&self, id: &str, answer: Answer) -> Result<()> {
        let (action, input) = match answer {
            Answer::Approved => ("approve-dispatch-change", json!({"id": id})),
            Answer::Rejected => ("reject-dispatch-change", json!({"id": id})),
            decision => ("resolve-outcome", json!({"id": id, "decision": decision})),
        };
        self.connection.post(&format!("/actions/{action}"), &input).await.map(drop)
    }
}

impl Seen {
    /// The exit status: 0 when it was answered, 2 when it still waits, and otherwise 1.
    pub(super) fn exit_code(&self) -> std::process::ExitCode {
        self.status.map_or(2, |status| u8::from(status != Status::Done)).into()
    }

    fn show(&mut self, ChatEvent { kind, seq }: ChatEvent) {
        self.seq = seq;
        match kind {
            Kind::Text { text } if stdout().is_terminal() => self.print(&printable(&text)),
            Kind::Text { text } => self.held.push_str(&text),
            Kind::Clear => {
                self.held.clear();
                if self.is_mid_line {
                    self.note("(that answer broke off; ignore it)");
                }
            }
            Kind::ToolStart(call) => self.note(&format!("→ {} {}", call.tool, brief(&call.input))),
            Kind::ChildToolStart { call, app, .. } => {
                self.note(&format!("  → {app}: {} {}", call.tool, brief(&call.input)))
            }
            Kind::ToolDone(call) => {
                self.note(&outcome(&call));
                self.last_call = Some(call);
            }
            Kind::ChildToolDone { call, .. } => self.note(&format!("  {}", outcome(&call))),
            Kind::ApprovalRequired { id, tool, input, .. } => {
                self.ask(id, QuestionKind::Approval, format!("{tool} needs approval for {input}\napprove or deny? "));
            }
            Kind::OutcomeUnknown { id, tool, input, next_input, .. } => {
                let question =
                    format!("{tool} may already have happened, with {input}\nThe agent now wants {next_input}");
                self.ask(id, QuestionKind::Outcome, format!("{question}\nit happened, run it or skip? "));
            }
            Kind::Answered { id, .. } => self.questions.retain(|(open, ..)| *open != id),
            Kind::Tripwire { reason } => self.note(&format!("stopped: {reason}")),
            Kind::Error { error } => self.note(&format!("error: {error}")),
            Kind::Done { status } => self.status = Some(status),
        }
    }

    fn ask(&mut self, id: String, kind: QuestionKind, prompt: String) {
        self.end_line();
        if self.questions.iter().all(|(open, ..)| *open != id) {
            self.questions.push((id, kind, printable(&prompt)));
        }
    }

    fn print(&mut self, text: &str) {
        if !text.is_empty() {
            let _ = stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush());
            self.is_mid_line = !text.ends_with('\n');
        }
    }

    fn end_line(&mut self) {
        let held = std::mem::take(&mut self.held);
        self.print(&held);
        if self.is_mid_line {
            self.print("\n");
        }
    }

    fn note(&mut self, line: &str) {
        self.end_line();
        eprintln!("{}", printable(line));
    }
}

fn outcome(call: &ToolDone) -> String {
    let verdict = match call {
        ToolDone { unknown: true, .. } => "outcome unknown: ",
        ToolDone { is_error: true, .. } => "failed: ",
        ToolDone { blocked: true, .. } => "already done: ",
        _ => "",
    };
    format!("← {verdict}{}", brief(&call.result))
}

fn brief(value: &Value) -> String {
    text::one_line(&text::plain(value), 200)
}

fn later(id: &str, kind: QuestionKind) -> String {
    match kind {
        QuestionKind::Approval => format!("approve-dispatch-change --id {id}"),
        QuestionKind::Outcome => format!("resolve-outcome --id {id} --decision happened|retry|skip"),
    }
}

/// Text from a model or a tool cannot move the cursor or retitle the window.
pub(super) fn printable(text: &str) -> String {
    text.replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), "")
}

pub(super) fn header(response: &Response, name: &str) -> Result<String> {
    let value = response.headers().get(name).ok_or_else(|| Error::other(format!("the server sent no {name}")))?;
    Ok(value.to_str()?.into())
}
