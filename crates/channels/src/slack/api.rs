//! Slack's Web API.

use std::time::Duration;

use bytes::Bytes;
use reqwest::RequestBuilder;
use serde_json::Value;
use url::Url;

use crate::platform::{Attempt, Failure, http};

pub(super) struct Api {
    pub(super) http: reqwest::Client,
    pub(super) url: String,
    pub(super) token: String,
}

impl Api {
    /// Calls a method that writes. Only these take JSON.
    pub(super) async fn write(&self, method: &str, arguments: Value) -> Attempt<Value> {
        self.call(method, |request| request.json(&http::without_nulls(arguments))).await
    }

    pub(super) async fn read(&self, method: &str, arguments: &[(&str, &str)]) -> Attempt<Value> {
        let given: Vec<_> = arguments.iter().filter(|(_, value)| !value.is_empty()).collect();
        self.call(method, |request| request.form(&given)).await
    }

    /// The token goes to Slack alone, whatever address a file claims.
    pub(super) async fn download(&self, address: &str) -> Attempt<Bytes> {
        let is_slack = |url: &Url| {
            url.scheme() == "https" && url.domain().is_some_and(|domain| domain.ends_with(".slack.com"))
                || Url::parse(&self.url).is_ok_and(|api| api.origin() == url.origin())
        };
        let url = Url::parse(address).ok().filter(is_slack);
        let url = url.ok_or_else(|| Failure::Refused("it is not stored in Slack; upload the file itself".into()))?;
        http::download(self.http.get(url).bearer_auth(&self.token)).await
    }

    async fn call(&self, method: &str, fill: impl FnOnce(RequestBuilder) -> RequestBuilder) -> Attempt<Value> {
        let answer =
            http::call(fill(self.http.post(format!("{}/{method}", self.url)).bearer_auth(&self.token))).await?;
        if answer.body["ok"] == true {
            return Ok(answer.body);
        }
        let Some(code) = answer.body["error"].as_str().filter(|_| answer.status.is_success()) else {
            return Err(answer.failure("Slack", &answer.body["error"]));
        };
        let cause = format!("Slack answered {method} with {code}");
        Err(match code {
            "ratelimited" | "rate_limited" => {
                Failure::Throttled { wait: answer.retry_after.unwrap_or(Duration::from_secs(5)), is_global: true }
            }
            // Slack says of these that the call may have partly succeeded.
            "internal_error" | "fatal_error" | "request_timeout" => Failure::Unknown(cause),
            "service_unavailable" | "team_added_to_org" => Failure::Unavailable(cause),
            "invalid_auth" | "not_authed" | "token_revoked" | "token_expired" | "account_inactive" => {
                Failure::Unavailable(format!("{cause}; check the token"))
            }
            "missing_scope" => {
                let scope = answer.body["needed"].as_str().unwrap_or("that it needs");
                Failure::Refused(format!("{cause}; give the app the scope {scope}"))
            }
            _ => Failure::Refused(cause),
        })
    }
}
