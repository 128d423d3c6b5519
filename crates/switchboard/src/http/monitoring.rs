//! What a load balancer and Prometheus ask: whether the process lives, whether it can take work, and how it is doing.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::{self, MatchedPath, Request},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::ConstGauge, histogram::Histogram, info::Info},
    registry::Registry,
};
use serde_json::json;
use switchboard_engine::{Error, Result, secret, telemetry};
use switchboard_store::{Store, sql};
use switchboard_workspace::Settings;

use super::{HttpError, HttpResult, PREFIX, Routes, State, caller::bearer};

const NAMESPACE: &str = "switchboard";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// How long the database has to answer a probe, or all the queries of a scrape.
const PATIENCE: Duration = Duration::from_secs(2);
const BUCKETS: [f64; 11] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];

/// This node, as it is seen from outside.
pub(crate) struct Monitor {
    is_stopping: AtomicBool,
    /// Nothing is counted without `METRICS_TOKEN`.
    metrics: Option<Arc<Metrics>>,
}

struct Metrics {
    token_digest: String,
    registry: Registry,
    requests: Family<[(&'static str, String); 3], Counter>,
    seconds: Family<[(&'static str, String); 1], Histogram>,
}

impl Monitor {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let metrics = settings.get("METRICS_TOKEN").map(Metrics::new).transpose()?;
        Ok(Self { is_stopping: AtomicBool::new(false), metrics: metrics.map(Arc::new) })
    }

    /// From now on the node says that it is not ready, and still answers what it is sent.
    pub(crate) fn announce_stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    /// Counts every request to `routes`.
    pub(super) fn watch(&self, routes: Routes) -> Routes {
        match &self.metrics {
            Some(metrics) => routes.layer(middleware::from_fn_with_state(Arc::clone(metrics), count)),
            None => routes,
        }
    }
}

impl Metrics {
    fn new(token: &str) -> Result<Self> {
        if token.len() < 16 {
            return Err(Error::invalid(
                "METRICS_TOKEN must have 16 characters or more, as from `openssl rand -hex 32`",
            ));
        }
        let mut registry = Registry::with_prefix(NAMESPACE);
        let (requests, seconds) =
            (Family::default(), Family::<_, Histogram>::new_with_constructor(|| Histogram::new(BUCKETS)));
        registry.register("build", "The release", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        registry.register("http_requests", "Requests that were answered", requests.clone());
        registry.register("http_request_duration_seconds", "The time to a response's headers", seconds.clone());
        telemetry::register_metrics(&mut registry);
        Ok(Self { token_digest: secret::digest(token), registry, requests, seconds })
    }
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/health", get(async || Json(json!({"status": "ok"}))))
        .route("/ready", get(ready))
        .route("/metrics", get(scrape))
}

pub(super) fn traceparent(headers: &HeaderMap) -> Option<&str> {
    headers.get("traceparent")?.to_str().ok()
}

/// Anyone may ask, so the database's own error goes to the log alone.
async fn ready(server: State) -> Response {
    let problem = if server.monitor.is_stopping.load(Ordering::Relaxed) {
        "the server is shutting down"
    } else if patiently(sql!("SELECT COUNT(*) FROM nodes").one::<i64>(server.engine.store())).await.is_none() {
        "the database does not answer"
    } else {
        return Json(json!({"status": "ready"})).into_response();
    };
    (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"error": problem}))).into_response()
}

async fn scrape(server: State, headers: HeaderMap) -> HttpResult<impl IntoResponse> {
    let off = || HttpError::new(StatusCode::NOT_FOUND, "metrics are off; set METRICS_TOKEN");
    let metrics = server.monitor.metrics.as_ref().ok_or_else(off)?;
    if bearer(&headers).is_none_or(|token| secret::digest(token) != metrics.token_digest) {
        return Err(Error::unauthenticated("send `Authorization: Bearer` with METRICS_TOKEN").into());
    }
    // What this node has counted matters most when the database is down.
    let gauges = patiently(read_gauges(server.engine.store())).await;
    let is_up = ConstGauge::new(i64::from(gauges.is_some()));
    let mut gauges = gauges.unwrap_or_else(|| Registry::with_prefix(NAMESPACE));
    gauges.register("database_up", "Whether the database answered this scrape", is_up);
    let mut page = String::new();
    text::encode_registry(&mut page, &metrics.registry).and_then(|()| text::encode(&mut page, &gauges))?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], page))
}

async fn read_gauges(store: &Store) -> switchboard_store::Result<Registry> {
    let mut registry = Registry::with_prefix(NAMESPACE);
    for gauge in telemetry::GAUGES.iter().chain(switchboard_channels::GAUGES) {
        let value = sql!(gauge.query).slow().one::<Option<i64>>(store).await?.unwrap_or(0).max(0) as f64;
        let value = if gauge.name.ends_with("_seconds") { value / 1e3 } else { value };
        registry.register(gauge.name, gauge.help, ConstGauge::new(value));
    }
    Ok(registry)
}

async fn patiently<T>(read: impl Future<Output = switchboard_store::Result<T>>) -> Option<T> {
    let read: Result<T> = async { Ok(tokio::time::timeout(PATIENCE, read).await??) }.await;
    read.inspect_err(|error| tracing::warn!(%error, "the database does not answer")).ok()
}

/// Labels come from the router and a fixed list, and never from the request. A route is one route in every app.
async fn count(metrics: extract::State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    let pattern = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str);
    let route = ("route", pattern[pattern.find(PREFIX).unwrap_or(0)..].to_owned());
    let is_usual =
        matches!(*request.method(), Method::GET | Method::HEAD | Method::POST | Method::DELETE | Method::OPTIONS);
    let method = ("method", if is_usual { request.method().as_str() } else { "other" }.to_owned());
    let started = Instant::now();
    let response = next.run(request).await;
    metrics.seconds.get_or_create(std::array::from_ref(&route)).observe(started.elapsed().as_secs_f64());
    metrics.requests.get_or_create(&[method, route, ("status", response.status().as_str().into())]).inc();
    response
}
