//! The settings that shape a server. They are read in one place, so that `doctor` refuses whatever `serve` would.

use std::time::Duration;

use switchboard_engine::{Error, Limits, NodeOptions, Result, web};
use switchboard_workspace::Settings;
use url::Url;

use crate::{http, request_driven::TaskSettings, upkeep::Retention};

/// Event streams that one person may have open on one node.
const STREAMS: usize = 5_000;

pub(crate) struct Config {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) limits: Limits,
    pub(super) node: NodeOptions,
    pub(super) tasks: Option<TaskSettings>,
    pub(super) retention: Retention,
    pub(super) streams: http::Streams,
    pub(super) monitor: http::Monitor,
    pub(super) proxies: http::Proxies,
    /// How long a server that is told to stop goes on answering, while it says that it is not ready.
    pub(super) shutdown_delay: Duration,
}

impl Config {
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        Ok(Self {
            host: settings.get("HOST").unwrap_or("127.0.0.1").into(),
            port: settings.parse("PORT")?.unwrap_or(3000),
            limits: limits(settings)?,
            node: node_options(settings)?,
            tasks: TaskSettings::read(settings)?,
            retention: Retention::new(settings)?,
            streams: http::Streams::new(settings.count("MAX_STREAMS")?.unwrap_or(STREAMS)),
            monitor: http::Monitor::new(settings)?,
            proxies: http::Proxies::new(settings)?,
            shutdown_delay: Duration::from_secs(settings.parse::<u16>("SHUTDOWN_DELAY")?.unwrap_or(0).into()),
        })
    }
}

/// Apart from the rest, since `doctor` checks more of it than its form.
pub(crate) fn public_url(settings: &Settings) -> Result<Option<Url>> {
    let refusal = || Error::invalid("APP_URL must be a whole address, such as https://agent.example.com");
    settings.get("APP_URL").map(|text| web::url(text).ok_or_else(refusal)).transpose()
}

fn limits(settings: &Settings) -> Result<Limits> {
    let defaults = Limits::default();
    Ok(Limits {
        steps: settings.count("AGENT_MAX_STEPS")?.unwrap_or(defaults.steps),
        tokens: settings.count("AGENT_MAX_TOKENS")?.map_or(defaults.tokens, |tokens| tokens as u64),
        repeats: settings.count("AGENT_MAX_REPEATS")?.unwrap_or(defaults.repeats),
        depth: settings.count("AGENT_MAX_DEPTH")?.unwrap_or(defaults.depth),
        queued: settings.count("AGENT_MAX_QUEUED")?.unwrap_or(defaults.queued),
        question_expiry: settings.seconds("QUESTION_EXPIRY")?.unwrap_or(defaults.question_expiry),
    })
}

fn node_options(settings: &Settings) -> Result<NodeOptions> {
    let defaults = NodeOptions::default();
    Ok(NodeOptions {
        concurrency: settings.count("AGENT_CONCURRENCY")?.unwrap_or(defaults.concurrency),
        lease: settings.seconds("NODE_LEASE")?.unwrap_or(defaults.lease),
        ..defaults
    })
}
