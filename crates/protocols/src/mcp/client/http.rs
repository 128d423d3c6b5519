//! Streamable HTTP, with headers that are made for each request.

use std::{collections::HashMap, sync::Arc};

use futures::stream::BoxStream;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    model::{ClientJsonRpcMessage, JsonRpcMessage, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt},
    transport::streamable_http_client::{
        SseError, StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
        StreamableHttpError, StreamableHttpPostResponse,
    },
};
use sse_stream::Sse;

use super::{
    Listener, Service,
    failure::{self, Carried},
    sse,
};
use crate::Endpoint;

/// Calls that wait for one server at once.
const PARALLEL_CALLS: usize = 256;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

/// Tries the revisions from the newest to the oldest.
pub(super) async fn connect(endpoint: &Endpoint, listener: Listener) -> switchboard_engine::Result<Service> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str());
    config.max_concurrent_requests = PARALLEL_CALLS;
    let transport = StreamableHttpClientTransport::with_client(Sender(endpoint.clone()), config);
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    match listener.clone().serve_with_lifecycle(transport, lifecycle).await {
        Ok(service) => Ok(service),
        Err(error) => sse::connect(endpoint, listener).await.map_err(|_| failure::of_handshake(error)),
    }
}

#[derive(Clone)]
struct Sender(Endpoint);

impl Sender {
    /// The protocol's own headers win.
    async fn add_headers(&self, protocol: Headers) -> Result<Headers> {
        let ours = self.0.headers().await.map_err(|error| StreamableHttpError::Io(Carried(error).into()))?;
        Ok(ours.iter().map(|(name, value)| (name.clone(), value.clone())).chain(protocol).collect())
    }
}

impl StreamableHttpClient for Sender {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let (had_session, headers) = (session.is_some(), self.add_headers(headers).await?);
        let response = self.0.client.post_message(uri, message, session, token, headers).await.map_err(without_url);
        // The specification has a forgotten session answered with 404, but many servers say 400.
        let is_bad_request = match &response {
            Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(it), _)) => {
                it.error.message.starts_with("Bad Request: No valid session")
                    || it.error.message.starts_with("Bad Request: Server not initialized")
            }
            Err(StreamableHttpError::UnexpectedServerResponse(answer)) => answer.starts_with("HTTP 400"),
            _ => false,
        };
        if had_session && is_bad_request { Err(StreamableHttpError::SessionExpired) } else { response }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        self.0.client.delete_session(uri, session, token, self.add_headers(headers).await?).await.map_err(without_url)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, std::result::Result<Sse, SseError>>> {
        let headers = self.add_headers(headers).await?;
        self.0.client.get_stream(uri, session, last_event, token, headers).await.map_err(without_url)
    }
}

/// The library logs these errors, and a URL may hold a token.
fn without_url(error: StreamableHttpError<reqwest::Error>) -> StreamableHttpError<reqwest::Error> {
    match error {
        StreamableHttpError::Client(error) => StreamableHttpError::Client(error.without_url()),
        other => other,
    }
}
