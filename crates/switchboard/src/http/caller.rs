//! Who is calling. Loopback grants nothing, since a proxy may sit in front.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use cookie::Cookie;
use switchboard_engine::{Error, Person};
use switchboard_workspace::people::tokens::{self, TokenKind};

use super::{HttpError, HttpResult};
use crate::server::Server;

pub(super) const COOKIE: &str = "switchboard_session";

/// The surface of everything that the command line does.
pub(crate) const CLI_SURFACE: &str = "cli";

/// A person who is signed in.
pub(super) struct Caller {
    pub(super) person: Person,
    pub(super) kind: TokenKind,
}

/// Proof that a browser did not send this request for another site.
pub(super) struct SameOrigin;

impl Caller {
    /// The surface to record, for a route whose own is `usual`.
    pub(super) fn surface(&self, usual: &'static str) -> &'static str {
        if self.kind == TokenKind::Cli { CLI_SURFACE } else { usual }
    }
}

impl FromRequestParts<Arc<Server>> for Caller {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> HttpResult<Self> {
        let secret = match (bearer(&parts.headers), session_cookie(&parts.headers)) {
            (Some(token), _) => token,
            (None, Some(session)) if parts.method.is_safe() => session,
            (None, Some(session)) => SameOrigin::check(&parts.headers, server).map(|_| session)?,
            (None, None) => return Err(Error::unauthenticated("sign in, or send `Authorization: Bearer TOKEN`").into()),
        };
        let known = tokens::authenticate(server.engine.store(), secret).await?;
        let (person, kind) =
            known.ok_or_else(|| Error::unauthenticated("the session or token is not valid; sign in again"))?;
        Ok(Self { person, kind })
    }
}

impl SameOrigin {
    /// A client that sends neither header is not a browser, and is let through.
    fn check(headers: &HeaderMap, server: &Server) -> HttpResult<Self> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let is_own_site = text("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"));
        let is_own_origin = text("origin").is_none_or(|origin| {
            let host = origin.split_once("://").map(|(_, host)| host);
            host.is_some() && host == text("host") || origin == server.public_url.origin().ascii_serialization()
        });
        if is_own_site && is_own_origin {
            return Ok(Self);
        }
        Err(Error::forbidden("this request came from another site; behind a proxy, set APP_URL to the public address")
            .into())
    }
}

impl FromRequestParts<Arc<Server>> for SameOrigin {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> HttpResult<Self> {
        Self::check(&parts.headers, server)
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

pub(super) fn session_cookie(headers: &HeaderMap) -> Option<&str> {
    cookie(headers, COOKIE)
}

pub(super) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // Another cookie of the host's may hold bytes that are not ASCII.
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?.value_raw()
}
