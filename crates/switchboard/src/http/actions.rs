//! Every action is a route.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::{Value, json};
use switchboard_engine::{Action, App, Called, Error, Invocation, input_from_pairs};
use switchboard_protocols::openapi;
use switchboard_workspace::people::tokens::TokenKind;

use super::{
    HttpError, HttpResult, PREFIX, Routes, State,
    caller::Caller,
    extract::{Body, Id, InApp, Query},
};
use crate::server::Server;

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/openapi.json", get(describe))
        .route("/actions", get(list))
        .route("/actions/{id}", get(call_by_query).post(call_by_body))
}

async fn list(caller: Caller, InApp(app): InApp) -> Json<Value> {
    let actions = app.actions().filter(|action| action.role() <= caller.person.role).map(|action| {
        json!({
            "name": action.name(),
            "description": action.description(),
            "readOnly": action.is_read(),
            "inputSchema": action.input_schema(),
            "outputSchema": action.output_schema(),
        })
    });
    Json(json!({"actions": actions.collect::<Vec<_>>()}))
}

/// Without `APP_URL` the server does not know its own address, so it gives a relative one.
async fn describe(server: State, caller: Caller, InApp(app): InApp) -> Json<Value> {
    let origin = server.settings.get("APP_URL").map_or("", |_| server.public_url.as_str().trim_end_matches('/'));
    let place = if app.id() == server.root_app { String::new() } else { format!("/{}", app.id()) };
    let may_call = |action: &&Action| {
        action.role() <= caller.person.role && !(caller.kind == TokenKind::User && action.is_sensitive())
    };
    Json(openapi::describe(&app, app.actions().filter(may_call), &format!("{origin}{place}{PREFIX}")))
}

async fn call_by_query(
    server: State,
    caller: Caller,
    InApp(app): InApp,
    Id { id: name }: Id,
    Query(pairs): Query<Vec<(String, String)>>,
) -> HttpResult<Response> {
    let action = app.action(&name)?;
    if !action.is_read() {
        return Err(HttpError::new(StatusCode::METHOD_NOT_ALLOWED, format!("{name} is a write; use POST")));
    }
    call(&server, caller, &app, &name, input_from_pairs(action.input_schema(), pairs), None).await
}

async fn call_by_body(
    server: State,
    caller: Caller,
    InApp(app): InApp,
    Id { id: name }: Id,
    headers: HeaderMap,
    Body(input): Body<Value>,
) -> HttpResult<Response> {
    if headers.contains_key("x-read-only") && !app.action(&name)?.is_read() {
        return Err(Error::invalid(format!("{name} is a write, and cannot be used as a query")).into());
    }
    let key = headers.get("idempotency-key").map(|key| key.to_str()).transpose();
    let key = key.map_err(|_| Error::invalid("Idempotency-Key must be ASCII"))?;
    call(&server, caller, &app, &name, input, key).await
}

pub(super) async fn call(
    server: &Server,
    caller: Caller,
    app: &App,
    action: &str,
    input: Value,
    key: Option<&str>,
) -> HttpResult<Response> {
    if caller.kind == TokenKind::User && app.action(action)?.is_sensitive() {
        return Err(Error::forbidden(format!("a short-lived token cannot call {action}; sign in to do that")).into());
    }
    let surface = caller.surface("http");
    let invocation = Invocation { app: app.id(), action, input, requester: caller.person, surface, key };
    Ok(match server.engine.call(invocation).await? {
        Called::Done(result) => Json(result).into_response(),
        Called::Pending { question_id, run_id } => {
            let pending = json!({"status": "pending", "approvalId": question_id, "runId": run_id});
            (StatusCode::ACCEPTED, Json(pending)).into_response()
        }
    })
}
