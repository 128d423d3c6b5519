//! Work on a host that freezes the process whenever no request is open.
//!
//! The queue and its loops are those of any server. They are let run only while a `process-task` request is open, and
//! whatever leaves work behind sends the server such a request.

use std::{sync::Arc, time::Duration};

use switchboard_channels::Channels;
use switchboard_engine::{Duty, Engine, Error, OnDuty, Result, secret};
use switchboard_workspace::{Settings, jobs};
use tokio::{sync::Mutex, time::timeout};

/// Below `/_agent-native`.
pub(crate) const PATH: &str = "/integrations/process-task";

const SECRET_BYTES: usize = 16;
const TIME_LIMIT: Duration = Duration::from_secs(45);
/// Seconds for which a signature is good. It covers a host's cold start, and a clock that is a little off.
const SIGNATURE_LIFE: u64 = 300;
/// How long a request that was sent is given to arrive. A host that buffers responses never says that it has.
const ARRIVAL: Duration = Duration::from_secs(1);

pub(crate) struct TaskSettings {
    secret: String,
    time_limit: Duration,
}

pub(crate) struct RequestDriven {
    pub(crate) duty: Duty,
    settings: TaskSettings,
    url: String,
    http: reqwest::Client,
    /// Held until a request that was sent has arrived.
    sending: Mutex<()>,
}

impl TaskSettings {
    /// `None` unless the settings ask for this mode.
    pub(crate) fn read(settings: &Settings) -> Result<Option<Self>> {
        if !settings.parse("REQUEST_DRIVEN")?.unwrap_or(false) {
            return Ok(None);
        }
        if settings.get("APP_URL").is_none() {
            return Err(Error::invalid("REQUEST_DRIVEN needs APP_URL, at which the server sends itself requests"));
        }
        let secret = settings.get("TASK_SECRET").filter(|secret| secret.len() >= SECRET_BYTES).ok_or_else(|| {
            Error::invalid(format!("REQUEST_DRIVEN needs a TASK_SECRET of {SECRET_BYTES} characters or more"))
        })?;
        Ok(Some(Self { secret: secret.into(), time_limit: settings.seconds("TASK_TIME_LIMIT")?.unwrap_or(TIME_LIMIT) }))
    }
}

impl RequestDriven {
    /// `api_url` is the public address of `/_agent-native`.
    pub(crate) fn start(settings: TaskSettings, api_url: &str, http: &reqwest::Client) -> Arc<Self> {
        let (url, http) = ([api_url, PATH].concat(), http.clone());
        let mode = Arc::new(Self { duty: Duty::by_request(), settings, url, http, sending: Mutex::default() });
        tokio::spawn(Arc::clone(&mode).keep_summoning());
        mode
    }

    /// A scheduler sends the secret itself, and the server a signature of the time.
    pub(crate) fn admits(&self, token: &str) -> bool {
        let time = token.split_once('.').and_then(|(time, _)| time.parse::<u64>().ok());
        let signature = time.filter(|time| time.abs_diff(now()) <= SIGNATURE_LIFE).map(|time| self.sign(time));
        [Some(&self.settings.secret), signature.as_ref()].into_iter().flatten().any(|it| secret::matches(token, it))
    }

    /// Works until there is nothing to do, or the time limit has passed and every run has come to a commit.
    pub(crate) async fn work(&self, on_duty: OnDuty, engine: &Engine, channels: &Channels) {
        let sweep = async {
            if let Err(error) = jobs::fire_due(engine).await {
                tracing::warn!(%error, "cannot fire jobs");
            }
            engine.look_for_work();
            channels.look_for_work();
            self.duty.idle().await;
        };
        // The next request is sent first: if it comes to this process, no run has to change hands.
        if timeout(self.settings.time_limit, sweep).await.is_err() && on_duty.is_last() {
            self.send().await;
        }
        drop(on_duty);
        self.duty.relieved().await;
        self.summon().await;
    }

    /// Returns once a request is on its way for any work that came up off duty. The process may then be frozen.
    pub(crate) async fn summon(&self) {
        let _alone = self.sending.lock().await;
        if self.duty.take_wanted() {
            self.send().await;
        }
    }

    /// For work that comes up while its own request is still open, such as a call that waits for its run.
    async fn keep_summoning(self: Arc<Self>) {
        loop {
            self.duty.wanted().await;
            self.summon().await;
        }
    }

    /// A request that fails loses nothing: the work is committed, and the scheduler's next call finds it.
    async fn send(&self) {
        let request = self.http.post(&self.url).bearer_auth(self.sign(now())).json(&serde_json::json!({}));
        let sent = tokio::spawn(async move {
            match request.send().await {
                // A host may end a request whose caller has hung up.
                Ok(response) if response.status().is_success() => drop(tokio::spawn(response.bytes())),
                Ok(response) => {
                    tracing::warn!(status = response.status().as_u16(), "process-task was refused; check APP_URL")
                }
                Err(error) => tracing::warn!(error = %Error::from(error), "cannot call process-task; check APP_URL"),
            }
        });
        let _ = timeout(ARRIVAL, sent).await;
    }

    fn sign(&self, time: u64) -> String {
        let signature =
            secret::hmac_sha256(self.settings.secret.as_bytes(), &[b"process-task:", time.to_string().as_bytes()]);
        format!("{time}.{}", hex::encode(signature))
    }
}

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
