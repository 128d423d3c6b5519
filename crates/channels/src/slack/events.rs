//! Which of Slack's payloads are for the agent. The Events API and Socket Mode carry the same ones.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mrkdwn;
use crate::platform::{Event, Message};

/// A message or a click, as the inbox keeps it.
#[derive(Serialize, Deserialize)]
pub(super) struct Heard {
    /// The workspace that installed the app.
    pub(super) team: String,
    pub(super) enterprise: Option<String>,
    pub(super) user: String,
    pub(super) channel: String,
    pub(super) is_direct: bool,
    pub(super) ts: String,
    pub(super) thread_ts: Option<String>,
    pub(super) what: What,
}

#[derive(Serialize, Deserialize)]
pub(super) enum What {
    Message {
        text: String,
        /// The name and the address of each.
        files: Vec<(String, String)>,
        is_overheard: bool,
    },
    Click(String),
}

/// The teams and apps to listen to. An empty list allows all.
pub(super) struct Allowed {
    pub(super) teams: Vec<String>,
    pub(super) apps: Vec<String>,
}

impl Allowed {
    pub(super) fn admits(&self, payload: &Value) -> bool {
        let is_in = |list: &[String], id: &Value| list.is_empty() || list.iter().any(|allowed| id == allowed);
        is_in(&self.teams, payload.get("team_id").unwrap_or(&payload["team"]["id"]))
            && is_in(&self.apps, &payload["api_app_id"])
    }
}

pub(super) fn pick(payload: &Value) -> Option<Event> {
    let (heard, id) = match payload["type"].as_str()? {
        "event_callback" => message(payload)?,
        "block_actions" => click(payload)?,
        _ => return None,
    };
    // Not the event's id: a mention comes as two events, and once more when it is edited.
    let key = format!("{}:{}:{id}", heard.team, heard.channel);
    Some(Event::new(key, heard.conversation(), serde_json::to_vec(&heard).ok()?))
}

impl Heard {
    /// The thread to answer in. A top-level direct message is answered at the top level.
    pub(super) fn thread(&self) -> Option<&str> {
        self.thread_ts.as_deref().or((!self.is_direct).then_some(&self.ts))
    }

    pub(super) fn conversation(&self) -> String {
        [Some(&*self.team), Some(&*self.channel), self.thread()].into_iter().flatten().collect::<Vec<_>>().join(":")
    }
}

fn message(payload: &Value) -> Option<(Heard, String)> {
    let (event, installation) = (&payload["event"], &payload["authorizations"][0]);
    let (user, channel, own_id) =
        (string(&event["user"])?, string(&event["channel"])?, installation["user_id"].as_str());
    let is_from_person = event["bot_id"].is_null() && own_id != Some(&user);
    if !is_from_person || !matches!(event["subtype"].as_str(), None | Some("file_share" | "thread_broadcast")) {
        return None;
    }
    let is_direct = event["channel_type"].as_str().map_or(channel.starts_with('D'), |kind| kind == "im");
    let (text, thread_ts) = (event["text"].as_str().unwrap_or_default(), string(&event["thread_ts"]));
    let is_overheard = match event["type"].as_str()? {
        "app_mention" => false,
        "message" if is_direct || own_id.is_some_and(|own_id| text.contains(&format!("<@{own_id}>"))) => false,
        "message" if thread_ts.is_some() && Message::is_answer(text) => true,
        _ => return None,
    };
    let file = |file: &Value| {
        (string(&file["name"]).unwrap_or("a file".into()), string(&file["url_private"]).unwrap_or_default())
    };
    let files = event["files"].as_array().into_iter().flatten().map(file).collect();
    let heard = Heard {
        team: string(&installation["team_id"]).or(string(&payload["team_id"]))?,
        enterprise: string(&installation["enterprise_id"]),
        user,
        channel,
        is_direct,
        ts: string(&event["ts"])?,
        thread_ts,
        what: What::Message { text: mrkdwn::read(text, own_id), files, is_overheard },
    };
    let id = heard.ts.clone();
    Some((heard, id))
}

fn click(payload: &Value) -> Option<(Heard, String)> {
    let (action, channel) = (&payload["actions"][0], string(&payload["channel"]["id"])?);
    let heard = Heard {
        team: string(&payload["team"]["id"])?,
        enterprise: string(&payload["enterprise"]["id"]),
        user: string(&payload["user"]["id"])?,
        is_direct: channel.starts_with('D'),
        channel,
        ts: string(&payload["message"]["ts"])?,
        thread_ts: string(&payload["message"]["thread_ts"]),
        what: What::Click(string(&action["value"])?),
    };
    let id = format!("{}:{}", heard.user, action["action_ts"].as_str()?);
    Some((heard, id))
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}
