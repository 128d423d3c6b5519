//! `switchboard action`

use std::{io::Write, path::PathBuf, process::ExitCode};

use clap::Args;
use reqwest::{Method, StatusCode};
use serde_json::Value;
use switchboard_engine::{Error, Result, input_from_pairs};

use super::{
    Target,
    connection::{Connection, send},
    follow::{Terminal, printable},
};
use crate::Switchboard;

#[derive(Args)]
pub(super) struct CallAction {
    #[command(flatten)]
    target: Target,
    /// With the same key, the same call again prints the recorded result and runs nothing
    #[arg(long)]
    idempotency_key: Option<String>,
    /// The action's name; then its input as JSON, as `-` for JSON on standard input, or as `--field value` pairs.
    /// `NAME --help` shows its fields
    #[arg(value_name = "NAME [INPUT]", trailing_var_arg = true, allow_hyphen_values = true)]
    call: Vec<String>,
}

/// An input as it was typed.
#[derive(Default)]
struct Typed {
    json: Option<String>,
    fields: Vec<(String, String)>,
    wants_help: bool,
}

impl CallAction {
    pub(super) async fn run(mut self, program: Switchboard) -> Result<ExitCode> {
        let mut words = std::mem::take(&mut self.call).into_iter();
        let name = words.next();
        let typed = self.read_input(words)?;
        let command = async |connection: &Connection| {
            let listed: Value = connection.get("/actions").await?.json().await?;
            let actions = listed["actions"].as_array().map_or(&[][..], Vec::as_slice);
            let Some(name) = &name else { return list(actions) };
            let action = actions.iter().find(|action| action["name"] == **name).unwrap_or(&Value::Null);
            if typed.wants_help {
                return describe(name, action);
            }
            self.call(connection, name, &typed.into_input(&action["inputSchema"])?).await
        };
        self.target.connect(program, command).await
    }

    /// The command's own options may follow the action's name too. A field with the name of one needs JSON.
    fn read_input(&mut self, mut words: impl Iterator<Item = String>) -> Result<Typed> {
        let mut typed = Typed::default();
        while let Some(word) = words.next() {
            if word == "--help" || word == "-h" {
                typed.wants_help = true;
                continue;
            }
            let Some(option) = word.strip_prefix("--") else {
                let json = if word == "-" { std::io::read_to_string(std::io::stdin())? } else { word };
                match typed.json.replace(json) {
                    Some(_) => return Err(Error::invalid("give the input as one argument; put JSON in single quotes")),
                    None => continue,
                }
            };
            let (field, value) = match option.split_once('=') {
                Some((field, value)) => (field, value.into()),
                None => (option, words.next().ok_or_else(|| Error::invalid(format!("--{option} needs a value")))?),
            };
            match field {
                "dir" => self.target.workspace.dir = PathBuf::from(value),
                "app" => self.target.app = Some(value),
                "as" => self.target.person = Some(value),
                "idempotency-key" => self.idempotency_key = Some(value),
                _ => typed.fields.push((field.into(), value)),
            }
        }
        Ok(typed)
    }

    async fn call(&self, connection: &Connection, name: &str, input: &Value) -> Result<ExitCode> {
        let mut request = connection.request(Method::POST, &format!("/actions/{name}")).json(input);
        if let Some(key) = &self.idempotency_key {
            request = request.header("idempotency-key", key);
        }
        let response = send(request).await?;
        let is_pending = response.status() == StatusCode::ACCEPTED;
        let mut result: Value = response.json().await?;
        if is_pending {
            let seen = Terminal::new(connection).follow(result["runId"].as_str().unwrap_or_default(), None).await?;
            result = match seen.last_call {
                None => return Ok(seen.exit_code()),
                Some(call) if call.is_error => return Ok(ExitCode::FAILURE),
                Some(call) if call.stored => {
                    connection.get(&format!("/agent-chat/results/{}", call.id)).await?.json().await?
                }
                Some(call) => call.result,
            };
        }
        writeln!(std::io::stdout(), "{result:#}")?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Typed {
    fn into_input(self, schema: &Value) -> Result<Value> {
        match self.json {
            Some(_) if !self.fields.is_empty() => {
                Err(Error::invalid("give the input as JSON or as --field value, not both"))
            }
            Some(json) => serde_json::from_str(json.trim_start_matches('\u{feff}'))
                .map_err(|error| Error::invalid(format!("the input is not valid JSON: {error}"))),
            None => {
                let unknown = self.fields.iter().find(|(field, _)| {
                    schema["properties"].as_object().is_some_and(|known| !known.contains_key(field))
                });
                match unknown {
                    Some((field, _)) => Err(Error::invalid(format!("this action has no field {field:?}; try --help"))),
                    None => Ok(input_from_pairs(schema, self.fields)),
                }
            }
        }
    }
}

fn describe(name: &str, action: &Value) -> Result<ExitCode> {
    let about =
        action["description"].as_str().ok_or_else(|| Error::not_found(format!("there is no action {name:?}")))?;
    writeln!(std::io::stdout(), "{}", printable(&format!("{about}\n\nInput: {:#}", action["inputSchema"])))?;
    Ok(ExitCode::SUCCESS)
}

fn list(actions: &[Value]) -> Result<ExitCode> {
    let text = |action: &Value, field: &str| printable(action[field].as_str().unwrap_or_default());
    let width = actions.iter().map(|action| text(action, "name").len()).max().unwrap_or(0);
    for action in actions {
        writeln!(std::io::stdout(), "{:width$}  {}", text(action, "name"), text(action, "description"))?;
    }
    Ok(ExitCode::SUCCESS)
}
