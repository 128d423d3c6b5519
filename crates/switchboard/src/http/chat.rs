//! Talking to an agent, watching its runs, and reading history.

use axum::{
    Json,
    http::HeaderMap,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures::stream;
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_engine::{Error, Paging, Result, ThreadPage, ThreadView, Turn, Viewer, ledger::blobs::Blob};

use super::{
    HttpResult, Routes, State, actions,
    caller::Caller,
    drop_in::BrowserTab,
    extract::{Body, Id, InApp, Query},
    monitoring::traceparent,
    overload::Ticket,
    sse,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/agent-chat", post(send))
        .route("/agent-chat/runs/{id}/events", get(events))
        .route("/agent-chat/runs/{id}/abort", post(abort))
        .route("/agent-chat/threads", get(threads))
        .route("/agent-chat/threads/{id}", get(thread))
        .route("/agent-chat/results/{id}", get(stored_result))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    message: String,
    context: Option<String>,
    thread_id: Option<String>,
    turn_id: Option<String>,
    #[serde(default)]
    attachments: Vec<String>,
}

async fn send(
    server: State,
    caller: Caller,
    InApp(app): InApp,
    browser_tab: BrowserTab,
    headers: HeaderMap,
    Body(body): Body<Message>,
) -> HttpResult<impl IntoResponse> {
    if let Some(id) = &body.turn_id {
        check_chosen_id("turnId", id)?;
    }
    // A platform's threads have ids that no client can choose, and can be continued here by their owner.
    if let Some(id) = &body.thread_id
        && let Err(unusable) = check_chosen_id("threadId", id)
    {
        let latest = Paging { limit: Some(1), cursor: None };
        server.engine.thread(&caller.person, id, &latest).await.map_err(|_| unusable)?;
    }
    let ticket = server.streams.admit(&caller.person)?;
    let tab = browser_tab.of(&caller);
    let context = tab.add_to_context(server.engine.store(), body.context).await?;
    let surface = caller.surface("chat");
    let recalled = server.channels.recall(&caller.person, app.id(), surface, body.thread_id.as_deref()).await?;
    let context = recalled.into_iter().chain(context).reduce(|recalled, own| format!("{recalled}\n\n{own}"));
    let turn = Turn {
        context: context.as_deref(),
        attachments: &body.attachments,
        thread_id: body.thread_id.as_deref(),
        key: body.turn_id.as_deref(),
        traceparent: traceparent(&headers),
        ..Turn::new(app.id(), &caller.person, surface, &body.message)
    };
    let mut tx = server.engine.store().begin().await?;
    let submitted = server.engine.submit(&mut tx, turn).await?;
    if !tab.id.is_empty() {
        tab.follow_thread(&mut tx, &submitted.thread_id).await?;
    }
    tx.commit().await?;
    let events = stream_of(ticket, server.engine.follow(&submitted));
    Ok(([("x-run-id", submitted.run_id), ("x-thread-id", submitted.thread_id)], events))
}

pub(super) fn check_chosen_id(field: &str, id: &str) -> Result<()> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if is_plain && id.len() <= 128 && id.bytes().any(|byte| byte != b'.') {
        return Ok(());
    }
    Err(Error::invalid(format!("{field:?} must be 1 to 128 of A-Z a-z 0-9 _ - .")))
}

#[derive(Deserialize)]
struct Position {
    #[serde(default)]
    after: u64,
}

async fn events(server: State, caller: Caller, Id { id }: Id, Query(from): Query<Position>) -> HttpResult<Response> {
    let ticket = server.streams.admit(&caller.person)?;
    Ok(stream_of(ticket, server.engine.watch(&caller.person, &id, from.after.try_into().unwrap_or(i64::MAX)).await?))
}

/// If the ledger cannot be read the stream ends without `done`, and the client reconnects.
fn stream_of(ticket: Ticket, viewer: Viewer) -> Response {
    sse::respond(
        ticket,
        stream::unfold(viewer, async |mut viewer| {
            let events = viewer.next().await.inspect_err(|error| tracing::warn!(%error, "cannot follow a run"));
            Some((events.ok()??, viewer))
        }),
    )
}

async fn abort(server: State, caller: Caller, InApp(app): InApp, Id { id }: Id) -> HttpResult<Response> {
    actions::call(&server, caller, &app, "stop-run", json!({"id": id}), None).await
}

async fn threads(
    server: State,
    caller: Caller,
    InApp(app): InApp,
    Query(paging): Query<Paging>,
) -> HttpResult<Json<ThreadPage>> {
    Ok(Json(server.engine.threads(&caller.person, app.id(), &paging).await?))
}

async fn thread(
    server: State,
    caller: Caller,
    Id { id }: Id,
    Query(paging): Query<Paging>,
) -> HttpResult<Json<ThreadView>> {
    Ok(Json(server.engine.thread(&caller.person, &id, &paging).await?))
}

async fn stored_result(server: State, caller: Caller, Id { id }: Id) -> HttpResult<Json<Value>> {
    Ok(Json(Blob::read(server.engine.store(), &caller.person, &id).await?.into_result()?))
}
