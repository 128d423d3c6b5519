//! One app on the Switchboard library: a transactional write, a read, and a write that declares nothing.

use std::process::ExitCode;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard::{Action, Allocator, App, Context, Error, NoInput, Result, Schema, Settings, Switchboard, sql};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const SCHEMA: Schema = Schema { name: "notes", migrations: &["CREATE TABLE notes (id {serial}, text TEXT NOT NULL)"] };

fn main() -> ExitCode {
    Switchboard::app_from(notes).with_schema(SCHEMA).run()
}

fn notes(settings: &Settings) -> Result<App> {
    let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
    let sink: Option<reqwest::Url> = settings.parse("EMAIL_SINK_URL")?;
    Ok(App::new("notes")
        .with_name("Notes")
        .with_instructions("You keep the team's notes, and send mail when asked.")
        .with_action(Action::transactional("add-note", "Adds a note", add_note))
        .with_action(Action::read("list-notes", "Lists the newest notes", list_notes))
        .with_action(Action::write("send-email", "Sends an email", move |_, mail| {
            send_email(http.clone(), sink.clone(), mail)
        })))
}

#[derive(Deserialize, JsonSchema)]
struct NewNote {
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Added {
    id: i64,
}

/// The row commits together with the call's result, so a crash can neither lose it nor add it twice.
async fn add_note(cx: Context, note: NewNote) -> Result<Added> {
    let mut tx = cx.tx().await?;
    let id = sql!("INSERT INTO notes (text) VALUES ($1) RETURNING id", note.text).one(&mut tx).await?;
    Ok(Added { id })
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Note {
    id: i64,
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Notes {
    notes: Vec<Note>,
}

async fn list_notes(cx: Context, _: NoInput) -> Result<Notes> {
    Ok(Notes { notes: sql!("SELECT id, text FROM notes ORDER BY id DESC LIMIT 20").all(cx.store()).await? })
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Email {
    to: String,
    body: String,
}

/// The mail service takes no key and has no look-up, so after a crash only a person can allow a second try.
async fn send_email(http: reqwest::Client, sink: Option<reqwest::Url>, mail: Email) -> Result<Value> {
    let sink = sink.ok_or_else(|| Error::unavailable("mail is not set up; set EMAIL_SINK_URL"))?;
    let sent = http.post(sink).json(&mail).send().await.and_then(reqwest::Response::error_for_status);
    Ok(sent.map_err(Error::from_request)?.json().await?)
}
