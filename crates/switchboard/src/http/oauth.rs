//! The OAuth server for MCP clients, and the documents by which they find it.

use axum::{
    Json,
    extract::RawQuery,
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use bytes::Bytes;
use serde_json::{Value, json};
use switchboard_engine::Error;
use switchboard_protocols::oauth::{OAuthError, Refused, Site};

use super::{HttpResult, Routes, State, caller::Caller, mcp::origin, proxies::ClientAddress};

pub(super) fn routes() -> Routes {
    let at = |name| format!("{}/{name}", Site::OAUTH);
    Routes::new()
        .route("/.well-known/oauth-authorization-server", get(server_metadata))
        .route(Site::RESOURCE_METADATA, get(resource_metadata))
        .route(&format!("{}/{{*endpoint}}", Site::RESOURCE_METADATA), get(resource_metadata))
        .route(&at("authorize"), get(authorize))
        .route(&at("register"), post(register))
        .route(&at("token"), post(token))
        .route(&at("revoke"), post(revoke))
}

async fn server_metadata(server: State, headers: HeaderMap) -> Json<Value> {
    Json(Site::server_metadata(origin(&server, &headers)))
}

/// It says nothing of whether the app exists, since anyone may ask.
async fn resource_metadata(server: State, headers: HeaderMap, uri: Uri) -> HttpResult<Json<Value>> {
    let audience = match uri.path().trim_start_matches(Site::RESOURCE_METADATA) {
        "" => "",
        path => Site::audience_at(path).ok_or_else(|| Error::not_found(format!("{path} is not an MCP endpoint")))?,
    };
    Ok(Json(Site::resource_metadata(origin(&server, &headers), audience)))
}

/// Anyone can register any redirect, so only a person who is signed in is sent there with an error (RFC 9700, 4.11.2).
async fn authorize(
    server: State,
    caller: HttpResult<Caller>,
    ClientAddress(from): ClientAddress,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Response {
    match server.oauth.authorize(&query.unwrap_or_default(), origin(&server, &headers), from).await {
        Ok(consent_page) => Redirect::to(&consent_page).into_response(),
        Err(Refused { report_at: Some(client), .. }) if caller.is_ok() => Redirect::to(&client).into_response(),
        Err(Refused { error, .. }) => {
            // A 401 would make a browser ask for a password.
            let status = if error.status == StatusCode::UNAUTHORIZED { StatusCode::BAD_REQUEST } else { error.status };
            let accepts = headers.get(header::ACCEPT).and_then(|types| types.to_str().ok());
            if accepts.is_some_and(|types| types.contains("text/html")) {
                let words = format!("Switchboard cannot connect this client: {}.", error.description());
                return (status, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], words).into_response();
            }
            (status, Json(error.body())).into_response()
        }
    }
}

async fn register(server: State, ClientAddress(from): ClientAddress, json: Bytes) -> Response {
    respond(StatusCode::CREATED, server.oauth.register(&json, from).await)
}

async fn token(server: State, headers: HeaderMap, form: Bytes) -> Response {
    respond(StatusCode::OK, server.oauth.exchange(&form, authorization(&headers)).await)
}

async fn revoke(server: State, headers: HeaderMap, form: Bytes) -> Response {
    respond(StatusCode::OK, server.oauth.revoke(&form, authorization(&headers)).await.map(|()| json!({})))
}

fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION)?.to_str().ok()
}

fn respond(success: StatusCode, answer: Result<Value, OAuthError>) -> Response {
    let (status, body) = answer.map_or_else(|error| (error.status, error.body()), |body| (success, body));
    if status.is_server_error() {
        tracing::warn!(status = status.as_u16(), error = %body["error_description"], "a request failed");
    }
    let advice = match status {
        StatusCode::UNAUTHORIZED => {
            Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="oauth""#))])
        }
        StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, HeaderValue::from(60))]),
        _ => None,
    };
    (status, [(header::CACHE_CONTROL, "no-store"), (header::PRAGMA, "no-cache")], advice, Json(body)).into_response()
}
