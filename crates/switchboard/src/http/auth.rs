//! Registering, and beginning and ending a session.

use std::net::SocketAddr;

use axum::{
    Json,
    extract::ConnectInfo,
    http::{HeaderMap, HeaderName, header},
    response::IntoResponse,
    routing::{get, post},
};
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use serde_json::json;
use switchboard_workspace::people::{
    Session,
    tokens::{self, TokenKind},
};

use super::{
    HttpResult, Routes, State,
    caller::{COOKIE, Caller, SameOrigin, session_cookie},
    extract::Body,
};
use crate::server::Server;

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
    let Session { person, token } = server.sign_in.register(&given.email, given.password, &given.token).await?;
    Ok((set_cookie(&server, Some(token)), Json(person)))
}

async fn login(
    server: State,
    _: SameOrigin,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    Body(given): Body<Credentials>,
) -> HttpResult<impl IntoResponse> {
    let Session { person, token } = server.sign_in.login(&given.email, given.password, from.ip()).await?;
    Ok((set_cookie(&server, Some(token)), Json(person)))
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
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    Body(given): Body<PasswordChange>,
) -> HttpResult<impl IntoResponse> {
    let changed = server.sign_in.change_password(&person.email, given.current_password, given.password, from.ip());
    Ok((set_cookie(&server, Some(changed.await?.token)), Json(person)))
}

async fn reset_password(server: State, _: SameOrigin, Body(given): Body<Credentials>) -> HttpResult<impl IntoResponse> {
    let Session { person, token } = server.sign_in.reset_password(&given.email, given.password, &given.token).await?;
    Ok((set_cookie(&server, Some(token)), Json(person)))
}

async fn logout(server: State, _: SameOrigin, headers: HeaderMap) -> HttpResult<impl IntoResponse> {
    if let Some(session) = session_cookie(&headers) {
        tokens::revoke(server.engine.store(), session).await?;
    }
    Ok((set_cookie(&server, None), Json(json!({}))))
}

/// Sets the session's cookie, or removes it.
pub(super) fn set_cookie(server: &Server, token: Option<String>) -> [(HeaderName, String); 1] {
    let lifetime = token.as_ref().and(TokenKind::Session.lifetime()).unwrap_or_default();
    let cookie = Cookie::build((COOKIE, token.unwrap_or_default()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(server.public_url.scheme() == "https")
        .max_age(cookie::time::Duration::seconds(lifetime.as_secs() as i64));
    [(header::SET_COOKIE, cookie.to_string())]
}
