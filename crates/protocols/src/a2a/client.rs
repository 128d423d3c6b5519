//! An agent that runs elsewhere.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{TryStreamExt, future::BoxFuture};
use parking_lot::Mutex;
use reqwest::{
    Response,
    header::{ACCEPT, AUTHORIZATION},
};
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_engine::{Errand, Error, ErrorKind, Progress, RemoteAgent, Result, ledger::is_data, text};
use tokio::time::Instant;

use super::{
    card::{CARD_PATH, Card, address_of},
    wire::{self, Dialect, Fault, META_KEY, Method, State},
};
use crate::{Endpoint, body};

/// How long an agent may take to accept a message. Some answer only once they are done.
const SEND_PATIENCE: Duration = Duration::from_mins(2);
const LOOK_PATIENCE: Duration = Duration::from_secs(15);
/// The first and the longest pause between looks at a task that cannot be streamed.
const POLL: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

/// Makes the bearer token for one request.
pub type Signer = Box<dyn Fn(&Errand) -> BoxFuture<'static, Result<String>> + Send + Sync>;

/// Reaches one agent, in the newest version that its card offers.
pub struct A2aClient {
    endpoint: Endpoint,
    signer: Signer,
    patience: Duration,
    shares_queue: bool,
    card: Mutex<Option<Arc<Card>>>,
}

impl A2aClient {
    /// `endpoint` is the agent's address, or its card's. `signer` is used unless its headers have an `Authorization`.
    pub fn new(endpoint: Endpoint, signer: Signer, patience: Duration) -> Self {
        Self { endpoint, signer, patience, shares_queue: false, card: Mutex::default() }
    }

    /// Says that the agent works on this database's queue.
    pub fn sharing_queue(self) -> Self {
        Self { shares_queue: true, ..self }
    }

    /// Reads its card afresh.
    pub async fn read_card(&self) -> Result<Arc<Card>> {
        let mut url = self.endpoint.url.clone();
        if !url.path().ends_with(".json") {
            url = format!("{}{CARD_PATH}", address_of(&url)).parse()?;
        }
        let read = async { Card::read(&serde_json::from_slice(&self.endpoint.fetch(url.clone()).await?)?, &url) };
        let card = read.await.map_err(|error| Error::unavailable(format!("cannot read its agent card: {error}")))?;
        Ok(Arc::clone(self.card.lock().insert(Arc::new(card))))
    }

    async fn card(&self) -> Result<Arc<Card>> {
        let known = self.card.lock().clone();
        match known {
            Some(card) => Ok(card),
            None => self.read_card().await,
        }
    }

    async fn post(&self, errand: &Errand, method: Method, mut params: Value, patience: Duration) -> Result<Response> {
        let (card, mut headers) = (self.card().await?, self.endpoint.headers().await?);
        if !headers.contains_key(AUTHORIZATION) {
            headers.insert(
                AUTHORIZATION,
                format!("Bearer {}", (self.signer)(errand).await.map_err(Error::unavailable)?).parse()?,
            );
        }
        if let Some(traceparent) = &errand.traceparent {
            headers.insert("traceparent", traceparent.parse()?);
        }
        if let Some(tenant) = &card.tenant {
            params["tenant"] = tenant.as_str().into();
        }
        let request = (self.endpoint.client.post(card.endpoint.clone()).headers(headers).timeout(patience))
            .header("a2a-version", if card.dialect == Dialect::V1 { "1.0" } else { "0.3" })
            .header(ACCEPT, if method == Method::Subscribe { "text/event-stream" } else { "application/json" })
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": method.name(card.dialect), "params": params}));
        let response = request.send().await.map_err(Error::from_request)?;
        if response.status().is_success() { Ok(response) } else { Err(body::error_in(response).await) }
    }

    /// The inner error is the agent's own.
    async fn call(&self, errand: &Errand, method: Method, params: Value) -> Result<Result<Value, Fault>> {
        let patience = if method == Method::Send { SEND_PATIENCE } else { LOOK_PATIENCE };
        let answer = body::read(self.post(errand, method, params, patience).await?).await?;
        let mut answer: Value = serde_json::from_slice(&answer)?;
        match answer.get_mut("result").map(Value::take).filter(Value::is_object) {
            Some(result) => Ok(Ok(result)),
            None => {
                Ok(Err(Fault::deserialize(&answer["error"]).map_err(|_| Error::other("its answer is not JSON-RPC"))?))
            }
        }
    }

