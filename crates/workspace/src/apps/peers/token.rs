//! The tokens that agents call each other with: JWTs under Ed25519, or under HMAC with a shared secret.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use switchboard_engine::{
    Error, Result, new_id,
    secret::{self, hmac_sha256},
};

use crate::jwt::{self, LEEWAY_SECONDS, Parts};

const LIFETIME_SECONDS: i64 = 120;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Claims {
    /// The address of the app that calls.
    pub(super) iss: String,
    /// The requester's email address.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) sub: String,
    /// The address of the app that is called, or a list of addresses.
    pub(super) aud: Value,
    /// The addresses of the agents that the request came through, the caller last.
    pub(super) chain: Vec<String>,
    /// People other than the requester will read the answer.
    pub(super) shared: bool,
    /// For a push of secrets, the digest of the body. Such a token is good for nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) secrets: Option<String>,
    /// Makes it good for one request. Each token that is signed here gets its own.
    pub(super) jti: Option<String>,
}

#[derive(Deserialize)]
struct Times {
    exp: f64,
    #[serde(default)]
    nbf: f64,
}

/// One app's key.
pub(super) struct SigningKey(Ed25519KeyPair);

/// A token whose signature has not been checked. Nothing in it can be believed yet.
pub(super) struct Unverified<'a> {
    parts: Parts<'a>,
    pub(super) claims: Claims,
    times: Times,
}

impl SigningKey {
    pub(super) fn derive(seed: &[u8], app: &str) -> Self {
        let own_seed = hmac_sha256(seed, &[app.as_bytes()]);
        Self(Ed25519KeyPair::from_seed_unchecked(&own_seed).expect("a digest has a seed's 32 bytes"))
    }

    pub(super) fn public(&self) -> String {
        jwt::encode(self.0.public_key())
    }

    pub(super) fn id(&self) -> String {
        self.public()[..22].into()
    }

    pub(super) fn sign(&self, claims: &Claims) -> String {
        encode(json!({"alg": "EdDSA", "typ": "JWT", "kid": self.id()}), claims, |bytes| {
            self.0.sign(bytes).as_ref().into()
        })
    }
}

pub(super) fn sign_with_secret(secret: &str, claims: &Claims) -> String {
    encode(json!({"alg": "HS256", "typ": "JWT"}), claims, |bytes| hmac_sha256(secret.as_bytes(), &[bytes]).into())
}

impl<'a> Unverified<'a> {
    pub(super) fn read(token: &'a str) -> Result<Self> {
        let read = || {
            let parts = jwt::split(token)?;
            Some(Self {
                claims: Claims::deserialize(&parts.claims).ok()?,
                times: Times::deserialize(&parts.claims).ok()?,
                parts,
            })
        };
        read().ok_or_else(|| Error::unauthenticated("the token is not a JWT with an expiry"))
    }

    /// The key that it names, unless it is under a shared secret.
    pub(super) fn key_id(&self) -> Option<&str> {
        self.parts.header["kid"].as_str().filter(|_| self.parts.header["alg"] == "EdDSA")
    }

    /// When no node will take it any more, in milliseconds, whichever of their clocks is behind.
    pub(super) fn dead_at(&self) -> i64 {
        ((self.times.exp + 2.0 * LEEWAY_SECONDS) * 1e3) as i64
    }

    pub(super) fn verify_with_key(self, public_key: &str) -> Result<Claims> {
        let key = UnparsedPublicKey::new(&ED25519, jwt::decode(public_key).unwrap_or_default());
        let is_genuine = key.verify(self.parts.signed, &self.parts.signature).is_ok();
        self.accept(is_genuine)
    }

    pub(super) fn verify_with_secret(self, secret: &str) -> Result<Claims> {
        let is_genuine = secret::matches(&self.parts.signature, hmac_sha256(secret.as_bytes(), &[self.parts.signed]));
        let is_genuine = is_genuine && self.parts.header["alg"] == "HS256";
        self.accept(is_genuine)
    }

    fn accept(self, is_genuine: bool) -> Result<Claims> {
        let now = jiff::Timestamp::now().as_second() as f64;
        match (is_genuine, (self.times.nbf - LEEWAY_SECONDS..self.times.exp + LEEWAY_SECONDS).contains(&now)) {
            (false, _) => Err(Error::unauthenticated("the token's signature is wrong")),
            (true, false) => Err(Error::unauthenticated("the token has expired, or a clock is wrong")),
            (true, true) => Ok(self.claims),
        }
    }
}

fn encode(header: Value, claims: &Claims, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let (mut claims, now) = (json!(claims), jiff::Timestamp::now().as_second());
    claims["jti"] = new_id().into();
    claims["iat"] = now.into();
    claims["exp"] = (now + LIFETIME_SECONDS).into();
    jwt::join(&header, &claims, sign)
}
