//! Connecting platforms. Their settings are kept in the vault, and take effect at once on every node.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_engine::{Action, Context, Error, NoInput, Result};
use switchboard_store::sql;

use crate::{
    Channels,
    connections::Values,
    notes,
    platform::{Failure, Field, KINDS, Kind},
    slack, telegram,
};

pub(super) fn actions(channels: &Channels) -> [Action; 5] {
    [
        Action::read(
            "list-messaging-platforms",
            "Lists the platforms, with their settings and health",
            channels.handler(list),
        ),
        Action::transactional(
            "save-messaging-settings",
            "Saves or clears a platform's settings",
            channels.handler(save),
        )
        .sensitive(),
        Action::read("test-messaging-platform", "Tries a platform's credentials", channels.handler(test)),
        Action::read(
            "get-slack-manifest",
            "Gives the manifest from which Slack makes the app",
            channels.handler(manifest),
        ),
        Action::write("set-up-telegram", "Tells Telegram where to deliver", channels.handler(set_up_telegram))
            .idempotent(),
    ]
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Status {
    name: &'static str,
    title: &'static str,
    is_connected: bool,
    /// What is wrong with its settings.
    problem: Option<String>,
    webhook_url: String,
    last_message_at: Option<i64>,
    last_error: Option<String>,
    last_error_at: Option<i64>,
    settings: Vec<Setting>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Setting {
    #[serde(flatten)]
    field: Field,
    is_set: bool,
    /// The environment sets it, so it cannot be changed here.
    is_fixed: bool,
    /// Never that of a secret.
    value: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Platforms {
    platforms: Vec<Status>,
}

async fn list(channels: Channels, cx: Context, _: NoInput) -> Result<Platforms> {
    let (secrets, mut platforms) = (channels.0.connections.vault.current().await?, Vec::new());
    for kind in KINDS {
        let (slot, values) = (channels.0.connections.slot(kind, &secrets), Values::of(kind, &secrets));
        let setting = |field: &Field| Setting {
            field: *field,
            is_set: values.get(field.name).is_some(),
            is_fixed: secrets.is_from_environment(field.name),
            value: values.get(field.name).filter(|_| !field.is_secret),
        };
        let (last_error, last_error_at) = notes::last_error(cx.store(), kind.name).await?.unzip();
        platforms.push(Status {
            name: kind.name,
            title: kind.title,
            is_connected: matches!(slot, Ok(Some(_))),
            problem: slot.err().map(|error| error.to_string()),
            webhook_url: channels.webhook_url(kind),
            last_message_at: sql!("SELECT MAX(created_at) FROM inbox WHERE platform = $1", kind.name)
                .one(cx.store())
                .await?,
            last_error,
            last_error_at,
            settings: kind.fields.iter().map(setting).collect(),
        });
    }
    Ok(Platforms { platforms })
}

#[derive(Deserialize, JsonSchema)]
struct Save {
    platform: String,
    /// By name. A blank value clears a setting, and one that is left out stays as it is.
    settings: BTreeMap<String, String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Saved {
    is_connected: bool,
}

async fn save(channels: Channels, cx: Context, input: Save) -> Result<Saved> {
    let (kind, connections) = (Kind::named(&input.platform)?, &channels.0.connections);
    let secrets = connections.vault.current().await?;
    let (mut values, mut tx) = (Values::of(kind, &secrets), cx.tx().await?);
    for (name, value) in &input.settings {
        let field = kind.fields.iter().find(|field| field.name == name);
        let name = field.ok_or_else(|| Error::invalid(format!("{} has no setting {name:?}", kind.title)))?.name;
        if secrets.is_from_environment(name) {
            return Err(Error::conflict(format!("{name} is set in the server's environment; change it there")));
        }
        if value.trim().is_empty() {
            values.0.remove(name);
            connections.vault.remove(&cx, &mut tx, name).await?;
        } else {
            values.0.insert(name, value.trim().into());
            connections.vault.save(&cx, &mut tx, name, value).await?;
        }
    }
    Ok(Saved { is_connected: (kind.connect)(&values, &connections.http)?.is_some() })
}

#[derive(Deserialize, JsonSchema)]
struct ForPlatform {
    platform: String,
}

#[derive(Serialize, JsonSchema)]
struct Report {
    ok: bool,
    message: String,
}

async fn test(channels: Channels, _: Context, input: ForPlatform) -> Result<Report> {
    let checked = channels.0.connections.get(&input.platform).await?.platform.check().await;
    Ok(Report { ok: checked.is_ok(), message: checked.unwrap_or_else(|failure| failure.to_string()) })
}

async fn set_up_telegram(channels: Channels, _: Context, _: NoInput) -> Result<Report> {
    let connection = channels.0.connections.get(telegram::KIND.name).await?;
    match connection.platform.register(&channels.webhook_url(&telegram::KIND)).await {
        Ok(message) => Ok(Report { ok: true, message }),
        Err(Failure::Refused(cause)) => Err(Error::invalid(format!("{cause}; APP_URL must be a public https address"))),
        Err(failure) => Err(Error::unavailable(failure)),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ManifestOptions {
    /// By default it is on unless `APP_URL` is an https address, which Slack can reach.
    socket_mode: Option<bool>,
}

async fn manifest(channels: Channels, cx: Context, options: ManifestOptions) -> Result<Value> {
    let url = channels.webhook_url(&slack::KIND);
    let socket_mode = options.socket_mode.unwrap_or(!url.starts_with("https:"));
    Ok(slack::manifest(cx.engine().app(&channels.0.app)?.name(), (!socket_mode).then_some(&url)))
}
