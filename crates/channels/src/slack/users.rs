//! Who a Slack user is.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;

use super::{api::Api, events::Heard};
use crate::platform::{Attempt, Failure, Sender};

/// How long a profile is remembered.
const LIFETIME: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Users(Mutex<HashMap<String, (Instant, Value)>>);

impl Users {
    /// `None` for a bot. The address of a guest, or of someone from another organization, proves nothing.
    pub(super) async fn sender(&self, api: &Api, heard: &Heard) -> Attempt<Option<Sender>> {
        let user = self.profile(api, &heard.user).await?;
        let is_colleague = user["team_id"] == heard.team
            || heard.enterprise.as_ref().is_some_and(|id| user["enterprise_user"]["enterprise_id"] == *id);
        let is_doubtful =
            ["deleted", "is_restricted", "is_ultra_restricted", "is_stranger"].iter().any(|it| user[it] == true)
                || user["is_email_confirmed"] == false;
        let email = user["profile"]["email"].as_str().filter(|_| is_colleague && !is_doubtful).map(Into::into);
        let sender = Sender { id: format!("{}:{}", heard.team, heard.user), name: name_in(&user, &heard.user), email };
        Ok((user["is_bot"] != true).then_some(sender))
    }

    pub(super) async fn name(&self, api: &Api, id: &str) -> String {
        name_in(&self.profile(api, id).await.unwrap_or_default(), id)
    }

    async fn profile(&self, api: &Api, id: &str) -> Attempt<Value> {
        if let Some((_, user)) = self.0.lock().get(id).filter(|(since, _)| since.elapsed() < LIFETIME) {
            return Ok(user.clone());
        }
        let user = match api.read("users.info", &[("user", id)]).await {
            Ok(mut answer) => answer["user"].take(),
            // They can still link their account.
            Err(Failure::Refused(cause)) => {
                tracing::warn!("a Slack user cannot be matched by address: {cause}");
                return Ok(Value::Null);
            }
            Err(failure) => return Err(failure),
        };
        let mut users = self.0.lock();
        users.retain(|_, (since, _)| since.elapsed() < LIFETIME);
        users.insert(id.into(), (Instant::now(), user.clone()));
        Ok(user)
    }
}

fn name_in(user: &Value, id: &str) -> String {
    user["real_name"].as_str().or(user["name"].as_str()).unwrap_or(id).into()
}
