//! Each app as an A2A agent.

use std::sync::Arc;

use axum::{
    Json,
    extract::Path,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use bytes::Bytes;
use serde_json::{Value, json};
use switchboard_engine::Error;
use switchboard_protocols::a2a::{self, A2aServer, CARD_PATH, Reply};
use switchboard_workspace::apps::peers::JWKS_PATH;

use super::{HttpResult, Routes, State, caller::bearer, extract::InApp, monitoring::traceparent, sse};
use crate::server::{self, Server};

/// Those below `/_agent-native`.
pub(super) fn routes() -> Routes {
    Routes::new().route("/a2a", post(answer)).route("/a2a/secrets", post(receive_secrets))
}

/// Those that anyone may read.
pub(super) fn documents() -> Routes {
    Routes::new()
        .route(CARD_PATH, get(async |server: State| card(&server, &server.root_app).await))
        .route(
            &format!("/{{app}}{CARD_PATH}"),
            get(async |server: State, Path(app): Path<String>| card(&server, &app).await),
        )
        .route(JWKS_PATH, get(async |server: State| HttpResult::Ok(Json(server.apps.peers().public_keys().await?))))
}

async fn card(server: &Server, id: &str) -> HttpResult<Json<Value>> {
    // The engine's own refusal lists the apps, and this caller has not signed in.
    let app = server.engine.started_app(id).await.ok().filter(|app| app.is_served_here());
    let app = app.ok_or_else(|| Error::not_found(format!("there is no app {id:?}")))?;
    Ok(Json(a2a::describe(&app, &server.apps.peers().address(id))))
}

async fn answer(server: State, InApp(app): InApp, headers: HeaderMap, body: Bytes) -> Response {
    let reply = async {
        let peers = server.apps.peers();
        let caller = Arc::new(peers.authenticate(app.id(), token(&headers)?).await?);
        let ticket = server.streams.admit(&caller.person)?;
        let console = server::below(&server.public_url, "/console/approvals");
        let agent = A2aServer {
            engine: server.engine.clone(),
            app: app.id().into(),
            address: peers.address(app.id()),
            console,
            caller,
            traceparent: traceparent(&headers).map(Into::into),
        };
        let version = headers.get("a2a-version").and_then(|version| version.to_str().ok());
        HttpResult::Ok((agent.answer(version, &body).await, ticket))
    };
    match reply.await {
        Ok((Reply::One(response), _)) => Json(response).into_response(),
        Ok((Reply::Stream(batches), ticket)) => sse::respond(ticket, batches),
        Err(refusal) => {
            let mut response = refusal.into_response();
            if response.status() == StatusCode::UNAUTHORIZED {
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            response
        }
    }
}

async fn receive_secrets(server: State, InApp(app): InApp, headers: HeaderMap, body: Bytes) -> HttpResult<Json<Value>> {
    server.apps.peers().receive_secrets(app.id(), token(&headers)?, &body).await?;
    Ok(Json(json!({})))
}

fn token(headers: &HeaderMap) -> Result<&str, Error> {
    bearer(headers)
        .ok_or_else(|| Error::unauthenticated("send `Authorization: Bearer` with an access token or a signed token"))
}
