//! Who is calling. There is no fallback identity: a call that proves nothing is refused.

use std::{collections::HashMap, time::Duration};

use serde_json::{Value, json};
use switchboard_engine::{ABSENCE, Audience, Error, Person, Result, text};
use switchboard_protocols::{Endpoint, a2a::Caller, trusting_client};
use switchboard_store::sql;
use tokio::{sync::Mutex, time::Instant};

use super::{
    Peers,
    token::{Claims, Unverified},
};
use crate::{Settings, apps::manifest::HttpUrl, people::tokens};

/// Where a server's public keys are.
pub const JWKS_PATH: &str = "/.well-known/jwks.json";

const ISSUERS: &str = "A2A_TRUSTED_ISSUERS";
/// How long an issuer's keys are believed, and how soon they may be fetched again for a key that is not among them.
const KEYS_AGE: (Duration, Duration) = (Duration::from_mins(5), Duration::from_secs(1));

/// A server with a database of its own, whose apps the operator trusts.
pub(super) struct Issuer {
    url: String,
    keys: Mutex<Option<(Instant, HashMap<String, String>)>>,
}

/// What a token was checked with.
pub(super) enum Proof {
    /// The key of this app, which shares our database.
    Neighbour(String),
    /// A key that this trusted server publishes.
    Issuer(String),
    SharedSecret,
}

impl Peers {
    /// Who sent this bearer token to an app: a peer that signed it, or the holder of a person's access token.
    pub async fn authenticate(&self, app: &str, token: &str) -> Result<Caller> {
        let store = self.0.engine.store();
        if !token.contains('.') {
            let known = tokens::authenticate(store, token).await?;
            let (person, _) = known.ok_or_else(|| Error::unauthenticated("the token is not valid"))?;
            return Ok(Caller { person, peer: String::new(), chain: Vec::new(), audience: Audience::Private });
        }
        let (claims, proof) = self.verify(app, token).await?;
        let person = Person::active_by_email(store, &claims.sub).await?.filter(|_| claims.secrets.is_none());
        let stranger =
            || Error::forbidden(format!("{:?} has no account here; invite them", text::one_line(&claims.sub, 254)));
        Ok(Caller {
            person: person.ok_or_else(stranger)?,
            // A neighbour keeps its tasks when it moves to another port.
            peer: match proof {
                Proof::Neighbour(app) => format!("neighbour {app}"),
                Proof::Issuer(_) => format!("issuer {}", claims.iss),
                Proof::SharedSecret => format!("secret {}", claims.iss),
            },
            chain: claims.chain,
            audience: if claims.shared { Audience::Shared } else { Audience::Private },
        })
    }

    pub(super) async fn verify(&self, app: &str, token: &str) -> Result<(Claims, Proof)> {
        let token = Unverified::read(token)?;
        let dead_at = token.dead_at();
        let (claims, proof) = match token.key_id() {
            Some(key_id) => {
                let (key, proof) = self.find_key(key_id, &token.claims.iss).await?;
                (token.verify_with_key(&key)?, proof)
            }
            None => {
                let unset = || Error::unauthenticated("this server has no A2A_SECRET");
                let secrets = self.0.vault.current().await?;
                (token.verify_with_secret(secrets.setting("A2A_SECRET").ok_or_else(unset)?)?, Proof::SharedSecret)
            }
        };
        let names = |address: &str| {
            claims.aud == address || claims.aud.as_array().is_some_and(|all| all.contains(&address.into()))
        };
        // Under a shared secret, Agent-Native names only an origin, or no audience at all.
        let is_loose = matches!(proof, Proof::SharedSecret);
        let address = self.address(app);
        if names(&address) || names(&self.0.url) && (is_loose || app == self.0.root) || is_loose && claims.aud.is_null()
        {
            return self.use_up(&claims, dead_at).await.map(|()| (claims, proof));
        }
        Err(Error::unauthenticated(format!("the token's audience must be {address}; behind a proxy, set APP_URL")))
    }

