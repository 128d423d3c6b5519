//! The MCP endpoints. They alone take the tokens that OAuth issues.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, OriginalUri, Request},
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::post,
};
use switchboard_engine::Error;
use switchboard_protocols::{
    mcp::server::Answered,
    oauth::{self, Bearer, Scopes, Site},
};

use super::{
    HttpError, HttpResult, Routes, State,
    caller::{self, Caller},
};
use crate::server::Server;

pub(super) fn routes() -> Routes {
    let endpoint = post(answer).get(answer).delete(answer);
    Routes::new().route("/mcp", endpoint.clone()).route("/mcp/", endpoint)
}

/// The origin that documents, challenges and links name.
pub(super) fn origin<'a>(server: &'a Server, headers: &HeaderMap) -> &'a str {
    server.oauth.site().origin(headers.get(header::HOST).and_then(|host| host.to_str().ok()))
}

async fn answer(server: State, OriginalUri(uri): OriginalUri, request: Request) -> HttpResult<Response> {
    let (mut parts, body) = request.into_parts();
    check_origin(&server, &parts.headers)?;
    let audience = Site::audience_at(uri.path()).unwrap_or_default();
    if !audience.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
        return Err(Error::not_found(format!("there is no app {audience:?}")).into());
    }
    let origin = origin(&server, &parts.headers);
    let challenge = |refusal: Error, scopes, code| {
        let challenge = Site::challenge(origin, audience, scopes, code);
        Ok(([(header::WWW_AUTHENTICATE, challenge)], HttpError::from(refusal)).into_response())
    };
    let Some(bearer) = identify(&server, &mut parts, audience).await? else {
        let (refusal, code) = match caller::bearer(&parts.headers) {
            Some(_) => ("the token is wrong, expired, revoked or for another endpoint", Some("invalid_token")),
            None => ("connect with OAuth, or send `Authorization: Bearer TOKEN`", None),
        };
        return challenge(Error::unauthenticated(refusal), Scopes::ALL, code);
    };
    let (held, _ticket) = (bearer.scopes, server.streams.admit(&bearer.person)?);
    match server.mcp.answer(bearer, (origin, audience), Request::from_parts(parts, body)).await? {
        Answered::Response(response) => Ok(response),
        Answered::Lacks(scope) => {
            let refusal =
                Error::forbidden(format!("this needs the scope {}; connect again, and allow it", scope.name()));
            challenge(refusal, held.with(scope), Some("insufficient_scope"))
        }
    }
}

/// `Host` is no help here: after DNS rebinding it names the same foreign site as `Origin`.
fn check_origin(server: &Server, headers: &HeaderMap) -> HttpResult<()> {
    match headers.get(header::ORIGIN).map(|origin| origin.to_str().unwrap_or_default()) {
        Some(origin) if !server.oauth.site().is_own(origin) && !server.drop_in.origins.lists(origin) => {
            Err(Error::forbidden("this request came from another site; list its origin in ALLOWED_ORIGINS").into())
        }
        _ => Ok(()),
    }
}

/// A session or an access token has all of its person's rights already, and so every scope.
async fn identify(server: &Arc<Server>, parts: &mut Parts, audience: &str) -> HttpResult<Option<Bearer>> {
    if let Some(token) = caller::bearer(&parts.headers).filter(|token| oauth::is_access_token(token)) {
        return Ok(server.oauth.authenticate(token, audience).await?);
    }
    match Caller::from_request_parts(parts, server).await {
        Ok(Caller { person, .. }) => Ok(Some(Bearer { person, scopes: Scopes::ALL })),
        Err(error) if error.status == StatusCode::UNAUTHORIZED => Ok(None),
        Err(error) => Err(error),
    }
}
