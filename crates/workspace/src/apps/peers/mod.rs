//! Agents in other processes: how we prove who calls them, and how we know who calls us.

mod neighbours;
mod push;
mod token;
mod trust;

use std::{collections::HashMap, fs, path::Path, sync::Arc, time::Duration};

use futures::FutureExt;
pub(super) use neighbours::Neighbours;
use parking_lot::Mutex;
pub(super) use push::Pusher;
use serde_json::json;
use switchboard_engine::{Audience, Engine, Errand, Error, Result, secret};
use switchboard_protocols::{
    Endpoint,
    a2a::{self, A2aClient, Signer},
};
use switchboard_store::Schema;
use token::{Claims, SigningKey};
pub use trust::JWKS_PATH;
use url::Url;

use crate::{Settings, private_file, vault::Vault};

pub(crate) const SCHEMA: Schema = Schema { name: "peers", migrations: &[include_str!("001.sql")] };

/// How long a remote agent has to answer, unless `app.toml` says otherwise.
const DEFAULT_PATIENCE: Duration = Duration::from_mins(30);

/// This server's identity among agents. Clones share everything.
#[derive(Clone)]
pub struct Peers(Arc<Shared>);

struct Shared {
    engine: Engine,
    vault: Vault,
    /// The public address, with no slash at its end.
    url: String,
    root: String,
    is_serving: bool,
    /// Every app's key is derived from this.
    seed: Vec<u8>,
    keys: Mutex<HashMap<String, Arc<SigningKey>>>,
    issuers: Vec<trust::Issuer>,
}

impl Peers {
    pub(super) fn open(
        engine: &Engine,
        settings: &Settings,
        vault: &Vault,
        url: &Url,
        root: &str,
        is_serving: bool,
    ) -> Result<Self> {
        let file = settings.data_dir().join("signing.key");
        Ok(Self(Arc::new(Shared {
            engine: engine.clone(),
            vault: vault.clone(),
            url: url.as_str().trim_end_matches('/').into(),
            root: root.into(),
            is_serving,
            seed: read_seed(&file).map_err(|error| error.context(file.display()))?,
            keys: Mutex::default(),
            issuers: trust::Issuer::all(settings)?,
        })))
    }

    /// Where an app of this server is, for other agents.
    pub fn address(&self, app: &str) -> String {
        format!("{}/{app}", self.0.url)
    }

    /// A client for an agent that `app.toml` names. It signs with `A2A_SECRET` if that is set.
    pub(super) fn client(&self, endpoint: Endpoint, url: &Url, patience: Option<Duration>) -> A2aClient {
        A2aClient::new(endpoint, self.signer(url, true), patience.unwrap_or(DEFAULT_PATIENCE))
    }

    /// The audience is the address that the operator gave, and never one that the agent claims for itself.
    fn signer(&self, url: &Url, may_use_secret: bool) -> Signer {
        let (peers, audience, origin) = (self.clone(), a2a::address_of(url), url.origin().ascii_serialization());
        Box::new(move |errand: &Errand| {
            let (peers, audience, origin) = (peers.clone(), audience.clone(), origin.clone());
            let app = errand.apps.last().cloned().unwrap_or_default();
            let mut claims = Claims {
                iss: peers.address(&app),
                sub: errand.requester.email.clone(),
                aud: audience.as_str().into(),
                chain: errand.callers.iter().cloned().chain(errand.apps.iter().map(|app| peers.address(app))).collect(),
                shared: errand.audience == Audience::Shared,
                ..Claims::default()
            };
            let sign = async move {
                let secrets = peers.0.vault.current().await?;
                let Some(secret) = secrets.setting("A2A_SECRET").filter(|_| may_use_secret) else {
                    return Ok(peers.key(&app).sign(&claims));
                };
                // Agent-Native knows itself by its origin alone.
                claims.aud = json!([audience, origin]);
                Ok(token::sign_with_secret(secret, &claims))
            };
            sign.boxed()
        })
    }

    fn key(&self, app: &str) -> Arc<SigningKey> {
        let derive = || Arc::new(SigningKey::derive(&self.0.seed, app));
        Arc::clone(self.0.keys.lock().entry(app.into()).or_insert_with(derive))
    }
}

/// Makes the file on first start.
fn read_seed(file: &Path) -> Result<Vec<u8>> {
    if !file.exists() {
        private_file::create(file, &hex::encode(secret::random::<32>()))?;
    }
    let seed = hex::decode(fs::read_to_string(file)?.trim()).ok().filter(|seed| seed.len() == 32);
    seed.ok_or_else(|| Error::invalid("it is damaged; delete it, and a new key is made"))
}
