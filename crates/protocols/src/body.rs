//! Reading what another program sends, within a limit.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::Response;
use sse_stream::{Sse, SseStream};
use switchboard_engine::{Error, Result, text, web};

/// Bytes in one answer, or in one event.
const BYTES: usize = 16 << 20;

/// The whole body of a response.
pub(crate) async fn read(response: Response) -> Result<Vec<u8>> {
    web::read_within(response, BYTES).await?.ok_or_else(|| Error::other(too_large()))
}

/// What a status other than success means. A 4xx other than 408 says that nothing was done.
pub(crate) async fn error_in(response: Response) -> Error {
    let status = response.status();
    let body = read(response).await.unwrap_or_default();
    let message = format!("HTTP {status} {}", text::one_line(&String::from_utf8_lossy(&body), 1_000));
    match status.as_u16() {
        // It is our credentials that it turned down, and not the caller's.
        401 | 403 => Error::forbidden(message.trim()),
        404 => Error::not_found(message.trim()),
        409 => Error::conflict(message.trim()),
        429 => Error::too_many(message.trim()),
        400..=407 | 410..=499 => Error::invalid(message.trim()),
        _ => Error::other(message.trim()),
    }
}

/// The server-sent events of a response.
pub(crate) fn events(response: Response) -> BoxStream<'static, Result<Sse>> {
    let pending = Arc::new(AtomicUsize::new(0));
    let received = Arc::clone(&pending);
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| std::io::Error::other(error.without_url()))?;
        let is_within = received.fetch_add(chunk.len(), Ordering::Relaxed) <= BYTES;
        if is_within { Ok(chunk) } else { Err(std::io::Error::other(too_large())) }
    });
    let events = SseStream::from_bytes_stream(chunks).inspect(move |_| pending.store(0, Ordering::Relaxed));
    events.map_err(Error::other).boxed()
}

fn too_large() -> String {
    format!("the answer is over the limit of {} MB", BYTES >> 20)
}
