//! What the Cloud API's webhooks mean.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_engine::Audience;

use super::KIND;
use crate::platform::{Address, Content, Event, File, Incoming, Message, Sender, Source};

/// A message or a receipt, as the inbox keeps it.
#[derive(Serialize, Deserialize)]
pub(super) enum Heard {
    Message { sender: String, name: String, message: Value },
    Receipt { mark: String, error: Option<Value> },
}

/// Whom to send to. A user who hides their number has only an id.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    pub(super) phone: Option<String>,
    pub(super) user_id: Option<String>,
    /// The message that is being answered.
    pub(super) message_id: Option<String>,
}

/// Everything in a batch that is for the number `own_id`. One app can have several.
pub(super) fn pick(own_id: &str, batch: &Value) -> Vec<Event> {
    let changes = items(&batch["entry"]).flat_map(|entry| items(&entry["changes"])).map(|change| &change["value"]);
    let mut events = Vec::new();
    for change in changes.filter(|change| change["metadata"]["phone_number_id"] == own_id) {
        events.extend(items(&change["messages"]).filter_map(|it| message(it, &change["contacts"])));
        events.extend(items(&change["statuses"]).filter_map(receipt));
    }
    events
}

fn message(message: &Value, contacts: &Value) -> Option<Event> {
    if matches!(message["type"].as_str()?, "reaction" | "system" | "request_welcome" | "edit" | "revoke")
        || message.get("group_id").is_some()
    {
        return None;
    }
    let (user_id, phone) = (message["from_user_id"].as_str(), message["from"].as_str());
    let is_sender =
        |it: &&Value| if user_id.is_some() { it["user_id"].as_str() == user_id } else { it["wa_id"].as_str() == phone };
    let contact = items(contacts).find(is_sender).unwrap_or(&Value::Null);
    let sender = user_id.or(contact["user_id"].as_str()).or(phone)?;
    let name = contact["profile"]["name"].as_str().unwrap_or(sender).into();
    let heard = Heard::Message { sender: sender.into(), name, message: message.clone() };
    Some(Event::new(message["id"].as_str()?.into(), sender.into(), serde_json::to_string(&heard).ok()?))
}

/// `sent`, `delivered` and `read` all say the same here, so they share a key.
fn receipt(status: &Value) -> Option<Event> {
    let (mark, is_failed) = (status["biz_opaque_callback_data"].as_str()?, status["status"] == "failed");
    let heard = Heard::Receipt {
        mark: mark.into(),
        error: is_failed.then(|| status["errors"][0].as_object().cloned().unwrap_or_default().into()),
    };
    let key = format!("{}:{}", status["id"].as_str()?, if is_failed { "failed" } else { "sent" });
    Some(Event::new(key, format!("receipt:{mark}"), serde_json::to_string(&heard).ok()?))
}

pub(super) fn understand(own_id: &str, sender: String, name: String, message: &Value) -> Incoming {
    let string = |value: &Value| value.as_str().map(String::from);
    let kind = message["type"].as_str().unwrap_or_default();
    let body = &message[kind];
    let file = |name: &str| {
        let (name, source) = (body["filename"].as_str().unwrap_or(name).into(), Source::Remote(string(&body["id"])?));
        Some(File { name, source, is_speech: kind == "audio" })
    };
    let file = match kind {
        "image" => file("photo.jpg"),
        "document" => file("a document"),
        "audio" => file("the voice note"),
        "video" => file("the video"),
        _ => None,
    };
    let content = match string(&body["button_reply"]["id"]) {
        Some(value) => Content::Click(value),
        None => Content::Message(Message {
            text: ["body", "caption", "text"].iter().find_map(|field| string(&body[field])).unwrap_or_default(),
            files: file.into_iter().collect(),
            parents: string(&message["context"]["id"]).into_iter().collect(),
            ..Message::default()
        }),
    };
    let target =
        Target { phone: string(&message["from"]), user_id: Some(sender.clone()), message_id: string(&message["id"]) };
    let address = Address::new(&KIND, &format!("{own_id}:{sender}"), target);
    Incoming {
        sender: Sender { id: sender, name, email: None },
        address,
        aside: None,
        audience: Audience::Private,
        content,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