    /// Refuses a token with a `jti` that any node has seen. Outside peers use one without for many requests.
    async fn use_up(&self, claims: &Claims, dead_at: i64) -> Result<()> {
        let Some(id) = &claims.jti else { return Ok(()) };
        let (digest, mut tx) =
            (tokens::digest(&json!([claims.iss, id]).to_string()), self.0.engine.store().begin().await?);
        let query = "INSERT INTO used_tokens (digest, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        if sql!(query, digest, dead_at).execute(&mut tx).await? == 0 {
            return Err(Error::unauthenticated(
                "this token was already used; sign one with a new jti for each request",
            ));
        }
        let query = "DELETE FROM used_tokens
                     WHERE digest IN (SELECT digest FROM used_tokens WHERE expires_at < {now} LIMIT 100 {skip_locked})";
        sql!(query).execute(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    async fn find_key(&self, key_id: &str, issuer: &str) -> Result<(String, Proof)> {
        let query = "SELECT public_key, app FROM peers WHERE key_id = $1 AND seen_at > {now} - $2";
        if let Some((key, app)) =
            sql!(query, key_id, ABSENCE.as_millis() as i64).optional(self.0.engine.store()).await?
        {
            return Ok((key, Proof::Neighbour(app)));
        }
        let server = issuer.rsplit_once('/').map_or(issuer, |(server, _app)| server);
        let untrusted = || format!("{} is not among this server's {ISSUERS}", text::one_line(server, 200));
        let issuer =
            self.0.issuers.iter().find(|it| it.url == server).ok_or_else(|| Error::unauthenticated(untrusted()))?;
        Ok((issuer.key(key_id).await?, Proof::Issuer(issuer.url.clone())))
    }

    /// The public keys of every app on this database, as a JSON Web Key Set.
    pub async fn public_keys(&self) -> Result<Value> {
        let query = "SELECT key_id, public_key FROM peers WHERE seen_at > {now} - $1";
        let keys: Vec<(String, String)> = sql!(query, ABSENCE.as_millis() as i64).all(self.0.engine.store()).await?;
        let as_jwk =
            |(id, key)| json!({"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "kid": id, "x": key});
        Ok(json!({"keys": keys.into_iter().map(as_jwk).collect::<Value>()}))
    }
}

impl Issuer {
    pub(super) fn all(settings: &Settings) -> Result<Vec<Self>> {
        let read = |url: &str| {
            let HttpUrl(url) =
                url.to_owned().try_into().map_err(|cause| Error::invalid(format!("{ISSUERS}: {cause}")))?;
            Ok(Self { url: url.as_str().trim_end_matches('/').into(), keys: Mutex::default() })
        };
        settings.list(ISSUERS).map(read).collect()
    }

    async fn key(&self, key_id: &str) -> Result<String> {
        let mut known = self.keys.lock().await;
        let age = |keys: &HashMap<_, _>| if keys.contains_key(key_id) { KEYS_AGE.0 } else { KEYS_AGE.1 };
        if known.as_ref().is_none_or(|(fetched, keys)| fetched.elapsed() > age(keys)) {
            let unreachable = |error| Error::unavailable(format!("cannot read the keys of {}: {error}", self.url));
            *known = Some((Instant::now(), self.fetch_keys().await.map_err(unreachable)?));
        }
        let key = known.as_ref().and_then(|(_, keys)| keys.get(key_id).cloned());
        key.ok_or_else(|| Error::unauthenticated(format!("{} has no such key", self.url)))
    }

    async fn fetch_keys(&self) -> Result<HashMap<String, String>> {
        let endpoint = Endpoint::new(trusting_client()?.clone(), format!("{}{JWKS_PATH}", self.url).parse()?);
        let set: Value = serde_json::from_slice(&endpoint.download().await?)?;
        let keys = set["keys"].as_array().into_iter().flatten();
        Ok(keys.filter_map(|key| Some((key["kid"].as_str()?.into(), key["x"].as_str()?.into()))).collect())
    }
}
