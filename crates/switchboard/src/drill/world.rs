//! What stands around the server in a drill.

use std::sync::Arc;

use axum::{Json, Router, extract::State, routing::post};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use switchboard_testkit::{
    model::{FakeModel, Gate, Reply, Request},
    platform::slack::FakeSlack,
    server::OWNER,
};

use super::subject::SERVICE_URL;

/// The person, in Slack.
pub(super) const SLACK_USER: &str = "U0PERSON";

pub(super) struct World {
    pub(super) slack: FakeSlack,
    model: FakeModel,
    service_url: String,
    effects: Arc<Mutex<Vec<Effect>>>,
    next_gate: Arc<Mutex<Option<Gate>>>,
}

#[derive(Deserialize)]
struct Effect {
    job: String,
    key: String,
    honours_key: bool,
}

impl World {
    pub(super) async fn start() -> Self {
        let slack = FakeSlack::start().await;
        slack.add_user(SLACK_USER, OWNER);

        let next_gate = Arc::<Mutex<Option<Gate>>>::default();
        let gates = Arc::clone(&next_gate);
        let model =
            FakeModel::start(move |request| gates.lock().take().iter().fold(respond(request), Reply::hold)).await;

        let effects = Arc::<Mutex<Vec<Effect>>>::default();
        let (listener, service_url) = switchboard_testkit::bind().await;
        let service =
            Router::new().route("/act", post(act)).route("/find", post(find)).with_state(Arc::clone(&effects));
        tokio::spawn(axum::serve(listener, service).into_future());
        Self { slack, model: model.without_recording(), service_url, effects, next_gate }
    }

    pub(super) fn env(&self) -> Vec<(String, String)> {
        [self.model.env(), self.slack.env(), vec![(SERVICE_URL.into(), self.service_url.clone())]].concat()
    }

    /// How many times the service has acted for a job.
    pub(super) fn effects_of(&self, job: &str) -> usize {
        self.effects.lock().iter().filter(|effect| effect.job == job).count()
    }

    /// Keeps the model's next response waiting.
    pub(super) fn hold_next_response(&self) -> Gate {
        self.next_gate.lock().insert(Gate::new()).clone()
    }

    /// Every rule of the model's API or of Slack's that the server broke.
    pub(super) fn refusals(&self) -> Vec<String> {
        [self.model.refusals(), self.slack.refusals()].concat()
    }
}

/// A message ends with `ACTION JOB`. The model makes that call, and makes it again whenever it hears of an interruption.
fn respond(request: &Request) -> Reply {
    let texts = request.user_texts();
    let order =
        texts.iter().flat_map(|text| text.lines()).find_map(|line| line.split_once("please ")?.1.split_once(' '));
    let Some((action, job)) = order else { return Reply::reject("no job is named") };
    let is_due = request.results().is_empty() || request.last_message().text().contains("<resume>");
    match action {
        _ if !is_due || action == "nothing" => Reply::text(format!("Finished {job}.")),
        "delegate" => Reply::text("Handing on.")
            .and_call("call-agent", json!({"agent": "shop", "message": format!("please undeclared {job}")})),
        action => Reply::text("Working on it.").and_call(action, json!({"job": job})),
    }
}

async fn act(State(effects): State<Arc<Mutex<Vec<Effect>>>>, Json(effect): Json<Effect>) -> Json<bool> {
    let mut effects = effects.lock();
    if !(effect.honours_key && effects.iter().any(|earlier| earlier.key == effect.key)) {
        effects.push(effect);
    }
    Json(true)
}

async fn find(State(effects): State<Arc<Mutex<Vec<Effect>>>>, Json(key): Json<String>) -> Json<bool> {
    Json(effects.lock().iter().any(|effect| effect.key == key))
}
