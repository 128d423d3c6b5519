//! Reading what another program sends, within a limit.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::Response;
use sse_stream::{Sse, SseStream};
use switchboard_engine::{Error, Result};

/// Bytes in one answer, or in one event.
const BYTES: usize = 16 << 20;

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
