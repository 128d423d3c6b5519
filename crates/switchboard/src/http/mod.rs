//! The HTTP API, as docs/http-api.md describes it. Handlers get typed, verified values and hold no logic of their own.

mod a2a;
mod actions;
mod app_ui;
mod auth;
mod caller;
mod chat;
mod console;
mod drop_in;
mod error;
mod extract;
mod integrations;
mod mcp;
mod monitoring;
mod oauth;
mod oidc;
mod overload;
mod process_task;
mod proxies;
mod sse;

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, OriginalUri},
    http::{Method, StatusCode},
};
pub(crate) use caller::CLI_SURFACE;
pub(crate) use console::mcp_view_script;
pub(crate) use drop_in::DropIn;
use error::HttpError;
pub(crate) use monitoring::Monitor;
pub(crate) use oidc::CALLBACK as OIDC_CALLBACK;
pub(crate) use overload::Streams;
pub(crate) use proxies::Proxies;

use crate::server::Server;

/// Where an app's API is, below the root or below the app's id.
pub(crate) const PREFIX: &str = "/_agent-native";

/// Bytes in a request's body, unless its route says otherwise.
const BODY_BYTES: usize = 4 << 20;

type Routes = Router<Arc<Server>>;
type State = axum::extract::State<Arc<Server>>;
type HttpResult<T> = Result<T, HttpError>;

pub(crate) fn router(server: Arc<Server>) -> Router {
    let api = Routes::new()
        .merge(monitoring::routes())
        .merge(a2a::routes())
        .merge(auth::routes())
        .merge(oidc::routes())
        .merge(actions::routes())
        .merge(chat::routes())
        .merge(drop_in::routes())
        .merge(mcp::routes())
        .merge(process_task::routes())
        .merge(integrations::routes());
    let routes = Routes::new()
        .merge(console::routes())
        .merge(oauth::routes())
        .merge(a2a::documents())
        .nest(PREFIX, api.clone())
        .nest(&format!("/{{app}}{PREFIX}"), api)
        .method_not_allowed_fallback(async |method: Method, OriginalUri(uri): OriginalUri| {
            HttpError::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
        })
        .fallback(async |server: State, method: Method, OriginalUri(uri): OriginalUri| {
            let page = if method.is_safe() { app_ui::serve(&server, &uri).await } else { None };
            page.ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, format!("there is no route {}", uri.path())))
        })
        .layer((axum::middleware::from_fn(overload::admit_body), DefaultBodyLimit::max(BODY_BYTES)));
    let routes = process_task::summon_before_answering(&server, routes);
    let router = server.monitor.watch(server.drop_in.origins.allow_on(routes)).with_state(server);
    // The access test finds every route here.
    tracing::trace!("routes: {router:?}");
    router
}