    /// Returns when the task may have stopped working. A stream is only a signal: the answer is read from the task.
    async fn watch(&self, errand: &Errand, task: &str, wait: Duration) -> Result<()> {
        let mut events = body::events(self.post(errand, Method::Subscribe, json!({"id": task}), wait).await?);
        while let Some(event) = events.try_next().await? {
            let event: Value = serde_json::from_str(event.data.as_deref().unwrap_or("{}"))?;
            if event.get("error").is_some()
                || state_of(wire::unwrapped(&event["result"])).is_some_and(|it| !it.is_active())
            {
                break;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl RemoteAgent for A2aClient {
    async fn send(&self, errand: &Errand) -> Result<Progress> {
        let dialect = self.card().await?.dialect;
        let mut message = dialect.message("user", &errand.id, &errand.message);
        if let Some(conversation) = &errand.conversation {
            message["contextId"] = conversation.as_str().into();
        }
        let params = match dialect {
            Dialect::V1 => json!({"message": message, "configuration": {"returnImmediately": true}}),
            Dialect::V03 => json!({"message": message, "configuration": {"blocking": false}}),
            Dialect::AgentNative => {
                json!({"message": message, "async": true, "idempotencyKey": errand.id, "contextId": errand.conversation})
            }
        };
        match self.call(errand, Method::Send, params).await? {
            Ok(result) => progress_of(wire::unwrapped(&result)),
            Err(fault) if fault.is_refusal() => Ok(Progress::Rejected(fault.message)),
            Err(fault) => Err(Error::other(fault.message)),
        }
    }

    async fn deduplicates(&self) -> Result<bool> {
        Ok(self.card().await?.is_ours)
    }

    async fn follow(&self, errand: &Errand, task: &str, wait: Duration) -> Result<Progress> {
        let (deadline, mut pause) = (Instant::now() + wait, POLL.0);
        if !wait.is_zero() && self.card().await?.streams {
            // Whatever ends the stream, looking takes over.
            let _ = self.watch(errand, task, wait).await;
        }
        loop {
            let progress = match self.call(errand, Method::Get, json!({"id": task})).await? {
                Ok(task) => progress_of(&task)?,
                Err(fault) if fault.code == Fault::NO_TASK => Progress::InDoubt("it has lost the task".into()),
                Err(fault) => return Err(Error::other(fault.message)),
            };
            if !matches!(progress, Progress::Working { question: None, .. }) || Instant::now() + pause > deadline {
                return Ok(progress);
            }
            tokio::time::sleep(pause).await;
            pause = POLL.1.min(pause * 2);
        }
    }

    async fn cancel(&self, errand: &Errand, task: &str) -> Result<()> {
        match self.call(errand, Method::Cancel, json!({"id": task})).await {
            Ok(Err(fault)) if fault.code != Fault::NOT_CANCELABLE => Err(Error::other(fault.message)),
            Err(error) if error.kind() != ErrorKind::Conflict => Err(error),
            _ => Ok(()),
        }
    }

    fn patience(&self) -> Duration {
        self.patience
    }

    fn shares_queue(&self) -> bool {
        self.shares_queue
    }
}

fn state_of(task: &Value) -> Option<State> {
    State::read(task["status"]["state"].as_str()?)
}

/// Reads a task, or a message that is the whole answer. What a task says while it works is no answer.
fn progress_of(task: &Value) -> Result<Progress> {
    if task.get("status").is_none() && task["parts"].is_array() {
        return Ok(done([task]));
    }
    let id = task["id"].as_str().ok_or_else(|| Error::other("its answer is neither a task nor a message"))?;
    let (status, ours) = (&task["status"]["message"], &task["metadata"][META_KEY]);
    let said = || text_of(status);
    let artifacts = || task["artifacts"].as_array().into_iter().flatten();
    Ok(match state_of(task).unwrap_or(State::Working) {
        State::Submitted | State::Working => Progress::Working { task: id.into(), question: None },
        State::InputRequired if ours["waitsForPerson"] == true => {
            Progress::Working { task: id.into(), question: Some(said()) }
        }
        State::InputRequired => {
            Progress::Done { answer: format!("Not finished; it needs more. It says: {}", said()), data: None }
        }
        State::Completed if ours["outcomeUnknown"] == true => Progress::InDoubt(said()),
        State::Completed if artifacts().chain([status]).all(|it| wire::parts(it).next().is_none()) => {
            let mut history = task["history"].as_array().into_iter().flatten();
            done(history.rfind(|message| matches!(message["role"].as_str(), Some("agent" | "ROLE_AGENT"))))
        }
        State::Completed => done(artifacts().chain([status])),
        State::Rejected => Progress::Rejected(format!("it turned the task down. {}", said()).trim().into()),
        state @ (State::AuthRequired | State::Failed | State::Canceled) => {
            Progress::InDoubt(format!("its task ended as {}. {}", state.name(), said()).trim().into())
        }
    })
}

fn done<'a>(holders: impl IntoIterator<Item = &'a Value>) -> Progress {
    let (mut texts, mut data) = (Vec::new(), None);
    for holder in holders {
        data = wire::parts(holder).map(|part| &part["data"]).filter(|it| is_displayable(it)).last().or(data);
        texts.extend(Some(text_of(holder)).filter(|text| !text.is_empty() && !texts.contains(text)));
    }
    let answer = if texts.is_empty() { "It finished, and gave no answer.".into() } else { texts.join("\n\n") };
    Progress::Done { answer, data: data.cloned() }
}

/// Pieces of text that were streamed join as they are. Data is shown as JSON, unless there is text that speaks for it.
fn text_of(holder: &Value) -> String {
    let has_text = wire::parts(holder).any(|part| part["text"].is_string());
    let describe =
        |part: &Value| match (part["text"].as_str(), part.get("data"), part.get("url").or(part["file"].get("uri"))) {
            (Some(text), ..) => text.into(),
            (_, Some(_), _) if has_text => String::new(),
            (_, Some(data), _) => format!("{data}\n"),
            (.., Some(url)) => format!("\n{}\n", text::plain(url)),
            _ => "\n[A file was left out]\n".into(),
        };
    wire::parts(holder).map(describe).collect::<String>().trim().into()
}

fn is_displayable(data: &Value) -> bool {
    is_data(data) && data["rows"].is_array() && data["columns"].is_array()
}
