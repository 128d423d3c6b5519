//! An app, as an A2A agent. A task is a run, and a context is a thread that belongs to one caller.

use std::{sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream::BoxStream};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use switchboard_engine::{
    Audience, Engine, Error, Paging, Person, Turn,
    ledger::{self, blobs},
    new_id, text,
};
use switchboard_store::{Tx, sql};

use super::{
    stream::Updates,
    task::{Detail, Task},
    wire::{self, Dialect, Fault, Method, State},
};

const SURFACE: &str = "a2a";
/// Bytes in an id that a caller chooses.
const ID_BYTES: usize = 256;
/// How long a cancellation waits for a write in flight, before it answers that the task is still working.
const CANCEL_PATIENCE: Duration = Duration::from_secs(4);

/// Who is calling, as their credentials show.
#[derive(Debug, Clone)]
pub struct Caller {
    /// The person whose rights the task has.
    pub person: Person,
    /// What calls for them. Another peer does not see this one's tasks.
    pub peer: String,
    /// The addresses of the agents that the request came through.
    pub chain: Vec<String>,
    /// Who will read the answer.
    pub audience: Audience,
}

/// One app, as one caller sees it.
#[derive(Clone)]
pub struct A2aServer {
    /// The engine.
    pub engine: Engine,
    /// The app's id.
    pub app: String,
    /// The app's address, as it would appear in a chain of callers.
    pub address: String,
    /// The page on which a person decides approvals.
    pub console: String,
    /// Who is calling.
    pub caller: Arc<Caller>,
    /// The request's `traceparent` header.
    pub traceparent: Option<String>,
}

/// The answer to a request.
pub enum Reply {
    /// A JSON-RPC response.
    One(Value),
    /// Batches of them, for server-sent events.
    Stream(BoxStream<'static, Vec<Value>>),
}

enum Outcome {
    Result(Value),
    Updates(Box<Updates>),
}

impl A2aServer {
    /// Answers the body of a request. `version` is its `A2A-Version` header.
    pub async fn answer(&self, version: Option<&str>, body: &[u8]) -> Reply {
        let (id, outcome) = match serde_json::from_slice::<Value>(body) {
            Ok(request) => (request["id"].clone(), self.dispatch(version, &request).await),
            Err(error) => (Value::Null, Err(Fault::new(Fault::PARSE, format!("the body is not valid JSON: {error}")))),
        };
        let respond = move |result: Result<Value, Fault>| match result {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(Fault { code, message }) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        };
        match outcome {
            Ok(Outcome::Result(result)) => Reply::One(respond(Ok(result))),
            Ok(Outcome::Updates(updates)) => {
                let batches = updates.into_stream().map(move |batch| match batch {
                    Ok(results) => results.into_iter().map(Ok).map(&respond).collect(),
                    Err(fault) => vec![respond(Err(fault))],
                });
                Reply::Stream(batches.boxed())
            }
            Err(fault) => Reply::One(respond(Err(fault))),
        }
    }

    async fn dispatch(&self, version: Option<&str>, request: &Value) -> Result<Outcome, Fault> {
        let (method, dialect) = read_method(version, request)?;
        let params = &request["params"];
        let history = params.get("historyLength").or(params["configuration"].get("historyLength"));
        let detail =
            Detail { history: history.and_then(Value::as_u64).map_or(usize::MAX, |it| it as usize), artifacts: true };
        let result = match method {
            Method::Send | Method::Stream => {
                let mut updates = Updates::of(self, self.submit(params).await?, dialect).await?;
                if method == Method::Stream {
                    return Ok(Outcome::Updates(Box::new(updates)));
                }
                let settings = &params["configuration"];
                let is_async =
                    settings["returnImmediately"] == true || settings["blocking"] == false || params["async"] == true;
                if !is_async && updates.task.state.is_active() {
                    updates.settle().await?;
                }
                dialect.one_of("task", updates.task.render(dialect, detail))
            }
            Method::Get => self.find(&params["id"]).await?.render(dialect, detail),
            Method::List => self.list(params, dialect, detail).await?,
            Method::Cancel => self.cancel(self.find(&params["id"]).await?, dialect).await?.render(dialect, detail),
            Method::Subscribe => match self.find(&params["id"]).await? {
                task if task.state.is_terminal() && dialect == Dialect::V1 => {
                    return Err(Fault::new(Fault::UNSUPPORTED, "the task has ended; get it instead"));
                }
                task => return Ok(Outcome::Updates(Box::new(Updates::of(self, task, dialect).await?))),
            },
        };
        Ok(Outcome::Result(result))
    }

