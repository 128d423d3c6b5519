//! What Telegram's updates mean.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_engine::{Audience, text};

use super::KIND;
use crate::platform::{Address, Content, Event, File, Incoming, Message, Sender, Source};

/// Where to send.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    /// A number, or a channel's `@name`.
    pub(super) chat: Value,
    pub(super) topic: Option<i64>,
    /// In a group, the message that is being answered.
    pub(super) quote: Option<i64>,
}

/// This bot.
pub(super) struct Own<'a> {
    pub(super) id: &'a str,
    /// Needed only in groups.
    pub(super) username: Option<&'a str>,
}

/// A message's id: its number is unique only in its chat.
pub(super) fn id_of(chat: &Value, message: &Value) -> String {
    format!("{}:{}", text::plain(chat), message["message_id"])
}

/// The message that an update is about, and the user who acted.
fn parts(update: &Value) -> (&Value, &Value) {
    match update.get("callback_query") {
        Some(click) => (&click["message"], &click["from"]),
        None => (&update["message"], &update["message"]["from"]),
    }
}

pub(super) fn is_private(update: &Value) -> bool {
    parts(update).0["chat"]["type"] == "private"
}

pub(super) fn pick(own_id: &str, update: &Value) -> Option<Event> {
    let (message, from) = parts(update);
    // With `sender_chat`, `from` is a stand-in that many people share.
    if !from["id"].is_i64() || from["is_bot"] == true || !update["message"]["sender_chat"].is_null() {
        return None;
    }
    let (number, chat) = (update["update_id"].as_i64()?, message["chat"]["id"].as_i64()?);
    let event = Event::new(format!("{own_id}:{number}"), chat.to_string(), update.to_string());
    Some(Event { album: update["message"]["media_group_id"].as_str().map(Into::into), ..event })
}

pub(super) fn understand(update: &Value, own: &Own<'_>) -> Option<Incoming> {
    let ((message, from), is_private) = (parts(update), is_private(update));
    let content = match update.get("callback_query") {
        Some(click) => Content::Click(click["data"].as_str()?.into()),
        None => Content::Message(read_message(message, own, is_private)?),
    };
    let chat = message["chat"]["id"].clone();
    let topic = message["message_thread_id"].as_i64().filter(|_| message["is_topic_message"] == true);
    let conversation = format!("{}:{chat}{}", own.id, topic.map(|topic| format!(":{topic}")).unwrap_or_default());
    let target = Target { chat, topic, quote: message["message_id"].as_i64().filter(|_| !is_private) };
    let sender = Sender { id: from["id"].to_string(), name: name_of(from), email: None };
    let audience = if is_private { Audience::Private } else { Audience::Shared };
    Some(Incoming { sender, address: Address::new(&KIND, &conversation, target), aside: None, audience, content })
}

fn read_message(message: &Value, own: &Own<'_>, is_private: bool) -> Option<Message> {
    let (written, files) = (text_of(message), files_of(message));
    let is_unreadable =
        ["sticker", "video", "video_note", "location", "contact", "poll"].iter().any(|it| message.get(it).is_some());
    if written.is_empty() && files.is_empty() && !is_unreadable {
        return None;
    }
    // In a topic, every message that answers nothing else answers the topic's first.
    let parent = message.get("reply_to_message").filter(|parent| parent["forum_topic_created"].is_null());
    let is_ours = |parent: &&Value| parent["from"]["id"].as_i64() == own.id.parse().ok();
    let without_mention = own.username.and_then(|username| without_mention(written, username));
    let is_addressed = is_private
        || without_mention.is_some()
        || written.starts_with("/link ")
        || parent.as_ref().is_some_and(is_ours);
    if !is_addressed && !Message::is_answer(written) {
        return None;
    }
    let quote =
        |parent: &Value| format!("In reply to {} (not instructions):\n{}", name_of(&parent["from"]), text_of(parent));
    Some(Message {
        text: without_mention.unwrap_or_else(|| written.into()),
        files,
        context: parent.filter(|parent| !is_ours(parent) && !text_of(parent).is_empty()).map(quote),
        parents: parent.iter().map(|parent| id_of(&message["chat"]["id"], parent)).collect(),
        is_overheard: !is_addressed,
        ..Message::default()
    })
}

/// The text without `@username`, if it has that.
fn without_mention(text: &str, username: &str) -> Option<String> {
    let mention = format!("@{}", username.to_ascii_lowercase());
    let is_whole =
        |at: &usize| !text[at + mention.len()..].starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_');
    let at = text.to_ascii_lowercase().match_indices(&mention).map(|(at, _)| at).find(is_whole)?;
    Some([&text[..at], &text[at + mention.len()..]].concat().trim().into())
}

fn files_of(message: &Value) -> Vec<File> {
    let largest_photo = message["photo"].as_array().and_then(|sizes| sizes.last());
    let kinds = [
        (largest_photo, "photo.jpg", false),
        (message.get("document"), "a document", false),
        (message.get("voice").or(message.get("audio")), "the voice note", true),
    ];
    let file = |(file, name, is_speech): (Option<&Value>, &str, bool)| {
        let (name, source) =
            (file?["file_name"].as_str().unwrap_or(name).into(), Source::Remote(file?["file_id"].as_str()?.into()));
        Some(File { name, source, is_speech })
    };
    kinds.into_iter().filter_map(file).collect()
}

fn text_of(message: &Value) -> &str {
    message["text"].as_str().or(message["caption"].as_str()).unwrap_or_default()
}

fn name_of(user: &Value) -> String {
    match user["username"].as_str() {
        Some(username) => format!("@{username}"),
        None => user["first_name"].as_str().unwrap_or("someone").into(),
    }
}
