//! Calls to platforms' HTTP APIs.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use switchboard_engine::{ledger::blobs::ATTACHMENT_BYTES, web};

use super::{Attempt, Failure};
use crate::notice;

const TIMEOUT: Duration = Duration::from_secs(20);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);

/// What an API answered.
pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) retry_after: Option<Duration>,
    /// Null unless it was JSON.
    pub(crate) body: Value,
}

pub(crate) async fn call(request: RequestBuilder) -> Attempt<Answer> {
    let (client, request) = request.build_split();
    let mut request = request?;
    request.timeout_mut().get_or_insert(TIMEOUT);
    let response = client.execute(request).await?;
    let number = |name| response.headers().get(name)?.to_str().ok()?.parse::<i64>().ok();
    // SendGrid names the moment instead.
    let seconds =
        number("retry-after").or_else(|| Some(number("x-ratelimit-reset")? - jiff::Timestamp::now().as_second()));
    let (status, retry_after) = (response.status(), seconds.map(|it| Duration::from_secs(it.clamp(1, 86_400) as u64)));
    Ok(Answer { status, retry_after, body: serde_json::from_slice(&response.bytes().await?).unwrap_or_default() })
}

impl Answer {
    /// The failure that its status stands for. Bad credentials are tried again, since someone will mend them.
    pub(crate) fn failure(&self, platform: &str, detail: &Value) -> Failure {
        let cause = match detail.as_str() {
            Some(detail) => format!("{platform} answered {}: {detail}", self.status.as_u16()),
            None => format!("{platform} answered {}", self.status),
        };
        match self.status.as_u16() {
            429 => Failure::Throttled { wait: self.retry_after.unwrap_or(Duration::from_secs(5)), is_global: true },
            401 => Failure::Unavailable(cause),
            400..500 if self.status != StatusCode::REQUEST_TIMEOUT => Failure::Refused(cause),
            _ => Failure::Unknown(cause),
        }
    }
}

/// An object without its null fields, which APIs refuse or misread.
pub(crate) fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

/// Fetches a file that is to be an attachment.
pub(crate) async fn download(request: RequestBuilder) -> Attempt<Bytes> {
    download_up_to(request, ATTACHMENT_BYTES).await
}

pub(crate) async fn download_up_to(request: RequestBuilder, limit: usize) -> Attempt<Bytes> {
    let response = request.timeout(DOWNLOAD_TIMEOUT).send().await?;
    if !response.status().is_success() {
        let answer = Answer { status: response.status(), retry_after: None, body: Value::Null };
        return Err(answer.failure("the download", &Value::Null));
    }
    web::read_within(response, limit).await?.map(Bytes::from).ok_or_else(|| Failure::Refused(notice::too_large(limit)))
}