    async fn submit(&self, params: &Value) -> Result<Task, Fault> {
        let message = &params["message"];
        if wire::parts(message).next().is_none() {
            return Err(Error::invalid("\"message.parts\" must be a list of at least one part").into());
        }
        if chosen_id(&message["taskId"], "taskId")?.is_some() {
            let task = self.find(&message["taskId"]).await?;
            let advice = match task.state {
                State::InputRequired => format!("only a person can decide this, at {}", self.console),
                _ => "a task takes one message; send the next with its contextId and no taskId".into(),
            };
            return Err(Fault::new(Fault::UNSUPPORTED, advice));
        }
        self.check_chain()?;
        let id =
            chosen_id(&message["messageId"], "messageId")?.or(chosen_id(&params["idempotencyKey"], "idempotencyKey")?);
        let key = format!("{}{}", self.prefix(), id.map_or_else(new_id, Into::into));
        let context = chosen_id(&message["contextId"], "contextId")?.or(chosen_id(&params["contextId"], "contextId")?);
        let context = context.map_or_else(|| digest(&key), Into::into);

        let mut tx = self.engine.store().begin().await?;
        let (words, attachments) = self.read_parts(&mut tx, message).await?;
        let thread_id = format!("{}{context}", self.prefix());
        let turn = Turn {
            attachments: &attachments,
            thread_id: Some(&thread_id),
            key: Some(&key),
            audience: self.caller.audience,
            callers: Some(&self.caller.chain),
            traceparent: self.traceparent.as_deref(),
            ..Turn::new(&self.app, &self.caller.person, SURFACE, &words)
        };
        let submitted = self.engine.submit(&mut tx, turn).await?;
        tx.commit().await?;
        self.read(&submitted.run_id, &context).await
    }

    fn check_chain(&self) -> Result<(), Fault> {
        let (chain, limit) = (&self.caller.chain, self.engine.limits().depth);
        let path = format!("{} → {}", chain.join(" → "), self.address);
        if chain.contains(&self.address) {
            return Err(Fault::new(Fault::UNSUPPORTED, format!("delegation would go in a circle: {path}")));
        }
        if chain.len() >= limit {
            return Err(Fault::new(
                Fault::UNSUPPORTED,
                format!("a chain of delegations can have {limit} agents: {path}"),
            ));
        }
        Ok(())
    }

    /// A message's text and data, and the ids of its files.
    async fn read_parts(&self, tx: &mut Tx, message: &Value) -> Result<(String, Vec<String>), Fault> {
        let (mut words, mut attachments) = (Vec::new(), Vec::new());
        for part in wire::parts(message) {
            let unsupported = |why| Fault::new(Fault::CONTENT_TYPE, why);
            if let Some(content) = part.get("text").or(part.get("data")) {
                words.push(text::plain(content));
                continue;
            }
            let bytes = part["raw"].as_str().or(part["file"]["bytes"].as_str());
            let bytes =
                bytes.ok_or_else(|| unsupported(Error::invalid("a part must hold text, data, or a file's bytes")))?;
            let bytes = BASE64_STANDARD.decode(bytes).map_err(|_| Error::invalid("a file's bytes must be base64"))?;
            let name = part["filename"].as_str().or(part["file"]["name"].as_str()).unwrap_or("file");
            let upload = blobs::upload(tx, &self.caller.person, name, bytes.into()).await;
            attachments
                .push(upload.map_err(|error| if error.is_refusal() { unsupported(error) } else { error.into() })?.id);
        }
        Ok((words.join("\n\n"), attachments))
    }

    async fn cancel(&self, task: Task, dialect: Dialect) -> Result<Task, Fault> {
        if task.state.is_terminal() {
            return Err(Fault::new(Fault::NOT_CANCELABLE, format!("the task is already {}", task.state.name())));
        }
        let mut tx = self.engine.store().begin().await?;
        self.engine.stop(&mut tx, &self.caller.person, &task.id).await?;
        tx.commit().await?;
        let mut updates = Updates::of(self, task, dialect).await?;
        tokio::time::timeout(CANCEL_PATIENCE, updates.settle()).await.unwrap_or(Ok(()))?;
        Ok(updates.task)
    }

