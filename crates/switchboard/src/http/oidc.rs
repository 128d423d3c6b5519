//! The two stops of a browser that signs in through an identity provider. A refusal leads back to the sign-in page.

use std::time::Duration;

use axum::{
    http::{HeaderMap, HeaderName},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::get,
};
use serde::Deserialize;
use switchboard_engine::{Error, Result};
use switchboard_workspace::people::{Callback, Oidc};
use url::form_urlencoded;

use super::{Routes, State, auth, caller, extract::Query};
use crate::server::Server;

/// Where the provider sends a browser back to, below the API's prefix.
pub(crate) const CALLBACK: &str = "/auth/oidc/callback";

/// Holds the secret of a sign-in that is under way, and the page to end on.
const COOKIE: &str = "switchboard_sign_in";
const NEXT_BYTES: usize = 2_000;

pub(super) fn routes() -> Routes {
    Routes::new().route("/auth/oidc/start", get(start)).route(CALLBACK, get(finish))
}

#[derive(Deserialize)]
struct Start {
    #[serde(default)]
    next: String,
}

async fn start(server: State, Query(Start { next }): Query<Start>) -> Response {
    let begun = async { provider(&server)?.begin().await };
    begun.await.map_or_else(refuse, |(url, secret)| {
        let next = Some(encode(&next)).filter(|next| next.len() <= NEXT_BYTES).unwrap_or_default();
        ([set_cookie(&server, format!("{secret}={next}"), 10)], Redirect::to(url.as_str())).into_response()
    })
}

async fn finish(server: State, headers: HeaderMap, Query(callback): Query<Callback>) -> Response {
    let kept = caller::cookie(&headers, COOKIE).unwrap_or_default();
    let (secret, next) = form_urlencoded::parse(kept.as_bytes()).next().unwrap_or_default();
    let finished = async { provider(&server)?.finish(&server.sign_in, &secret, callback).await };
    finished.await.map_or_else(refuse, |session| {
        let next = server.public_url.join(&next).ok().filter(|url| url.origin() == server.public_url.origin());
        let [session] = auth::set_cookie(&server, Some(session.token));
        let cookies = AppendHeaders([session, set_cookie(&server, String::new(), 0)]);
        (cookies, Redirect::to(next.as_ref().unwrap_or(&server.public_url).as_str())).into_response()
    })
}

fn provider(server: &Server) -> Result<&Oidc> {
    server.oidc.as_ref().ok_or_else(|| Error::not_found("single sign-on is not set up here"))
}

fn refuse(error: Error) -> Response {
    tracing::warn!(%error, "a sign-in through the identity provider was refused");
    Redirect::to(&format!("/console/sign-in?error={}", encode(&error.to_string()))).into_response()
}

fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn set_cookie(server: &Server, value: String, minutes: u64) -> (HeaderName, String) {
    auth::cookie_header(server, (COOKIE, value), Duration::from_mins(minutes))
}
