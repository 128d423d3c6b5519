//! A browser tab's state, and its stream of changes.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::FromRequestParts, http::request::Parts, response::Response, routing::get};
use futures::{StreamExt, stream};
use serde_json::Value;
use switchboard_workspace::drop_in::{TabEvent, TabEvents, screen::Tab};
use tokio::time::Instant;

use crate::{
    http::{
        HttpError, HttpResult, Routes, State,
        caller::Caller,
        chat::check_chosen_id,
        extract::{Body, Id, InApp},
        sse,
    },
    server::Server,
};

/// How long a stream can outlive the session or token that opened it.
const RECHECK: Duration = Duration::from_secs(10);

pub(super) fn routes() -> Routes {
    Routes::new().route("/application-state/{id}", get(read).put(write).delete(remove)).route("/events", get(events))
}

/// The `X-Browser-Tab` header, or the empty id.
pub(in crate::http) struct BrowserTab(String);

impl BrowserTab {
    pub(in crate::http) fn of(self, caller: &Caller) -> Tab {
        Tab { person: caller.person.id.clone(), id: self.0 }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for BrowserTab {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> HttpResult<Self> {
        let Some(id) = parts.headers.get("x-browser-tab") else { return Ok(Self(String::new())) };
        let id = id.to_str().unwrap_or_default();
        check_chosen_id("X-Browser-Tab", id)?;
        Ok(Self(id.into()))
    }
}

async fn read(server: State, caller: Caller, tab: BrowserTab, Id { id: key }: Id) -> HttpResult<Json<Value>> {
    Ok(Json(tab.of(&caller).state(server.engine.store()).await?.remove(&key).unwrap_or_default()))
}

async fn write(
    server: State,
    caller: Caller,
    tab: BrowserTab,
    Id { id: key }: Id,
    Body(value): Body<Value>,
) -> HttpResult<Json<Value>> {
    tab.of(&caller).set(server.engine.store(), &key, &value).await?;
    Ok(Json(value))
}

async fn remove(server: State, caller: Caller, tab: BrowserTab, key: Id) -> HttpResult<Json<Value>> {
    write(server, caller, tab, key, Body(Value::Null)).await
}

async fn events(
    server: State,
    caller: Caller,
    InApp(app): InApp,
    tab: BrowserTab,
    request: Parts,
) -> HttpResult<Response> {
    let ticket = server.streams.admit(&caller.person)?;
    let events = TabEvents::open(&server.engine, app.id(), tab.of(&caller)).await?;
    let terminal =
        server.drop_in.terminal.as_ref().filter(|terminal| terminal.admit(&caller, &request.headers).is_ok());
    let ready = TabEvent::Ready {
        is_admin: caller.person.is_admin(),
        person_id: caller.person.id,
        transcription: server.drop_in.transcriber.is_some(),
        terminal: terminal.map(|terminal| terminal.installed()),
    };
    let stream = Stream { server: server.0, events, request, checked: Instant::now() };
    let rest = stream::unfold(stream, async |mut stream| Some((stream.next().await?, stream)));
    Ok(sse::respond(ticket, stream::iter([vec![ready]]).chain(rest)))
}

struct Stream {
    server: Arc<Server>,
    events: TabEvents,
    request: Parts,
    checked: Instant,
}

impl Stream {
    /// Ends on any error: the tab then connects again, and learns the reason from that.
    async fn next(&mut self) -> Option<Vec<TabEvent>> {
        loop {
            let events = tokio::select! {
                events = self.events.next(RECHECK) => events.ok()?,
                () = self.server.engine.closed() => return None,
            };
            if self.checked.elapsed() >= RECHECK {
                Caller::from_request_parts(&mut self.request, &self.server).await.ok()?;
                self.checked = Instant::now();
            }
            if !events.is_empty() {
                return Some(events);
            }
        }
    }
}
