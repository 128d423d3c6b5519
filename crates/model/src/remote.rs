//! A model at the other end of HTTP, in any of rig's wire formats.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rig_core::operation::Completion;
use rig_core::streaming::{CompletionStream, Item, StreamEvent};
use rig_core::wire::{Encoded, Wire, WireFrame};
use rig_core::{DynModel, ProviderError};

use crate::endpoint::Endpoint;
use crate::translate::Dialect;
use crate::transport::Http;
use crate::{Chunk, Model, ModelError, Request, failure};

pub(crate) struct RemoteModel {
    id: String,
    endpoint: Arc<Endpoint>,
    driver: DynModel<Completion>,
    pub context_window: u64,
    pub dialect: Dialect,
}

impl RemoteModel {
    pub(crate) fn new<W>(endpoint: Endpoint, wire: W, context_window: u64) -> Self
    where
        W: Wire<Op = Completion, Payload = Encoded, Frame = WireFrame>,
    {
        let target = wire.describe().replay.expect("every completion wire has a replay target");
        let (id, dialect) = (format!("{}/{}", endpoint.provider, target.model()), Dialect::new(target));
        let endpoint = Arc::new(endpoint);
        let driver = rig_core::Model::new(wire, Http(endpoint.clone())).erase();
        Self { id, endpoint, driver, context_window, dialect }
    }

    /// Reads on to the next piece of text, or to the end. `sent` is the text passed on so far.
    async fn advance(&self, reply: Option<CompletionStream>, mut sent: String) -> Result<Step, ModelError> {
        let Some(mut reply) = reply else { return Ok(None) };
        while let Some(item) = reply.try_next().await.map_err(|error| self.explain(error))? {
            if let Item::Event(StreamEvent::Text { text, .. }) = item {
                sent += &text;
                return Ok(Some((Chunk::Text(text), (Some(reply), sent))));
            }
        }
        let whole = reply.finish().await.map_err(|error| self.explain(error))?;
        let response = self.dialect.response(whole).map_err(|cause| failure::interrupted(&self.endpoint, cause))?;
        if response.text() != sent {
            return Err(failure::interrupted(&self.endpoint, "its final text differs from the text it streamed"));
        }
        Ok(Some((Chunk::Done(response), (None, sent))))
    }

    fn explain(&self, error: ProviderError) -> ModelError {
        failure::from_driver(&self.endpoint, error)
    }
}

type Step = Option<(Chunk, (Option<CompletionStream>, String))>;

impl Model for RemoteModel {
    fn id(&self) -> &str {
        &self.id
    }

    fn context_window(&self) -> u64 {
        self.context_window
    }

    fn respond<'a>(&'a self, request: Request<'a>) -> BoxStream<'a, Result<Chunk, ModelError>> {
        match self.driver.stream(self.dialect.request(request)) {
            Ok(reply) => {
                stream::try_unfold((Some(reply), String::new()), |(reply, sent)| self.advance(reply, sent)).boxed()
            }
            Err(error) => stream::iter([Err(self.explain(error))]).boxed(),
        }
    }
}
