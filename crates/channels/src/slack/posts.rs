//! Writing messages, and reading them back.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{api::Api, mrkdwn};
use crate::platform::{Attempt, Failure, Found, Outgoing};

/// Begins the `block_id` of every finished message of ours.
const MARK_PREFIX: &str = "switchboard-";
/// Allows for Slack's clock being behind the database's.
const SKEW_SECONDS: i64 = 300;
/// Pages of 200 messages that are read at most.
const PAGES: usize = 10;

/// Where to post.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    pub(super) channel: String,
    pub(super) thread_ts: Option<String>,
    /// The message that is being answered, with its writer and their team.
    pub(super) ts: Option<String>,
    pub(super) user: Option<String>,
    pub(super) team: Option<String>,
}

/// A message's id: a `ts` is unique only in its channel.
pub(super) fn id_of(channel: &str, ts: &str) -> String {
    format!("{channel}:{ts}")
}

pub(super) fn is_marked(post: &Value) -> bool {
    post["blocks"][0]["block_id"].as_str().is_some_and(|id| id.starts_with(MARK_PREFIX))
}

impl Api {
    pub(super) async fn post(&self, message: &Outgoing) -> Attempt<String> {
        let Target { channel, thread_ts, user, team, .. } = message.address.target()?;
        let posted = if message.is_draft {
            let arguments = json!({
                "channel": channel, "thread_ts": thread_ts, "markdown_text": mrkdwn::defuse(&message.body),
                "recipient_user_id": user, "recipient_team_id": team,
            });
            self.write("chat.startStream", arguments).await?
        } else if let Some(replaced) = self.replace_draft(message).await? {
            replaced
        } else {
            let arguments = json!({
                "channel": channel, "thread_ts": thread_ts, "text": message.body, "blocks": blocks(message),
                "unfurl_links": false, "unfurl_media": false,
            });
            self.write("chat.postMessage", arguments).await?
        };
        Ok(id_of(posted["channel"].as_str().unwrap_or(&channel), posted["ts"].as_str().unwrap_or_default()))
    }

    pub(super) async fn append(&self, draft_id: &str, text: &str) -> Attempt<()> {
        let (channel, ts) = draft_id.split_once(':').unwrap_or_default();
        let arguments = json!({"channel": channel, "ts": ts, "markdown_text": mrkdwn::defuse(text)});
        self.write("chat.appendStream", arguments).await.map(drop)
    }

    /// Ends the stream and writes the whole answer over it, which is safe to do twice. `None` calls for a plain post.
    async fn replace_draft(&self, message: &Outgoing) -> Attempt<Option<Value>> {
        let Some((channel, ts)) = message.replaces.as_deref().and_then(|id| id.split_once(':')) else {
            return Ok(None);
        };
        let draft = json!({"channel": channel, "ts": ts});
        // An idle stream has ended by itself.
        unless_refused(self.write("chat.stopStream", draft.clone()).await)?;
        let arguments = json!({"channel": channel, "ts": ts, "text": message.body, "blocks": blocks(message)});
        let updated = unless_refused(self.write("chat.update", arguments).await)?;
        if updated.is_none() {
            unless_refused(self.write("chat.delete", draft).await)?;
        }
        Ok(updated.map(|_| json!({"channel": channel, "ts": ts})))
    }

    /// Looks for a message by its mark. A draft cannot carry one, so it is our one message that has none.
    pub(super) async fn look_for(&self, message: &Outgoing, lag: Duration) -> Attempt<Found> {
        let target: Target = message.address.target()?;
        let own_id = if message.is_draft { self.read("auth.test", &[]).await?["user_id"].take() } else { Value::Null };
        let is_it = |post: &&Value| match message.is_draft {
            true => post["user"] == own_id && !is_marked(post),
            false => post["blocks"][0]["block_id"] == format!("{MARK_PREFIX}{}", message.mark),
        };
        let oldest = message.tried_at.filter(|_| message.replaces.is_none()).map(|at| at / 1_000 - SKEW_SECONDS);
        let (posts, is_whole) = self.messages(&target, oldest).await?;
        Ok(match posts.iter().rfind(is_it) {
            Some(post) => Found::Sent(id_of(&target.channel, post["ts"].as_str().unwrap_or_default())),
            None if is_whole => Found::Absent(lag),
            None => Found::CannotTell,
        })
    }

    /// The messages of a thread, or of a channel's top level, from the second `oldest` on; and whether that is all.
    pub(super) async fn messages(&self, target: &Target, oldest: Option<i64>) -> Attempt<(Vec<Value>, bool)> {
        let method = if target.thread_ts.is_some() { "conversations.replies" } else { "conversations.history" };
        let (thread, oldest) = (target.thread_ts.as_deref().unwrap_or_default(), oldest.map(|it| it.to_string()));
        let (mut posts, mut cursor) = (Vec::new(), String::new());
        for _ in 0..PAGES {
            let oldest = oldest.as_deref().unwrap_or_default();
            let arguments = [
                ("channel", &*target.channel),
                ("ts", thread),
                ("oldest", oldest),
                ("limit", "200"),
                ("cursor", &cursor),
            ];
            let mut page = self.read(method, &arguments).await?;
            posts.append(&mut serde_json::from_value(page["messages"].take())?);
            cursor = page["response_metadata"]["next_cursor"].as_str().unwrap_or_default().into();
            if cursor.is_empty() {
                return Ok((posts, page["has_more"] != true));
            }
        }
        Ok((posts, false))
    }
}

/// `verbatim` keeps Slack from turning a plain `@here` into a mention.
fn blocks(message: &Outgoing) -> Vec<Value> {
    let text = json!({"type": "mrkdwn", "text": message.body, "verbatim": true});
    let section =
        json!({"type": "section", "block_id": format!("{MARK_PREFIX}{}", message.mark), "text": text, "expand": true});
    let buttons = message.buttons().into_iter().map(|button| {
        let label = json!({"type": "plain_text", "text": button.label});
        json!({"type": "button", "action_id": button.label, "text": label, "value": button.value})
    });
    let actions = message.question.map(|_| json!({"type": "actions", "elements": buttons.collect::<Vec<_>>()}));
    [section].into_iter().chain(actions).collect()
}

fn unless_refused(result: Attempt<Value>) -> Attempt<Option<Value>> {
    match result {
        Err(Failure::Refused(_)) => Ok(None),
        result => result.map(Some),
    }
}
