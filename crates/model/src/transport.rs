//! Sends an encoded request and splits the answer into frames, within limits of time and size.

use std::sync::Arc;
use std::time::Duration;

use futures::{TryStreamExt, stream};
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use rig_core::ProviderError;
use rig_core::driver::{Exchange, Opened, Opening, Transport};
use rig_core::http_client::framing::{NdjsonFramer, SseFramer};
use rig_core::wire::{Body, Encoded, Framing, Wire, WireFrame};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::endpoint::Endpoint;
use crate::settings::Provider;
use crate::{ModelError, burst, failure};

/// About four times the longest stream that a model can write.
const MAX_RESPONSE_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// The most frames that are gathered before they are passed on. Every open stream may hold this many.
const BURST: usize = 32;
/// How long the last bytes of a response are awaited, and so how late a cancellation can be.
const LINGER: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct Http(pub Arc<Endpoint>);

impl<W: Wire<Payload = Encoded, Frame = WireFrame>> Transport<W> for Http {
    fn send(&self, payload: Encoded, _: Exchange) -> Opening<WireFrame> {
        let endpoint = self.0.clone();
        Opening::new(async move {
            let reader = Reader::open(endpoint, payload).await.map_err(ProviderError::request)?;
            let batches = stream::try_unfold(reader, async |mut reader| {
                let frames = reader.frames().await.map_err(ProviderError::request)?;
                Ok::<_, ProviderError>(frames.map(|frames| (stream::iter(frames.into_iter().map(Ok)), reader)))
            });
            // Without a document, the driver parses every frame a second time to build one.
            Ok(Opened::new(batches.try_flatten()).with_document(Value::Null))
        })
    }
}

enum Framer {
    Events(SseFramer),
    Lines(NdjsonFramer),
}

struct Reader {
    endpoint: Arc<Endpoint>,
    /// `None` once it has been read to its end.
    response: Option<Response>,
    /// What broke the stream, once the frames before it have been passed on.
    failure: Option<ModelError>,
    framer: Framer,
    received: usize,
}

impl Reader {
    async fn open(endpoint: Arc<Endpoint>, payload: Encoded) -> Result<Self, ModelError> {
        let (mut head, Body::Bytes(body)) = payload.request.into_parts() else { unreachable!("completions are JSON") };
        endpoint.authorize(&mut head.headers);
        head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let url = head.uri.to_string();
        // Gemini's format names its key in the URL, where proxies would log it.
        let request = endpoint.client.post(url.trim_end_matches("&key=")).headers(head.headers).body(body);
        let response = wait(&endpoint, request.send()).await?;
        if !response.status().is_success() {
            return Err(rejection(&endpoint, response).await);
        }
        let media_type = response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let framer = match payload.framing {
            Framing::Sse if media_type.starts_with(b"text/event-stream") => Framer::Events(SseFramer::new()),
            Framing::Ndjson if !media_type.starts_with(b"text/html") => Framer::Lines(NdjsonFramer::new()),
            _ => return Err(failure::not_a_stream(&endpoint)),
        };
        Ok(Self { endpoint, response: Some(response), failure: None, framer, received: 0 })
    }

    /// The frames that the next bytes complete, with those that have arrived behind them, or `None` at the end.
    async fn frames(&mut self) -> Result<Option<Vec<WireFrame>>, ModelError> {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        let Some(response) = &mut self.response else { return Ok(None) };
        let (mut next, mut frames) = (wait(&self.endpoint, response.chunk()).await, Vec::new());
        loop {
            match next {
                Ok(Some(bytes)) => self.split(&bytes, &mut frames)?,
                Ok(None) => self.finish(&mut frames),
                Err(error) => (self.response, self.failure) = (None, Some(error)),
            }
            let Some(response) = self.response.as_mut().filter(|_| frames.len() < BURST) else { break };
            // The connection's task hands over one piece at a time, and needs a turn to do so.
            next = tokio::select! {
                biased;
                piece = response.chunk() => piece.map_err(|error| failure::from_network(&self.endpoint, error)),
                () = tokio::task::yield_now() => break,
            };
        }
        Ok(Some(if self.endpoint.provider == Provider::Anthropic { burst::join_text(frames) } else { frames }))
    }

    fn split(&mut self, bytes: &[u8], frames: &mut Vec<WireFrame>) -> Result<(), ModelError> {
        self.received += bytes.len();
        if self.received > MAX_RESPONSE_BYTES {
            return Err(failure::interrupted(&self.endpoint, format!("it passed {} MB", MAX_RESPONSE_BYTES >> 20)));
        }
        // A framer moves the rest of its input for each line, so it is given one at a time.
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            match &mut self.framer {
                Framer::Events(events) => {
                    let data = events.push(line).map(|event| event.data);
                    frames.extend(data.filter(|data| !data.trim().is_empty()).map(WireFrame::Text));
                }
                Framer::Lines(framer) => frames.extend(framer.push(line).map(WireFrame::from_bytes)),
            }
        }
        Ok(())
    }

    fn finish(&mut self, frames: &mut Vec<WireFrame>) {
        self.response = None;
        if let Framer::Lines(lines) = &mut self.framer {
            frames.extend(lines.finish().map(WireFrame::from_bytes));
        }
    }
}

/// Decoders stop at the last frame that they need, but HTTP/1 reuses a connection only once its body is read.
impl Drop for Reader {
    fn drop(&mut self) {
        if let (Some(mut response), Ok(runtime)) = (self.response.take(), Handle::try_current()) {
            runtime.spawn(
                async move { timeout(LINGER, async { while let Ok(Some(_)) = response.chunk().await {} }).await },
            );
        }
    }
}

async fn wait<T>(endpoint: &Endpoint, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, ModelError> {
    let outcome = timeout(endpoint.idle_timeout, step).await.map_err(|_| failure::stalled(endpoint))?;
    outcome.map_err(|error| failure::from_network(endpoint, error))
}

async fn rejection(endpoint: &Endpoint, mut response: Response) -> ModelError {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(bytes)) = wait(endpoint, response.chunk()).await
    {
        body.extend(bytes);
    }
    failure::from_status(endpoint, response.status(), response.headers(), &String::from_utf8_lossy(&body))
}
