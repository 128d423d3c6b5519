//! Bounds on what open requests can hold, however many there are.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    middleware::Next,
    response::Response,
};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use switchboard_engine::{Error, Person, Result};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use super::HttpResult;

/// The most bytes in a body, on any route. SendGrid posts whole mails of up to 30 MB.
pub(super) const LARGEST_BODY: usize = 32 << 20;
/// A body up to this size costs about what its connection does, and is always let in.
const SMALL_BODY: usize = 64 << 10;
/// Bytes of all larger bodies that are being handled at once.
static BODIES: Semaphore = Semaphore::const_new(512 << 20);
/// How long such a body may take to arrive.
const BODY_TIME: Duration = Duration::from_mins(2);

/// Refuses a large body at once if there is no room for it. One of unknown length counts as the largest.
pub(super) async fn admit_body(request: Request, next: Next) -> HttpResult<Response> {
    let bytes = request.body().size_hint().upper().map_or(LARGEST_BODY, |bytes| (bytes as usize).min(LARGEST_BODY));
    if bytes <= SMALL_BODY {
        return Ok(next.run(request).await);
    }
    let room = BODIES.try_acquire_many(bytes as u32);
    let room =
        room.map_err(|_| Error::too_many("the server is receiving too many large requests; try again shortly"))?;
    let deadline = Instant::now() + BODY_TIME;
    let request = request.map(|body| {
        Body::from_stream(stream::try_unfold(body.into_data_stream(), move |mut chunks| async move {
            let chunk = timeout_at(deadline, chunks.next()).await.map_err(axum::Error::new)?;
            Ok::<_, axum::Error>(chunk.transpose()?.map(|chunk| (chunk, chunks)))
        }))
    });
    let response = next.run(request).await;
    drop(room);
    Ok(response)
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
