//! The HTTP transport of revision 2024-11-05: answers come on one stream, whose first event says where to post.

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{Method, Response, header::ACCEPT};
use rmcp::{
    RoleClient, ServiceExt,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use sse_stream::Sse;
use switchboard_engine::{Error, Result};
use url::Url;

use super::{
    Listener, Service,
    failure::{self, Carried},
};
use crate::{Endpoint, body};

struct SseTransport {
    endpoint: Endpoint,
    inbox: Url,
    events: BoxStream<'static, Result<Sse>>,
}

pub(super) async fn connect(endpoint: &Endpoint, listener: Listener) -> Result<Service> {
    let request = endpoint.request(Method::GET, endpoint.url.clone()).await?.header(ACCEPT, "text/event-stream");
    let mut events = body::events(request.send().await?.error_for_status()?);
    let inbox = match events.try_next().await? {
        Some(Sse { event: Some(kind), data: Some(path), .. }) if kind == "endpoint" => endpoint.url.join(&path)?,
        _ => return Err(Error::other("the stream does not begin with an endpoint")),
    };
    listener.serve(SseTransport { endpoint: endpoint.clone(), inbox, events }).await.map_err(failure::of_handshake)
}

impl Transport<RoleClient> for SseTransport {
    type Error = std::io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = std::io::Result<()>> + Send + 'static {
        let (endpoint, inbox) = (self.endpoint.clone(), self.inbox.clone());
        async move {
            let request = endpoint.request(Method::POST, inbox).await.map_err(Carried)?;
            let answer = request.json(&message).send().await.and_then(Response::error_for_status);
            answer.map(drop).map_err(|error| Carried(Error::from_request(error)).into())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            if let Some(Ok(message)) = event.data.as_deref().map(serde_json::from_str) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
