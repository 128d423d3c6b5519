//! Secrets for an app of ours that has a database of its own. One that shares ours reads the vault itself.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use switchboard_engine::{Action, Context, Error, Invocation, Result, Role, text, web};
use switchboard_protocols::{a2a, trusting_client};
use switchboard_store::sql;
use url::Url;

use super::{Peers, token::Claims, trust::Proof};
use crate::{
    apps::{folder::Folder, keys::Keys},
    people,
    vault::{Vault, is_servers_own},
};

const RECEIVE: &str = "receive-vault-secrets";
const PATIENCE: Duration = Duration::from_secs(15);

/// Keeps one remote app supplied with what it names, and with what was synced to it.
pub(in crate::apps) struct Pusher {
    peers: Peers,
    keys: Keys,
    app: String,
    named: Vec<String>,
    url: Url,
    /// The version that it has, and whether that holds anything.
    pushed: Option<(u64, bool)>,
}

impl Pusher {
    pub(in crate::apps) fn new(peers: &Peers, keys: &Keys, folder: &Folder, url: &Url) -> Self {
        let (app, named) = (folder.id.clone(), folder.manifest.secrets.clone());
        Self { peers: peers.clone(), keys: keys.clone(), app, named, url: url.clone(), pushed: None }
    }

    /// Sends the whole set, if it has changed. An app that is due nothing need not trust us with its vault.
    pub(in crate::apps) async fn push(&mut self) -> Result<()> {
        let version = self.keys.version(&self.app, &self.named).await?;
        if self.pushed.is_some_and(|(pushed, _)| pushed == version) {
            return Ok(());
        }
        let released = self.keys.release(&self.app, &self.named).await?;
        let secrets: BTreeMap<_, _> = released.iter().map(|(name, value)| (name, value.expose_secret())).collect();
        let sent = self.send(json!(secrets).to_string()).await;
        if !secrets.is_empty() || self.pushed.is_some_and(|(_, held_any)| held_any) {
            sent?;
        }
        self.pushed = Some((version, !secrets.is_empty()));
        Ok(())
    }

    async fn send(&self, body: String) -> Result<()> {
        if !web::is_confidential(&self.url) {
            return Err(Error::forbidden("they are sent only over https"));
        }
        let (root, address) = (&self.peers.0.root, a2a::address_of(&self.url));
        let secrets = Some(hex::encode(Sha256::digest(&body)));
        let claims =
            Claims { iss: self.peers.address(root), aud: address.as_str().into(), secrets, ..Claims::default() };
        let request = trusting_client()?.post(format!("{address}/_agent-native/a2a/secrets")).timeout(PATIENCE);
        let response = request.bearer_auth(self.peers.key(root).sign(&claims)).body(body).send().await?;
        if response.status().is_success() {
            return Ok(());
        }
        let refusal: Value = response.json().await?;
        Err(Error::unavailable(text::one_line(&text::plain(&refusal["error"]), 500)))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Received {
    issuer: String,
    app: String,
    secrets: BTreeMap<String, String>,
}

impl Peers {
    /// Saves what a trusted server pushed to an app, in the name of the owner who trusts it.
    pub async fn receive_secrets(&self, app: &str, token: &str, body: &[u8]) -> Result<()> {
        let (claims, Proof::Issuer(issuer)) = self.verify(app, token).await? else {
            return Err(Error::forbidden("only a server in A2A_TRUSTED_ISSUERS can push secrets"));
        };
        if claims.jti.is_none() || claims.secrets != Some(hex::encode(Sha256::digest(body))) {
            return Err(Error::unauthenticated("the token was not made for this body"));
        }
        let secrets: Value = serde_json::from_slice(body).map_err(|_| Error::invalid("the body is not valid JSON"))?;
        let mut tx = self.0.engine.store().begin().await?;
        let requester = people::acting_as(&mut tx, None).await?;
        tx.commit().await?;
        let input = json!({"issuer": issuer, "app": app, "secrets": secrets});
        let invocation = Invocation { app: &self.0.root, action: RECEIVE, input, requester, surface: "a2a", key: None };
        self.0.engine.call(invocation).await.map(drop)
    }

    pub(in crate::apps) fn receiving_action(&self) -> Action {
        let vault = self.0.vault.clone();
        let description = "Replaces the secrets that a trusted server gave an app";
        Action::transactional(RECEIVE, description, move |cx, input| receive(vault.clone(), cx, input))
            .require(Role::Owner)
            .sensitive()
    }
}

/// A secret that was saved here by other means is not the issuer's to overwrite.
async fn receive(vault: Vault, cx: Context, Received { issuer, app, secrets }: Received) -> Result<()> {
    let (held, mut tx) = (vault.current().await?, cx.tx().await?);
    let theirs: Vec<String> = sql!("SELECT name FROM pushed_secrets WHERE issuer = $1", issuer).all(&mut tx).await?;
    let query = "DELETE FROM pushed_secrets WHERE issuer = $1 AND app = $2 RETURNING name";
    let earlier: Vec<String> = sql!(query, issuer, app).all(&mut tx).await?;
    for (name, value) in &secrets {
        // These decide whom this server believes, and where its own keys go.
        if is_servers_own(name) {
            return Err(Error::forbidden(format!("{name} is a setting of this server, and cannot be pushed to it")));
        }
        if held.is_saved(name) && !theirs.contains(name) {
            return Err(Error::conflict(format!("this server has a {name} of its own; delete one of the two")));
        }
        vault.save_for_app(&cx, &mut tx, &app, name, value).await?;
        sql!("INSERT INTO pushed_secrets VALUES ($1, $2, $3)", issuer, app, name).execute(&mut tx).await?;
    }
    for name in earlier.iter().filter(|name| !secrets.contains_key(*name)) {
        vault.withdraw_from_app(&mut tx, &app, name).await?;
        if sql!("SELECT 1 FROM pushed_secrets WHERE name = $1", name).optional::<i64>(&mut tx).await?.is_none() {
            vault.remove(&cx, &mut tx, name).await?;
        }
    }
    Ok(())
}
