//! Server-sent events.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use serde::Serialize;

use super::overload::Ticket;

/// Proxies close a connection that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Sends each batch of events in one write, each event as one `data:` line.
pub(super) fn respond<T: Serialize>(ticket: Ticket, batches: impl Stream<Item = Vec<T>> + Send + 'static) -> Response {
    let chunks = stream::unfold((Box::pin(batches), ticket), async |(mut batches, ticket)| {
        let chunk = match tokio::time::timeout(KEEP_ALIVE, batches.next()).await {
            Ok(batch) => encode(&batch?),
            Err(_silence) => Bytes::from_static(b":\n\n"),
        };
        Some((Ok::<_, Infallible>(chunk), (batches, ticket)))
    });
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-store, no-transform"),
        (header::HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}

fn encode(events: &[impl Serialize]) -> Bytes {
    let mut chunk = Vec::new();
    for event in events {
        chunk.extend(b"data: ");
        serde_json::to_writer(&mut chunk, event).expect("an event is JSON");
        chunk.extend(b"\n\n");
    }
    chunk.into()
}
