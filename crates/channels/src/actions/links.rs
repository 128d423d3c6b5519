//! A person's accounts on platforms.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, NoInput, Result};
use switchboard_store::sql;

use crate::{identity, platform::Kind};

pub(super) fn actions() -> [Action; 3] {
    [
        Action::transactional("create-link-token", "Makes a token that links a platform's account to yours", create)
            .sensitive(),
        Action::read("list-links", "Lists the accounts on platforms that are linked to yours", list).hidden(),
        Action::transactional("remove-link", "Unlinks one of your accounts on a platform", remove).hidden(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct ForPlatform {
    /// `slack`, `email`, `telegram` or `whatsapp`.
    platform: String,
}

#[derive(Serialize, JsonSchema)]
struct LinkToken {
    /// Send the agent `link TOKEN` from the account to link. It works once, for ten minutes.
    token: String,
}

async fn create(cx: Context, input: ForPlatform) -> Result<LinkToken> {
    let kind = Kind::named(&input.platform).map_err(Error::invalid)?;
    Ok(LinkToken { token: identity::new_token(&mut *cx.tx().await?, kind.name, cx.requester()).await? })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Link {
    platform: String,
    /// The platform's id for the account.
    sender: String,
    name: String,
    created_at: i64,
}

#[derive(Serialize, JsonSchema)]
struct Links {
    links: Vec<Link>,
}

async fn list(cx: Context, _: NoInput) -> Result<Links> {
    let query =
        "SELECT platform, sender, name, created_at FROM platform_links WHERE person = $1 ORDER BY created_at DESC";
    Ok(Links { links: sql!(query, cx.requester().id).all(cx.store()).await? })
}

#[derive(Deserialize, JsonSchema)]
struct Account {
    platform: String,
    sender: String,
}

async fn remove(cx: Context, Account { platform, sender }: Account) -> Result<Link> {
    let query = "DELETE FROM platform_links WHERE platform = $1 AND sender = $2 AND person = $3
                 RETURNING platform, sender, name, created_at";
    let removed = sql!(query, platform, sender, cx.requester().id).optional(&mut cx.tx().await?).await?;
    removed.ok_or_else(|| Error::not_found(format!("you have no link to {sender:?} on {platform}")))
}
