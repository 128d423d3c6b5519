//! One request, seen through by a person who keeps trying until the server answers, and tells it the truth.

use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use switchboard_engine::new_id;
use switchboard_testkit::client::Client;
use tokio::time::timeout;

use super::world::{SLACK_USER, World};

const POLL: Duration = Duration::from_millis(5);
/// How long a node is given to answer, as Slack gives it.
const TIMEOUT: Duration = Duration::from_secs(3);

/// A kind of action, and a way to ask for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scenario {
    Outbox,
    Read,
    Transactional,
    Idempotent,
    Checkable,
    Undeclared,
    Delegation,
    Approval,
    Chat,
    Direct,
}

impl Scenario {
    pub(super) const ALL: [Self; 10] = [
        Self::Outbox,
        Self::Read,
        Self::Transactional,
        Self::Idempotent,
        Self::Checkable,
        Self::Undeclared,
        Self::Delegation,
        Self::Approval,
        Self::Chat,
        Self::Direct,
    ];

    pub(super) fn name(self) -> &'static str {
        self.name_and_action().0
    }

    fn name_and_action(self) -> (&'static str, &'static str) {
        match self {
            Self::Outbox => ("reply alone", "nothing"),
            Self::Read => ("read", "read"),
            Self::Transactional => ("transactional write", "transactional"),
            Self::Idempotent => ("idempotent write", "idempotent"),
            Self::Checkable => ("checkable write", "checkable"),
            Self::Undeclared => ("undeclared write", "undeclared"),
            Self::Delegation => ("delegation", "delegate"),
            Self::Approval => ("approval", "gated"),
            Self::Chat => ("chat with a turn id", "undeclared"),
            Self::Direct => ("call with a key", "undeclared"),
        }
    }

    pub(super) fn effects(self) -> usize {
        usize::from(!matches!(self, Self::Outbox | Self::Read))
    }
}

pub(super) struct Job {
    pub(super) scenario: Scenario,
    pub(super) id: String,
    /// Questions about an unknown outcome.
    pub(super) questions: usize,
    pub(super) answered_at: Option<Instant>,
}

/// The person's ways to the server.
#[derive(Clone, Copy)]
pub(super) struct Person<'a> {
    pub(super) world: &'a World,
    pub(super) client: &'a Client,
    /// Each request goes to any one of these nodes.
    pub(super) urls: &'a [String],
}

impl Job {
    pub(super) fn new(scenario: Scenario) -> Self {
        Self { scenario, id: new_id(), questions: 0, answered_at: None }
    }

    /// Returns when the answer has come.
    pub(super) async fn see_through(&mut self, person: Person<'_>) {
        match self.scenario {
            Scenario::Chat => self.by_chat(person).await,
            Scenario::Direct => self.by_direct_call(person).await,
            _ => self.by_slack(person).await,
        }
        self.answered_at = Some(Instant::now());
    }

    /// How many times Slack shows the answer, if it was asked there.
    pub(super) fn slack_replies(&self, world: &World) -> usize {
        world.slack.texts().iter().filter(|text| text.starts_with(&self.answer())).count()
    }

    fn message(&self) -> String {
        format!("please {} {}", self.scenario.name_and_action().1, self.id)
    }

    fn answer(&self) -> String {
        format!("Finished {}.", self.id)
    }

    fn has_happened(&mut self, world: &World) -> bool {
        self.questions += 1;
        world.effects_of(&self.id) > 0
    }

    async fn by_slack(&mut self, person: Person<'_>) {
        let (slack, channel) = (&person.world.slack, format!("C{}", self.id.to_uppercase()));
        let mut event = slack.mention(SLACK_USER, &channel, None, &self.message());
        let thread = event["event"]["ts"].as_str().unwrap_or_default().to_owned();
        for seen in 0.. {
            while timeout(TIMEOUT, slack.try_send(person.url(), &event)).await != Ok(true) {
                tokio::time::sleep(POLL).await;
            }
            let post = loop {
                match slack.posts_in(&channel, Some(&thread)).into_iter().filter(|post| !post.is_draft).nth(seen) {
                    Some(post) => break post.text,
                    None => tokio::time::sleep(POLL).await,
                }
            };
            let word = match &post {
                _ if post.starts_with(&self.answer()) => return,
                _ if post.contains("needs your approval") => "approve",
                _ if !post.contains("it happened") => continue,
                _ if self.has_happened(person.world) => "it happened",
                _ => "run it",
            };
            event = slack.mention(SLACK_USER, &channel, Some(&thread), word);
        }
    }

    /// Sends the same turn until its stream ends with the answer, as a browser does.
    async fn by_chat(&mut self, person: Person<'_>) {
        let body = json!({"message": self.message(), "threadId": self.id, "turnId": self.id});
        let (mut answered, mut stream) = (Vec::new(), None);
        loop {
            if stream.is_none() {
                stream = person.request(Method::POST, "/agent-chat").json(&body).send().await.ok();
            }
            let (_, thread): (_, Value) =
                person.insist(Method::GET, &format!("/agent-chat/threads/{}", self.id), &json!({})).await;
            let Some(events) = thread["runs"][0]["events"].as_array() else {
                stream = None;
                continue;
            };
            for event in events {
                if event["type"] == "outcome_unknown" && !answered.contains(&event["id"]) {
                    answered.push(event["id"].clone());
                    let decision = if self.has_happened(person.world) { "happened" } else { "retry" };
                    person.call::<Value>("resolve-outcome", &json!({"id": event["id"], "decision": decision})).await;
                }
            }
            if events.iter().any(|event| event["text"] == self.answer()) {
                // Once more, as a client does that never heard the end.
                let _ = person.request(Method::POST, "/agent-chat").json(&body).send().await;
                return;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Sends the same key until there is an answer, and a new one only after looking.
    async fn by_direct_call(&mut self, person: Person<'_>) {
        loop {
            let client = &person.client.with_header("idempotency-key", new_id());
            let sent =
                Person { client, ..person }.insist(Method::POST, "/actions/undeclared", &json!({"job": self.id})).await;
            if sent.0.is_success() || self.has_happened(person.world) {
                return;
            }
        }
    }
}

impl Person<'_> {
    pub(super) async fn call<T: DeserializeOwned>(self, action: &str, input: &Value) -> T {
        let (status, body) = self.insist(Method::POST, &format!("/actions/{action}"), input).await;
        T::deserialize(&body).unwrap_or_else(|_| panic!("{action} answered {status}: {body}"))
    }

    /// Sends the same request until a node says how it ended.
    async fn insist(self, method: Method, path: &str, body: &Value) -> (StatusCode, Value) {
        loop {
            if let Ok(response) = self.request(method.clone(), path).json(body).send().await
                && let (status, Ok(body)) = (response.status(), response.json::<Value>().await)
                && status != StatusCode::SERVICE_UNAVAILABLE
                && !body["error"].as_str().is_some_and(|error| error.contains("send it again with the same key"))
            {
                return (status, body);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn request(self, method: Method, path: &str) -> RequestBuilder {
        self.client.at(self.url()).request(method, path).timeout(TIMEOUT)
    }

    fn url(&self) -> &str {
        &self.urls[fastrand::usize(..self.urls.len())]
    }
}
