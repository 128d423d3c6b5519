//! The manifest from which Slack makes an app with all that this server needs.

use serde_json::{Value, json};

const SCOPES: [&str; 10] = [
    "app_mentions:read",
    "channels:history",
    "chat:write",
    "files:read",
    "groups:history",
    "im:history",
    "mpim:history",
    "reactions:write",
    "users:read",
    "users:read.email",
];

/// Messages in channels are needed for one-word answers in a thread.
const EVENTS: [&str; 5] = ["app_mention", "message.channels", "message.groups", "message.im", "message.mpim"];

/// For the Events API at `webhook_url`, or for Socket Mode without one.
pub(crate) fn manifest(name: &str, webhook_url: Option<&str>) -> Value {
    let name: String = name.chars().take(35).collect();
    let mut manifest = json!({
        "display_information": {"name": name},
        "features": {
            "bot_user": {"display_name": name, "always_online": true},
            "app_home": {"messages_tab_enabled": true, "messages_tab_read_only_enabled": false},
        },
        "oauth_config": {"scopes": {"bot": SCOPES}},
        "settings": {
            "event_subscriptions": {"bot_events": EVENTS},
            "interactivity": {"is_enabled": true},
            "socket_mode_enabled": webhook_url.is_none(),
        },
    });
    if let Some(url) = webhook_url {
        manifest["settings"]["event_subscriptions"]["request_url"] = url.into();
        manifest["settings"]["interactivity"]["request_url"] = url.into();
    }
    manifest
}
