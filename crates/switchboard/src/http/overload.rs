//! Bounds on what open requests can hold, however many there are.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    middleware::Next,
    response::Response,
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use switchboard_engine::{Error, Person, Result};
use tokio::{
    sync::{Semaphore, SemaphorePermit, TryAcquireError},
    time::{Instant, timeout_at},
};

use super::HttpResult;

/// A body up to this size costs about what its connection does, and is always let in.
const SMALL_BODY: usize = 64 << 10;
/// All larger bodies that are being handled at once, in units of that size.
static BODIES: Semaphore = Semaphore::const_new((512 << 20) / SMALL_BODY);
/// How long such a body may take to arrive.
const BODY_TIME: Duration = Duration::from_mins(2);

/// Counts a large body against the budget as it arrives, so that one which is only promised takes nothing.
pub(super) async fn admit_body(request: Request, next: Next) -> HttpResult<Response> {
    if request.body().size_hint().upper().is_some_and(|bytes| bytes <= SMALL_BODY as u64) {
        return Ok(next.run(request).await);
    }
    let (share, deadline) = (Arc::new(Mutex::new(Share::default())), Instant::now() + BODY_TIME);
    let request = request.map(|body| {
        let start = (body.into_data_stream(), Arc::clone(&share));
        Body::from_stream(stream::try_unfold(start, move |(mut chunks, share)| async move {
            let chunk = timeout_at(deadline, chunks.next()).await.map_err(axum::Error::new)?.transpose()?;
            share.lock().grow(chunk.as_ref().map_or(0, Bytes::len)).map_err(axum::Error::new)?;
            Ok::<_, axum::Error>(chunk.map(|chunk| (chunk, (chunks, share))))
        }))
    });
    let response = next.run(request).await;
    if share.lock().is_refused {
        return Err(Error::too_many("the server is receiving too many large requests; try again shortly").into());
    }
    Ok(response)
}

/// One body's part of the budget.
#[derive(Default)]
struct Share {
    received: usize,
    held: Vec<SemaphorePermit<'static>>,
    is_refused: bool,
}

impl Share {
    /// It is held in units, of which the first is free.
    fn grow(&mut self, bytes: usize) -> Result<(), TryAcquireError> {
        self.received += bytes;
        while self.received > (self.held.len() + 1) * SMALL_BODY {
            self.held.push(BODIES.try_acquire().inspect_err(|_| self.is_refused = true)?);
        }
        Ok(())
    }
}

/// The event streams that each person has open on this node.
pub(crate) struct Streams {
    limit: usize,
    open: Arc<Mutex<HashMap<String, usize>>>,
}

/// Counts as one open stream until it is dropped.
pub(super) struct Ticket {
    open: Arc<Mutex<HashMap<String, usize>>>,
    person_id: String,
}

impl Streams {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, open: Arc::default() }
    }

    pub(super) fn admit(&self, person: &Person) -> Result<Ticket> {
        let mut open = self.open.lock();
        let count = open.entry(person.id.clone()).or_default();
        if *count >= self.limit {
            return Err(Error::too_many(format!("you have {} streams open; close some", self.limit)));
        }
        *count += 1;
        Ok(Ticket { open: Arc::clone(&self.open), person_id: person.id.clone() })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.open.lock().entry(std::mem::take(&mut self.person_id)).and_modify(|count| *count -= 1);
    }
}