    async fn list(&self, params: &Value, dialect: Dialect, detail: Detail) -> Result<Value, Fault> {
        let size = params.get("pageSize").map_or(Some(50), Value::as_u64).filter(|size| (1..=100).contains(size));
        let size = size.ok_or_else(|| Error::invalid("\"pageSize\" must be from 1 to 100"))? as u32;
        let paging = Paging { limit: Some(size), cursor: params["pageToken"].as_str().map(Into::into) };
        let state = params["status"].as_str().filter(|name| *name != "TASK_STATE_UNSPECIFIED");
        let state = state.map(|name| State::read(name).ok_or_else(|| Error::invalid("\"status\" is not a state")));
        let state = state.transpose()?.map(State::name);
        let since = params["statusTimestampAfter"].as_str().map(str::parse::<Timestamp>).transpose();
        let since = since.map_err(|_| Error::invalid("\"statusTimestampAfter\" must be a time in ISO 8601"))?;
        let (since, prefix) = (since.map_or(0, Timestamp::as_millisecond), self.prefix());
        let thread = chosen_id(&params["contextId"], "contextId")?.map(|context| format!("{prefix}{context}"));
        let (before, id) = paging.before()?;

        let (person, app, count) = (&self.caller.person.id, &self.app, paging.rows());
        let query = sql!(include_str!("list.sql"), person, app, prefix, thread, state, since, before, id, count);
        let mut rows: Vec<(String, String, i64, i64)> = query.slow().all(self.engine.store()).await?;
        let next = paging.cut(&mut rows, |(id, _, at, _)| (*at, id)).unwrap_or_default();
        let mut tasks = Vec::new();
        for (id, thread_id, ..) in &rows {
            let detail = Detail { artifacts: params["includeArtifacts"] == true, ..detail };
            tasks.push(self.read(id, &thread_id[prefix.len()..]).await?.render(dialect, detail));
        }
        let total = rows.first().map_or(0, |(.., total)| *total);
        Ok(json!({"tasks": tasks, "nextPageToken": next, "pageSize": size, "totalSize": total}))
    }

    /// Someone else's task is as absent as one that never was.
    async fn find(&self, id: &Value) -> Result<Task, Fault> {
        let id = chosen_id(id, "id")?.ok_or_else(|| Error::invalid("\"id\" must name a task"))?;
        let query = "SELECT thread_id FROM runs WHERE id = $1 AND kind = 'turn' AND surface = $2 AND requester = $3";
        let thread_id = sql!(query, id, SURFACE, self.caller.person.id).optional::<String>(self.engine.store()).await?;
        match thread_id.as_deref().and_then(|thread_id| thread_id.strip_prefix(&self.prefix())) {
            Some(context) => self.read(id, context).await,
            None => Err(Fault::new(Fault::NO_TASK, format!("you have no task {id:?}"))),
        }
    }

    pub(super) async fn read(&self, id: &str, context: &str) -> Result<Task, Fault> {
        Ok(Task::of(id, context, &ledger::read(self.engine.store(), id, 0).await?, &self.console))
    }

    /// What the ids of this caller's threads and messages start with.
    fn prefix(&self) -> String {
        format!("a2a-{}-", digest(&json!([self.app, self.caller.person.id, self.caller.peer]).to_string()))
    }
}

fn read_method(version: Option<&str>, request: &Value) -> Result<(Method, Dialect), Fault> {
    let Some(name) = request["method"].as_str().filter(|_| request["jsonrpc"] == "2.0") else {
        return Err(Fault::new(Fault::INVALID_REQUEST, "send one JSON-RPC 2.0 request, with a method"));
    };
    if version.is_some_and(|version| !["", "0.3", "0.3.0", "1.0", "1.0.0"].contains(&version.trim())) {
        return Err(Fault::new(Fault::VERSION, "this agent speaks A2A 1.0 and 0.3"));
    }
    match Method::read(name) {
        Some((method, Dialect::V03)) if wire::parts(&request["params"]["message"]).any(|it| it["kind"].is_null()) => {
            Ok((method, Dialect::AgentNative))
        }
        Some(known) => Ok(known),
        None if name.to_lowercase().contains("pushnotification") => {
            Err(Fault::new(Fault::NO_PUSH, "this agent sends no push notifications; subscribe to the task"))
        }
        None if name.contains("Extended") => Err(Fault::new(Fault::UNSUPPORTED, "this agent has no extended card")),
        None => Err(Fault::new(Fault::NO_METHOD, format!("there is no method {:?}", text::one_line(name, 100)))),
    }
}

fn chosen_id<'a>(value: &'a Value, field: &str) -> Result<Option<&'a str>, Error> {
    match value {
        Value::Null => Ok(None),
        Value::String(id) if id.len() <= ID_BYTES && !id.contains(char::is_control) => {
            Ok(Some(&**id).filter(|id| !id.is_empty()))
        }
        _ => Err(Error::invalid(format!("{field:?} must be text of up to {ID_BYTES} bytes"))),
    }
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
