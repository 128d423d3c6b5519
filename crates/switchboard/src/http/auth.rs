//! Registering, and beginning and ending a session.

use std::time::Duration;

use axum::{
    Json,
    http::{HeaderMap, HeaderName, header},
    response::{AppendHeaders, IntoResponse, Response},
    routing::{get, post},
};
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use serde_json::json;
use switchboard_workspace::people::{
    Session, Visitor,
    tokens::{self, TokenKind},
};

use super::{
    HttpResult, Routes, State,
    caller::{COOKIE, Caller, SameOrigin, cookie, session_cookie},
    extract::Body,
    proxies::ClientAddress,
};
use crate::server::Server;

/// Says that this browser has signed in before. It signs nobody in.
const DEVICE_COOKIE: &str = "switchboard_device";
/// The longest that browsers keep a cookie.
const DEVICE_LIFETIME: Duration = Duration::from_hours(400 * 24);

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/auth/register", post(register))
        .route("/auth/login", post(login))
        .route("/auth/change-password", post(change_password))
        .route("/auth/reset-password", post(reset_password))
        .route("/auth/logout", post(logout))
        .route("/auth/options", get(options))
        .route("/auth/session", get(async |caller: Caller| Json(caller.person)))
}

/// What a sign-in page needs to know, including whether it is needed.
async fn options(server: State, caller: HttpResult<Caller>) -> HttpResult<impl IntoResponse> {
    let needs_setup = server.sign_in.setup_token().await?.is_some();
    let (provider, person) = (server.oidc.as_ref().map(|oidc| &oidc.name), caller.ok().map(|caller| caller.person));
    Ok(Json(json!({"needsSetup": needs_setup, "provider": provider, "person": person})))
}

#[derive(Deserialize)]
struct Credentials {
    email: String,
    password: String,
    #[serde(default)]
    token: String,
}

async fn register(server: State, _: SameOrigin, Body(given): Body<Credentials>) -> HttpResult<impl IntoResponse> {
    Ok(signed_in(&server, server.sign_in.register(&given.email, given.password, &given.token).await?))
}

async fn login(
    server: State,
    _: SameOrigin,
    ClientAddress(address): ClientAddress,
    headers: HeaderMap,
    Body(given): Body<Credentials>,
) -> HttpResult<impl IntoResponse> {
    let from = Visitor { address, device: cookie(&headers, DEVICE_COOKIE) };
    Ok(signed_in(&server, server.sign_in.login(&given.email, given.password, from).await?))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PasswordChange {
    current_password: String,
    password: String,
}

async fn change_password(
    server: State,
    Caller { person, .. }: Caller,
    ClientAddress(address): ClientAddress,
    headers: HeaderMap,
    Body(given): Body<PasswordChange>,
) -> HttpResult<impl IntoResponse> {
    let from = Visitor { address, device: cookie(&headers, DEVICE_COOKIE) };
    let changed = server.sign_in.change_password(&person.email, given.current_password, given.password, from);
    Ok(signed_in(&server, changed.await?))
}

async fn reset_password(server: State, _: SameOrigin, Body(given): Body<Credentials>) -> HttpResult<impl IntoResponse> {
    Ok(signed_in(&server, server.sign_in.reset_password(&given.email, given.password, &given.token).await?))
}

async fn logout(server: State, _: SameOrigin, headers: HeaderMap) -> HttpResult<impl IntoResponse> {
    if let Some(session) = session_cookie(&headers) {
        tokens::revoke(server.engine.store(), session).await?;
    }
    Ok((set_cookie(&server, None), Json(json!({}))))
}

fn signed_in(server: &Server, Session { person, token, device }: Session) -> Response {
    let device = device.map(|device| cookie_header(server, (DEVICE_COOKIE, device), DEVICE_LIFETIME));
    (AppendHeaders(set_cookie(server, Some(token)).into_iter().chain(device)), Json(person)).into_response()
}

/// Sets the session's cookie, or removes it.
pub(super) fn set_cookie(server: &Server, token: Option<String>) -> [(HeaderName, String); 1] {
    let lifetime = token.as_ref().and(TokenKind::Session.lifetime()).unwrap_or_default();
    [cookie_header(server, (COOKIE, token.unwrap_or_default()), lifetime)]
}

pub(super) fn cookie_header(server: &Server, cookie: (&str, String), lifetime: Duration) -> (HeaderName, String) {
    let cookie = Cookie::build(cookie)
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(server.public_url.scheme() == "https")
        .max_age(cookie::time::Duration::seconds(lifetime.as_secs() as i64));
    (header::SET_COOKIE, cookie.to_string())
}
