//! A service that is reached over HTTP.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use reqwest::{Client, Method, RequestBuilder, header::HeaderMap, redirect::Policy};
use switchboard_engine::{Error, Result, web};
use url::Url;

use crate::body;

const FETCH_PATIENCE: Duration = Duration::from_secs(15);

type HeaderSource = Arc<dyn Fn() -> BoxFuture<'static, Result<HeaderMap>> + Send + Sync>;

/// Where a service is, and how to reach it.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) client: Client,
    pub(crate) url: Url,
    headers: Option<HeaderSource>,
}

impl Endpoint {
    /// A service at `url`. If its headers will hold a secret, give the client [`same_origin_redirects`].
    pub fn new(client: Client, url: Url) -> Self {
        Self { client, url, headers: None }
    }

    /// Asks `headers` before every request, so that a key is read when it is sent. After an error nothing is sent.
    pub fn with_headers<F>(self, headers: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<HeaderMap>> + Send + 'static,
    {
        Self { headers: Some(Arc::new(move || headers().boxed())), ..self }
    }

    /// Reads the document at its address.
    pub async fn download(&self) -> Result<Vec<u8>> {
        self.fetch(self.url.clone()).await
    }

    pub(crate) async fn fetch(&self, url: Url) -> Result<Vec<u8>> {
        let response = self.request(Method::GET, url).await?.timeout(FETCH_PATIENCE).send().await?;
        if response.status().is_success() { body::read(response).await } else { Err(body::error_in(response).await) }
    }

    /// Whether anything answers at its address. No header is sent.
    pub async fn probe(&self) -> Result<()> {
        Ok(self.client.head(self.url.clone()).timeout(FETCH_PATIENCE).send().await.map(drop)?)
    }

    /// Every error is a refusal, since nothing has been sent.
    pub(crate) async fn headers(&self) -> Result<HeaderMap> {
        let Some(headers) = &self.headers else { return Ok(HeaderMap::new()) };
        headers().await.map_err(|error| if error.is_refusal() { error } else { Error::unavailable(error) })
    }

    /// A request with the endpoint's headers, which go to no other origin than its own.
    pub(crate) async fn request(&self, method: Method, url: Url) -> Result<RequestBuilder> {
        if url.origin() != self.url.origin() {
            let (named, own) = (url.origin().ascii_serialization(), self.url.origin().ascii_serialization());
            return Err(Error::forbidden(format!("the service at {own} names another address, {named}")));
        }
        Ok(self.client.request(method, url).headers(self.headers().await?))
    }
}

/// Follows a redirect only within the origin that was asked, so that no header leaves it.
pub fn same_origin_redirects() -> Policy {
    Policy::custom(|attempt| match attempt.previous() {
        [first, rest @ ..] if rest.len() < 5 && first.origin() == attempt.url().origin() => attempt.follow(),
        _ => attempt.stop(),
    })
}

/// The client for addresses that the operator or an admin gave. It is made on first use, since reading the system's
/// roots takes time.
pub fn trusting_client() -> Result<&'static Client> {
    static CLIENT: LazyLock<Result<Client>> =
        LazyLock::new(|| Ok(web::client().redirect(same_origin_redirects()).build()?));
    CLIENT.as_ref().map_err(Error::clone)
}
